//! What `run` swaps. The stand-in's log shows which code really ran: the winner of `mix` has no spills.

use crate::common::Ran;
use crate::rig::{Rig, assert_says};
use std::io::read_to_string;
use std::path::PathBuf;
use std::sync::LazyLock;

/// Files by their paths within a folder.
type Files = Vec<(PathBuf, Vec<u8>)>;

/// A rig whose `out` has `mix` tuned for four blocks of 256 threads. All get copies of one tuning.
pub fn tuned_rig() -> Rig {
    static TUNED: LazyLock<Files> = LazyLock::new(|| {
        let rig = Rig::new();
        rig.tune("--kernel mix", "loop").only("mix", "tuned");
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(rig.sandbox.path("out")) {
            let path = entry.unwrap().into_path();
            if let Ok(content) = std::fs::read(&path) {
                files.push((path.strip_prefix(rig.sandbox.path("")).unwrap().to_owned(), content));
            }
        }
        files
    });
    let rig = Rig::new();
    for (path, content) in TUNED.iter() {
        rig.sandbox.write(path.to_str().unwrap(), content);
    }
    rig
}

/// Every launch of the kernel ran code with no spills, in the shape that the program asked for.
#[track_caller]
fn assert_swapped(rig: &Rig, scenarios: &str, name: &str) -> Ran {
    rig.plain_output(scenarios);
    let mut expected = rig.launches(name);
    assert!(expected[0].spills > 0);
    for launch in &mut expected {
        launch.spills = 0;
    }
    let ran = rig.run_unchanged("run --with out", scenarios);
    assert_eq!(rig.launches(name), expected, "{scenarios}: {}", ran.stderr);
    ran
}

#[track_caller]
fn assert_left_alone(rig: &Rig, scenarios: &str, name: &str) -> Ran {
    rig.plain_output(scenarios);
    let expected = rig.launches(name);
    assert!(expected[0].spills > 0);
    let ran = rig.run_unchanged("run --with out", scenarios);
    assert_eq!(rig.launches(name), expected, "{scenarios}: {}", ran.stderr);
    ran
}

#[test]
fn the_winner_runs_however_the_same_code_is_loaded_and_launched() {
    let rig = tuned_rig();
    assert_swapped(&rig, "loop", "mix").says("swapped mix").says("__launch_bounds__");
    let loading = ["file", "file=kernels.cubin", "runtime", "kernel_function", "library_module"];
    let launching = ["extra", "per_thread", "function_cluster", "threads", "child=loop", "unloaded unloaded"];
    for scenarios in loading.into_iter().chain(launching) {
        assert_swapped(&rig, scenarios, "mix");
    }
}

#[test]
fn the_winner_runs_in_graphs() {
    let rig = tuned_rig();
    for scenario in ["captured", "captured=warm", "nodes"] {
        assert_swapped(&rig, scenario, "mix");
    }
}

#[test]
fn a_grid_that_was_not_timed_is_swapped_too() {
    let rig = tuned_rig();
    assert_swapped(&rig, "shape=2x256 shape=32x256 shape=400x256", "mix");
}

#[test]
fn blocks_that_may_wait_for_each_other_are_not_given_a_winner_that_holds_fewer_of_them() {
    let rig = Rig::new();
    rig.tune("--kernel mix", "cooperative atomics");
    assert_swapped(&rig, "cooperative=8", "mix");
    assert_swapped(&rig, "atomics=8", "mix_sum");
    // Four SMs hold eight blocks each of the original, and fewer of a variant with more registers.
    assert_left_alone(&rig, "cooperative=32", "mix").says("resident");
    assert_left_alone(&rig, "atomics=32", "mix_sum").says("resident");
}

#[test]
fn other_blocks_clusters_and_shared_memory_are_left_alone() {
    let rig = tuned_rig();
    for scenario in ["shape=8x128", "cluster", "shared=1024"] {
        assert_left_alone(&rig, scenario, "mix").says("block, cluster or shared memory");
    }
}

#[test]
fn each_tuned_shape_is_swapped_with_its_cluster_and_its_shared_memory() {
    let scenarios = "shape=8x128 cluster shared=65536";
    let rig = Rig::new();
    rig.tune("--kernel mix", scenarios);
    assert_swapped(&rig, scenarios, "mix");
}

#[test]
fn one_winner_serves_launches_with_much_and_with_little_shared_memory() {
    let rig = Rig::new();
    rig.tune("--kernel mix", "shared=50000,1024");
    assert_swapped(&rig, "shared=50000,1024", "mix");
}

#[test]
fn code_that_the_jit_made_is_swapped() {
    let scenarios = "loop=kernels.ptx runtime=ptx_only.fatbin linked";
    let rig = Rig::new();
    rig.tune("--kernel mix", scenarios);
    assert_swapped(&rig, scenarios, "mix");
}

#[test]
fn changed_code_and_another_gpu_are_left_alone_and_named() {
    assert_left_alone(&tuned_rig(), "loop=blocks_6.fatbin", "mix").says("its code is not what was tuned");
    assert_left_alone(&tuned_rig().with("STAND_IN_GPU", "Another GPU"), "loop", "mix").says("Another GPU");
}

#[test]
fn other_code_under_the_handles_of_a_swapped_module_is_left_alone() {
    let rig = tuned_rig();
    rig.plain_output("loop=blocks_6.fatbin");
    let its_own = rig.launches("mix");
    rig.run_unchanged("run --with out", "unloaded loop=blocks_6.fatbin");
    let launches = rig.launches("mix");
    assert_eq!(launches[0].spills, 0);
    assert_eq!(launches[6..], its_own);
}

#[test]
fn a_kernel_that_reads_a_module_global_is_never_swapped() {
    // With the variable at its first value the replay is right, and would not be in a later run.
    let rig = Rig::new();
    assert_says(&rig.tune("--kernel mix", "global=0").only("mix_biased", "tuned")["message"], "`bias`");
    assert_left_alone(&rig, "global=5", "mix_biased");
}

#[test]
fn the_exit_status_passes_through() {
    tuned_rig().run("run --with out -- ./program loop exit=9").exits(9);
}

#[test]
fn the_program_runs_on_when_the_command_is_killed() {
    let rig = tuned_rig();
    let rest = rig.plain_output("runtime nodes");
    let (mut command, output) =
        rig.start_until_paused("run --with out -- ./program loop pause runtime nodes");
    let input = command.stdin.take();
    command.kill().unwrap();
    command.wait().unwrap();
    drop(input);
    assert_eq!(read_to_string(output).unwrap(), rest);
}
