//! Programs whose results a swap could change print the same under `run`, on the real driver.

use crate::common::{Ran, Sandbox};
use crate::fixture;
use crate::programs::{nvcc, nvcc_command};
use serde_json::Value;

fn tune(sandbox: &Sandbox, flags: &str, program: &str) -> Value {
    sandbox.run(&format!("tune --json --try-ptxas none {flags} -- {program}")).exits(0).json()["kernels"][0]
        .clone()
}

#[track_caller]
fn assert_prints_the_same(sandbox: &Sandbox, folder: &str, program: &str) -> Ran {
    let alone = Ran::of(&mut sandbox.program("env", program)).exits(0);
    let swapped = sandbox.run(&format!("run --with {folder} -- {program}")).exits(0);
    assert_eq!(swapped.stdout, alone.stdout, "{program}: {}", swapped.stderr);
    swapped
}

/// A sandbox with the stand-in's `./program` and its images, built for the real driver.
fn with_scenarios() -> Sandbox {
    let sandbox = Sandbox::new();
    let files = std::fs::read_dir(fixture("stand_in/program")).unwrap().map(|entry| entry.unwrap().path());
    let sources = files.filter(|path| path.extension() == Some("cpp".as_ref()));
    Ran::of(nvcc_command(&sandbox, "-t 0 -cudart none -lcuda -o program").args(sources)).exits(0);
    for form in ["fatbin", "cubin", "ptx"] {
        nvcc(&sandbox, &format!("-{form} -o kernels.{form}"), "stand_in/program/kernels.cu");
    }
    sandbox
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn a_graph_node_is_found_by_its_function() {
    let sandbox = Sandbox::new();
    nvcc(&sandbox, "-O3 -o program", "harm/graph_node.cu");
    tune(&sandbox, "--out tuned", "./program");
    assert_prints_the_same(&sandbox, "tuned", "./program")
        .says("swapped chains")
        .says("get 0 sum 10117655.728");
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn products_are_rounded_alike_on_data_that_was_not_recorded() {
    let sandbox = Sandbox::new();
    nvcc(&sandbox, "-o program", "programs/fused.cu");
    let mix = tune(&sandbox, "--out tuned --no-rewrite", "./program");
    assert!(mix["swap"]["change"].to_string().contains("unroll") && mix["identical"] == true, "{mix}");
    assert_prints_the_same(&sandbox, "tuned", "./program inexact").says("swapped mix");
}

#[test]
#[ignore = "needs a GPU with clusters, and nvcc"]
fn every_way_to_load_and_to_launch_gets_the_winner() {
    let sandbox = with_scenarios();
    tune(&sandbox, "--out tuned --kernel mix", "./program shape=8192x256 shape=4096x128");
    let loading = [
        "file",
        "file=kernels.cubin",
        "runtime",
        "kernel_function",
        "library_module",
        "freed",
        "fat_binary",
        "library_file",
        "unloaded unloaded",
    ];
    let launching =
        ["extra", "threads", "child=loop", "cluster", "function_cluster", "cooperative=8", "waiting=mix"];
    let others = ["shared=65536,49152", "captured", "nodes", "read_back", "global=5", "struct"];
    for scenarios in loading.into_iter().chain(launching).chain(others) {
        assert_prints_the_same(&sandbox, "tuned", &format!("./program {scenarios}")).says("swapped mix");
    }
    tune(&sandbox, "--out freed --kernel mix", "./program freed");
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn what_a_program_or_its_kernel_can_observe_stays_as_it_was() {
    let sandbox = with_scenarios();
    // So many blocks fill an H100 or an H200, and a cooperative launch of more than fit is refused.
    for (folder, scenario) in [("resident", "resident=1024"), ("cooperative", "cooperative=1056")] {
        let program = format!("./program {scenario}");
        let mix = tune(&sandbox, &format!("--out {folder} --kernel mix"), &program);
        assert!(mix["baseline_us"].is_number(), "{mix}");
        assert_prints_the_same(&sandbox, folder, &program);
    }

    nvcc(&sandbox, "-fatbin -o dyn_size.fatbin", "harm/dyn_size.cu");
    let mix = tune(&sandbox, "--out dyn_size", "./program only_mix=dyn_size.fatbin,1024,4096");
    assert_eq!(mix["after"]["shared_spill_store_bytes"], 0, "{mix}");
    let older_ptx = "-gencode arch=compute_80,code=compute_80";
    let own_code = crate::arch(&sandbox).replace("sm_", "");
    let flags =
        format!("-fatbin -o other.fatbin {older_ptx} -gencode arch=compute_{own_code},code=sm_{own_code}");
    Ran::of(nvcc_command(&sandbox, &flags).arg(fixture("harm/other_arch.cu"))).exits(0);
    let mix = tune(&sandbox, "--out other", "./program only_mix=other.fatbin");
    assert!(mix["swap"].is_null() && mix["message"].to_string().contains("machine code"), "{mix}");
}
