//! What `capture` records of each kind of program, and what it leaves alone.

use crate::common::{Ran, binary};
use crate::rig::{Rig, assert_says, number};
use serde_json::json;
use std::os::unix::fs::PermissionsExt;

/// `measure` replays each recording from its files, and compares the output with the recorded one.
#[track_caller]
fn assert_replays(scenario: &str, name: &str) -> Rig {
    let rig = Rig::new();
    let capture = rig.capture("--kernel mix", scenario);
    let kernel = capture.only(name, "recorded");
    rig.run("measure out").exits(0);
    let rows = rig.sandbox.rows("out");
    let row = rows.iter().rfind(|row| row["id"] == kernel["id"]).unwrap();
    assert!(row["status"] == "ok" && row["timing"].is_object(), "{scenario}: {row:#}");
    assert!(row["ptx"].is_string(), "{scenario}: {row:#}");
    rig
}

#[test]
fn a_capture_lists_each_kernel_with_its_calls_and_time_in_a_private_run_folder() {
    let rig = Rig::new();
    let ran = rig.run_unchanged("capture --out out", "loop");
    assert!(ran.stderr.contains("data"), "{}", ran.stderr);
    let permissions = std::fs::metadata(rig.sandbox.path("out")).unwrap().permissions();
    assert_eq!(permissions.mode() & 0o777, 0o700);

    let capture = rig.json("out/capture.json");
    let [mix, scale] = &capture["kernels"].as_array().unwrap()[..] else { panic!("{capture:#}") };
    let rows = rig.sandbox.rows("out");
    for (kernel, name, spills) in [(mix, "mix", true), (scale, "scale", false)] {
        assert_eq!([&kernel["name"], &kernel["status"]], [name, "recorded"]);
        assert_eq!(kernel["calls"], 6);
        assert_eq!(kernel["launch"]["grid"], json!([4, 1, 1]));
        assert_eq!(kernel["launch"]["block"], json!([256, 1, 1]));
        let row = rows.iter().find(|row| row["id"] == kernel["id"]).unwrap();
        assert_eq!(number(&row["spill_store_bytes"]) > 0.0, spills);
    }
    // On the stand-in's clock, six launches of 2 µs and four blocks of 5 µs.
    assert_eq!(number(&scale["gpu_us"]).round(), 132.0);

    let first_input: Vec<u8> =
        (1..=1024_u32).flat_map(|i| i.wrapping_mul(0x9E37_79B1).to_le_bytes()).collect();
    assert!(rig.buffers().contains(&first_input));
}

#[test]
fn kernels_are_recorded_however_they_were_loaded() {
    let from_fatbins = ["file", "runtime", "kernel_function", "library_module"];
    let through_the_jit = ["loop=kernels.ptx", "runtime=ptx_only.fatbin", "linked"];
    for scenario in from_fatbins.into_iter().chain(through_the_jit) {
        assert_replays(scenario, "mix");
    }
}

#[test]
fn kernels_are_replayed_in_the_shape_in_which_they_were_launched() {
    assert_replays("extra", "mix");
    assert_replays("per_thread", "mix");
    assert_eq!(assert_replays("cluster", "mix").launches("mix")[0].cluster_blocks, 2);
    assert_eq!(assert_replays("shared=65536", "mix").launches("mix")[0].shared_bytes, 65536);
    let capture = assert_replays("cooperative", "mix").json("out/capture.json");
    assert_eq!(capture["kernels"][0]["launch"]["attributes"]["cooperative"], true);
}

#[test]
fn pointers_are_found_in_structs_and_tensor_maps_and_into_shared_or_mapped_ranges() {
    assert_replays("struct", "mix_struct");
    assert_replays("tensor_map", "mix_tiles");
    assert_replays("segment", "mix");
    assert_replays("pieces", "mix");
}

#[test]
fn the_launches_of_all_threads_and_child_processes_are_counted_together() {
    for (scenarios, calls) in [("threads", 24), ("child=loop child=loop", 12), ("loop child loop", 12)] {
        let capture = assert_replays(scenarios, "mix").json("out/capture.json");
        assert_eq!(capture["kernels"][0]["calls"], calls, "{scenarios}");
    }
}

#[test]
fn each_shape_of_a_kernel_is_recorded_apart() {
    let capture = Rig::new().capture("--kernel mix", "shape=2x256 shape=16x128 shape=8x256");
    let mut shapes = Vec::new();
    for kernel in capture.named("mix") {
        assert_eq!(kernel["status"], "recorded");
        shapes.push([&kernel["launch"]["grid"][0], &kernel["launch"]["block"][0]]);
    }
    assert_eq!(shapes, [[16, 128], [8, 256], [2, 256]]);
}

#[test]
fn other_code_under_the_handles_of_an_unloaded_module_is_another_kernel() {
    let rig = Rig::new();
    let capture = rig.capture("--kernel mix", "unloaded shape=1x32 unloaded=blocks_5.fatbin");
    let mut kernels = capture.named("mix");
    kernels.retain(|kernel| kernel["launch"]["grid"][0] == 4);
    let [spilling, clean] = kernels[..] else { panic!("{:#}", capture.0) };
    assert_ne!(spilling["code"], clean["code"]);
    assert_eq!([&spilling["calls"], &clean["calls"]], [6, 6]);
}

#[test]
fn a_graph_is_not_spoilt_and_its_replays_are_counted() {
    let capture = Rig::new().capture("", "captured=warm");
    assert_eq!(capture.only("mix", "recorded")["calls"], 7);
    let scale = capture.only("scale", "skipped");
    assert_eq!(scale["calls"], 6);
    assert_eq!(number(&scale["gpu_us"]).round(), 132.0);
    assert_says(&scale["message"], "graph");

    assert_eq!(Rig::new().capture("", "nodes").only("mix", "skipped")["calls"], 24);
}

#[test]
fn nodes_with_one_name_and_one_grid_are_told_apart() {
    let capture = Rig::new().capture("", "captured=alike");
    let mut calls = Vec::new();
    for kernel in capture.named("mix") {
        calls.push((kernel["launch"]["block"][0].as_u64().unwrap(), kernel["calls"].as_u64().unwrap()));
    }
    calls.sort_unstable();
    assert_eq!(calls, [(128, 12), (256, 6)]);
}

#[test]
fn a_launch_beside_a_graph_capture_is_skipped() {
    let capture = Rig::new().capture("", "captured=beside");
    let beside = capture.all().iter().find(|kernel| kernel["launch"]["grid"][0] == 8).unwrap();
    assert_eq!(beside["status"], "skipped");
    assert_says(&beside["message"], "graph");
}

#[test]
fn a_kernel_that_waits_for_a_later_launch_is_skipped_and_gets_it() {
    let capture = Rig::new().capture("--wait 0.2", "waiting loop");
    assert_says(&capture.only("await_flag", "skipped")["message"], "wait");
    capture.only("set_flag", "skipped");
    capture.only("mix", "recorded");
}

#[test]
fn collectives_and_kernels_on_host_memory_are_skipped_with_the_reason() {
    let capture = Rig::new().capture("", "collective pinned");
    assert_says(&capture.only("ncclDevKernel_AllReduce", "skipped")["message"], "collective");
    assert_says(&capture.only("mix", "skipped")["message"], "host");
}

#[test]
fn the_programs_own_errors_reach_it_as_before() {
    let capture = Rig::new().capture("", "refused");
    let refused = capture.only("mix", "skipped");
    assert_says(&refused["message"], "failed with 1");
    assert_eq!(refused["calls"], 0);
    assert_says(&Rig::new().capture("", "fault").only("mix", "skipped")["message"], "700");
}

#[test]
fn a_capture_that_the_disk_cut_short_is_not_tuned_and_can_be_made_again() {
    let rig = Rig::new();
    rig.run("capture --out whole -- ./program loop").exits(0);
    // A limit on file size fails writes as a full disk does. The program's module is larger than this.
    let on_a_full_disk = || {
        let limited = "trap '' XFSZ; ulimit -f 24; exec \"$0\" capture --out out -- ./program loop";
        let mut shell = rig.sandbox.program("sh", "-c");
        shell.arg(limited).arg(binary());
        Ran::of(&mut rig.on_the_stand_in(shell))
    };
    on_a_full_disk().exits(0).says("run the same command again");
    rig.run("tune out").exits(2).says("cut short").says("capture the program again");
    on_a_full_disk().exits(0).says("run the same command again");
    rig.tune("", "loop").only("mix", "tuned");
    rig.run("capture --out out -- ./program loop").exits(2).says("holds a capture already");
}
