//! Advice that would hang a kernel, keep it from launching, slow it down or change its results.

use super::variants::with_reduction;
use super::{advice, advice_with, only_kernel};
use crate::common::{Ran, Sandbox};
use crate::{fixture, nvcc};
use serde_json::Value;

/// A sandbox with a file of fixtures/harm as `k.ptx`.
fn with_kernel(name: &str) -> Sandbox {
    let (sandbox, source) = (Sandbox::new(), fixture("harm").join(name));
    if name.ends_with(".cu") {
        Ran::of(sandbox.program(nvcc(&sandbox), "-arch=sm_90 -ptx -o k.ptx").arg(source)).exits(0);
    } else {
        sandbox.write("k.ptx", std::fs::read(source).unwrap());
    }
    sandbox
}

fn number(figure: &Value) -> u64 {
    figure.as_u64().unwrap_or_else(|| panic!("{figure} is no number"))
}

#[test]
fn blocks_that_wait_stay_resident_even_where_the_block_size_is_known() {
    for (source, kernel, blocks) in
        [("grid_barrier.cu", "--kernel k --threads 512", 2), ("fence_spin.cu", "", 8)]
    {
        let sandbox = with_kernel(source);
        let advised =
            only_kernel(&sandbox, &format!("advise k.ptx {kernel} --try-ptxas none --write out.ptx"));
        assert!(advised["notes"].to_string().contains("may wait for each other"), "{advised:#}");
        assert!(
            advice(&advised).iter().all(|one| number(&one["after"]["blocks_per_sm"]) >= blocks),
            "{advised:#}"
        );
        assert_eq!(only_kernel(&sandbox, &format!("inspect out.ptx {kernel}"))["blocks_per_sm"], blocks);
    }
}

#[test]
fn the_largest_block_shrinks_only_once_the_block_size_is_given() {
    let sandbox = with_kernel("grid_barrier.cu");
    let written = |flags: &str| {
        let ran = sandbox
            .run(&format!("advise k.ptx --kernel capped --try-ptxas none --write out.ptx {flags}"))
            .exits(0);
        (ran, only_kernel(&sandbox, "inspect out.ptx --kernel capped"))
    };
    let (ran, capped) = written("");
    ran.says("give its block size with --threads");
    assert_eq!(capped["largest_block"], 1024);
    let (_, freed) = written("--threads 256");
    assert_eq!([&freed["largest_block"], &freed["spill_store_bytes"]], [256, 0]);
}

#[test]
fn a_kernel_that_asks_for_its_shared_memory_is_not_told_to_spill_there() {
    let kernel = only_kernel(&with_kernel("dyn_size.cu"), "advise k.ptx --dynamic-shared 4096");
    assert!(
        number(&kernel["spill_store_bytes"]) > 0 && !kernel["advice"].to_string().contains("smem"),
        "{kernel:#}"
    );
}

#[test]
fn an_array_that_stays_in_memory_is_no_saving() {
    let kernel = only_kernel(&with_kernel("array_not_cured.ptx"), "advise k.ptx --try-ptxas none");
    assert!(advice(&kernel).iter().all(|one| number(&one["after"]["stack_bytes"]) < 2048), "{kernel:#}");
}

#[test]
fn unrolling_may_round_differently_in_the_source_and_does_not_in_the_ptx_that_is_written() {
    let sandbox = with_kernel("fused_by_unrolling.cu");
    let in_the_source = only_kernel(&sandbox, "advise k.ptx --try-ptxas none");
    let unrolled = advice_with(&in_the_source, "#pragma unroll");
    assert!(
        unrolled["reorders_sums"] == true
            && unrolled["gives_up"].to_string().contains("may round differently")
    );

    let written = only_kernel(&sandbox, "advise k.ptx --try-ptxas none --write out.ptx");
    assert_eq!(advice(&written)[0]["reorders_sums"], false);
    assert_eq!(
        ["mul.rn.f32", "add.rn.f32", "fma."].map(|opcode| sandbox.read("out.ptx").matches(opcode).count()),
        [8, 8, 0]
    );
}

#[test]
fn a_kernel_whose_rounding_cannot_be_held_is_written_as_it_was() {
    let sandbox = with_kernel("carried_product.cu");
    let kernel = only_kernel(&sandbox, "advise k.ptx --try-ptxas none");
    assert!(
        !advice(&kernel).is_empty() && advice(&kernel).iter().all(|one| one["reorders_sums"] == true),
        "{kernel:#}"
    );
    sandbox.run("advise k.ptx --try-ptxas none --write out.ptx").exits(0).says("its rounding cannot be held");
    assert_eq!(sandbox.read("out.ptx").trim(), sandbox.read("k.ptx").trim());
}

#[test]
fn a_kernel_that_streams_its_data_is_not_told_to_optimise_less() {
    let sandbox = with_reduction(33792);
    let kernel = only_kernel(&sandbox, "advise k.ptx --try-ptxas none");
    assert_eq!(advice(&kernel)[0]["change"], r#"start its body with `.pragma "enable_smem_spilling";`"#);
    assert_eq!(
        [&advice(&kernel)[0]["recommended"], &advice_with(&kernel, "-O1")["recommended"]],
        [true, false]
    );

    // So much spills here that shared memory hardly helps.
    let sandbox = with_reduction(65536);
    let ran = sandbox.run("advise k.ptx --try-ptxas none --write out.ptx").exits(0);
    ran.says("No change is known to win on such a kernel. These are worth timing:").says("written as it was");
}
