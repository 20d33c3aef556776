//! The faster builds that `tune` must not choose, or that `run` must not be given.

use crate::rig::{Rig, assert_says, number};
use crate::swap::{assert_left_alone, assert_swapped};
use serde_json::Value;

const FOR_HOPPER: &str = "-arch=sm_90";
const SCENARIO: &str = "only_mix=./own.fatbin";

/// Tunes a kernel of fixtures/harm, and gives its result.
fn tuned_on(rig: Rig, source: &str, nvcc_flags: &str, scenario: &str) -> (Rig, Value) {
    rig.build(source, nvcc_flags, "own");
    let mix = rig.tune("", scenario).all()[0].clone();
    (rig, mix)
}

fn tuned(source: &str, nvcc_flags: &str) -> (Rig, Value) {
    tuned_on(Rig::new(), source, nvcc_flags, SCENARIO)
}

#[track_caller]
fn assert_keeps_its_blocks(kernel: &Value) {
    assert!(
        number(&kernel["after"]["blocks_per_sm"]) >= number(&kernel["before"]["blocks_per_sm"]),
        "{kernel:#}"
    );
}

#[test]
fn blocks_that_may_wait_for_each_other_never_lose_occupancy() {
    let rig = Rig::new().with("STAND_IN_SMS_LENT", "2");
    let tuned_here = rig.tune("--kernel mix", "loop cooperative atomics");
    for kernel in tuned_here.named("mix").into_iter().chain(tuned_here.named("mix_sum")) {
        assert_keeps_its_blocks(kernel);
    }
    // Two SMs hold eight blocks each of the original.
    rig.run_unchanged("run --with out", "cooperative=16");
    assert_keeps_its_blocks(&tuned("fence_spin.cu", FOR_HOPPER).1);
}

#[test]
fn a_program_that_sizes_its_grid_by_the_occupancy_is_told_the_same() {
    let rig = Rig::new();
    let tuned = rig.tune("--kernel mix", "resident=2");
    assert_eq!(rig.json("out/capture.json")["kernels"][0]["occupancy_asked"], true);
    assert_says(&tuned.only("mix", "tuned")["message"], "the program asks for its occupancy");
    rig.run_unchanged("run --with out", "resident=2");
}

#[test]
fn a_winner_takes_the_largest_block_and_all_the_shared_memory_that_the_original_did() {
    let (rig, mix) = tuned("alone.cu", "-arch=sm_90 -DLIVE_WORDS=100 -DBOUNDS=__maxnreg__(32)");
    // With more than 64 registers it is faster still, and blocks of 1,024 no longer launch.
    assert_says(&mix["message"], "the original takes larger blocks");
    assert_says(&mix["swap"]["change"], "__maxnreg__(64)");
    rig.run_unchanged("run --with out", &format!("{SCENARIO},1024")).says("swapped mix");

    let (_, mix) = tuned("alone.cu", "-arch=sm_90 -DLIVE_WORDS=62 -DBOUNDS=__launch_bounds__(1024)");
    assert_says(&mix["change"], "enable_smem_spilling");
    assert_says(&mix["message"], "the original takes more dynamic shared memory");
    assert!(!mix["swap"].to_string().contains("enable_smem_spilling"), "{mix:#}");
}

#[test]
fn a_kernel_that_asks_for_its_shared_memory_does_not_spill_there() {
    let (_, mix) = tuned_on(Rig::new(), "dyn_size.cu", FOR_HOPPER, &format!("{SCENARIO},1024,4096"));
    assert!(number(&mix["before"]["spill_store_bytes"]) > 0.0 && number(&mix["tried"]) > 0.0, "{mix:#}");
    assert_eq!(mix["after"]["shared_spill_store_bytes"], 0);
}

#[test]
fn ptx_for_another_architecture_gives_no_winner() {
    let (rig, mix) = tuned(
        "other_arch.cu",
        "-gencode arch=compute_90,code=sm_90 -gencode arch=compute_80,code=compute_80",
    );
    assert_eq!([&mix["status"], &mix["swap"]], [&"kept".into(), &Value::Null]);
    assert_says(&mix["message"], "does not have the program's machine code");
    assert_left_alone(&rig, SCENARIO, "mix");
}

#[test]
fn a_module_with_the_same_code_and_a_larger_variable_is_left_alone() {
    let (rig, _) = tuned("alone.cu", "-arch=sm_90 -DTABLE_WORDS=4");
    assert_swapped(&rig, SCENARIO, "mix");
    rig.build("alone.cu", "-arch=sm_90 -DTABLE_WORDS=4096", "own");
    assert_left_alone(&rig, SCENARIO, "mix").says("variables or launch bounds");
}

#[test]
fn unrolling_wins_with_its_products_still_rounded() {
    let (rig, mix) =
        tuned_on(Rig::new().with("STAND_IN_SPILL_NS", "5000"), "fused_by_unrolling.cu", FOR_HOPPER, SCENARIO);
    assert_says(&mix["change"], "#pragma unroll");
    assert_says(&mix["message"], "made in the source, it may round differently");
    assert_eq!(mix["identical"], true);
    let ptx = rig.sandbox.read(&format!("out/{}", mix["swap"]["ptx"].as_str().unwrap()));
    assert_eq!([ptx.matches("mul.rn.f32").count(), ptx.matches("add.rn.f32").count()], [8, 8]);
    assert!(!ptx.contains("fma."));
}

#[test]
fn a_kernel_whose_rounding_cannot_be_held_needs_a_tolerance() {
    let (rig, mix) = tuned("carried_product.cu", FOR_HOPPER);
    assert_eq!([&mix["status"], &mix["swap"]], [&"kept".into(), &Value::Null]);
    assert_says(&mix["message"], "--tolerance");
    let mix = &rig.run("tune out --json --try-ptxas none --tolerance 0.01").exits(0).json()["kernels"][0];
    assert_eq!([&mix["identical"], &mix["swap"]["identical"]], [false, false]);
    assert_swapped(&rig, SCENARIO, "mix");
}
