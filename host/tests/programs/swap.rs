//! What `run` swaps. The stand-in's log shows which code really ran: the winner of `mix` has no spills.

use crate::common::Ran;
use crate::rig::{Rig, assert_says, number};
use crate::stand_in::STAND_IN;
use std::collections::BTreeMap;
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
pub fn assert_swapped(rig: &Rig, scenarios: &str, name: &str) -> Ran {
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
pub fn assert_left_alone(rig: &Rig, scenarios: &str, name: &str) -> Ran {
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
    let loading = [
        "file",
        "file=kernels.cubin",
        "runtime",
        "kernel_function",
        "library_module",
        "freed",
        "fat_binary",
        "library_file",
    ];
    let launching = ["extra", "per_thread", "function_cluster", "threads", "child=loop", "unloaded unloaded"];
    for scenarios in loading.into_iter().chain(launching) {
        assert_swapped(&rig, scenarios, "mix");
    }
}

#[test]
fn the_winner_runs_in_graphs() {
    let rig = tuned_rig();
    for scenario in ["captured", "captured=warm", "nodes", "read_back"] {
        assert_swapped(&rig, scenario, "mix");
    }
}

#[test]
fn launches_that_were_not_timed_get_the_winner_too() {
    let rig = tuned_rig();
    for scenarios in ["shape=2x256 shape=400x256", "shape=8x128", "cluster", "shared=232448,49152,1024"] {
        assert_swapped(&rig, scenarios, "mix");
    }
}

#[test]
fn no_module_is_loaded_behind_a_kernel_that_waits() {
    assert_swapped(&tuned_rig(), "waiting=mix", "mix");
}

#[test]
fn one_winner_serves_all_the_shapes_of_a_kernel() {
    let scenarios = "shape=8x128 cluster shared=50000,1024";
    let rig = Rig::new();
    let tuned = rig.tune("--kernel mix", scenarios);
    let shapes = tuned.named("mix");
    assert_eq!(shapes.len(), 4);
    for shape in &shapes {
        assert_eq!(
            [&shape["change"], &shape["swap"]["cubin"]],
            [&shapes[0]["change"], &shapes[0]["swap"]["cubin"]]
        );
        assert!(number(&shape["swap"]["gain"]) > 1.2, "{shape:#}");
    }
    assert_swapped(&rig, scenarios, "mix");
}

#[test]
fn the_other_kernels_of_a_module_keep_their_code_and_may_have_winners_of_their_own() {
    let rig = Rig::new();
    let tuned = rig.tune("--kernel mix", "loop struct");
    assert_swapped(&rig, "loop struct", "mix");
    assert_swapped(&rig, "loop struct", "mix_struct");
    assert_left_alone(&rig, "atomics", "mix_sum");

    let digests = |path: &str| {
        let listing = rig.run(&format!("inspect {path} --json")).exits(0).json();
        let kernels = listing["kernels"].as_array().unwrap().iter();
        BTreeMap::from_iter(kernels.map(|kernel| (kernel["name"].to_string(), kernel["digest"].clone())))
    };
    let before = digests(STAND_IN.folder.join("kernels.cubin").to_str().unwrap());
    let after = digests(&format!("out/{}", tuned.only("mix", "tuned")["swap"]["cubin"].as_str().unwrap()));
    let changed: Vec<&String> = before.keys().filter(|name| before[*name] != after[*name]).collect();
    assert_eq!(changed, [r#""mix""#, r#""mix_struct""#]);
}

#[test]
fn code_that_the_jit_made_is_swapped() {
    let scenarios = "loop=kernels.ptx runtime=ptx_only.fatbin linked";
    let rig = Rig::new();
    rig.tune("--kernel mix", scenarios);
    assert_swapped(&rig, scenarios, "mix");
    assert_swapped(&rig, "jit_options", "mix");
    assert_left_alone(&rig, "jit_options=1", "mix").says("its code is not what was tuned");
    assert_left_alone(&rig.with("STAND_IN_CUDA", "13020"), "loop=kernels.ptx", "mix")
        .says("the JIT of CUDA 13.2");
}

#[test]
fn a_driver_that_is_made_to_take_no_cubin_gets_no_winner() {
    assert_left_alone(&tuned_rig().with("CUDA_FORCE_PTX_JIT", "1"), "loop", "mix").says("CUDA_FORCE_PTX_JIT");
}

#[test]
fn the_winners_need_nothing_of_the_folder_but_its_results_and_cubins() {
    let rig = tuned_rig();
    for entry in walkdir::WalkDir::new(rig.sandbox.path("out")).into_iter().map(Result::unwrap) {
        let is_needed =
            entry.file_name() == "tuned.json" || entry.path().extension() == Some("cubin".as_ref());
        if entry.file_type().is_file() && !is_needed {
            std::fs::remove_file(entry.path()).unwrap();
        }
    }
    assert_swapped(&rig, "loop", "mix");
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
fn a_winner_sees_what_the_program_writes_to_a_variable_of_its_module() {
    let rig = Rig::new();
    assert_says(
        &rig.tune("--kernel mix", "global=0").only("mix_biased", "tuned")["change"],
        "__launch_bounds__",
    );
    assert_swapped(&rig, "global=5", "mix_biased");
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
