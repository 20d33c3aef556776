//! What `tune` chooses, what it rejects, and what it cannot judge.

use crate::rig::{Kernels, Rig, assert_says, number};
use serde_json::Value;
use std::process::Stdio;
use std::time::Duration;

/// For the stand-in's flaws: every variant of `mix`, and those that would win.
const ALL_VARIANTS: &str = "-e mix";
const BEST_VARIANTS: &str = "mix spills=0";

#[track_caller]
fn assert_original_stays(kernel: &Value) {
    assert_eq!(kernel["gain"], 1.0, "{kernel:#}");
    assert_eq!(kernel["change"], Value::Null);
    assert_eq!(kernel["after"], kernel["before"]);
}

/// The flawed builds are rejected, and a sound one that gains less is still found.
#[track_caller]
fn assert_flaw_is_rejected(flaw: &'static str, flags: &str, reason: &str) {
    let rig = Rig::new().with(flaw, BEST_VARIANTS);
    let tuned = rig.tune(&format!("--kernel mix {flags}"), "loop");
    let mix = tuned.only("mix", "tuned");
    assert_says(&mix["rejected"][0]["change"], "__launch_bounds__");
    assert_says(&mix["rejected"][0]["why"], reason);
    rig.run_unchanged("run --with out", "loop");
    assert!(rig.launches("mix")[0].spills > 0);
}

#[test]
fn a_kernel_that_spills_is_tuned_and_a_clean_one_is_kept() {
    let rig = Rig::new();
    let ran = rig.run("tune --out out --json --try-ptxas none -- ./program loop").exits(0);
    assert_eq!(ran.json(), rig.json("out/tuned.json"));
    let tuned = Kernels(ran.says(&rig.plain_output("loop")).json());

    let mix = tuned.only("mix", "tuned");
    assert_says(&mix["change"], "__launch_bounds__");
    assert_eq!(mix["calls"], 6);
    assert_eq!(mix["identical"], true);
    assert!(number(&mix["before"]["spill_store_bytes"]) > 0.0);
    assert_eq!(mix["after"]["spill_store_bytes"], 0);
    // On the stand-in's clock, a launch of 2 µs and four blocks of 20 µs.
    assert_eq!(number(&mix["tuned_us"]).round(), 82.0);
    let ratio = number(&mix["baseline_us"]) / number(&mix["tuned_us"]);
    assert!(ratio > 1.2 && (number(&mix["gain"]) - ratio).abs() < 0.01, "{mix:#}");

    let scale = tuned.only("scale", "kept");
    assert_original_stays(scale);
    assert!((number(&mix["share"]) + number(&scale["share"]) - 1.0).abs() < 0.001);
    let step_us = |field| number(&mix[field]) + number(&scale[field]);
    let whole_gain = step_us("baseline_us") / step_us("tuned_us");
    assert!((number(&tuned.0["expected_gain"]) - whole_gain).abs() < 0.01, "{:#}", tuned.0);
}

#[test]
fn a_small_kernel_that_does_not_spill_is_tuned_only_on_request() {
    let rig = Rig::new().with("STAND_IN_SPILL_NS", "50000");
    let tuned = rig.tune("", "loop");
    let scale = tuned.only("scale", "nothing_to_gain");
    assert!(number(&scale["share"]) < 0.02, "{scale:#}");
    assert_eq!((&scale["baseline_us"], &scale["gain"]), (&Value::Null, &1.0.into()));
    rig.run("tune out --try-ptxas none").exits(0).says("Passed over: 1 small");

    rig.run("tune out --try-ptxas none --all").exits(0);
    Kernels(rig.json("out/tuned.json")).only("scale", "kept");
}

#[test]
fn an_earlier_capture_is_tuned_and_reported_without_the_programs_data_or_arguments() {
    let rig = Rig::new();
    rig.capture("--kernel mix", "loop ignore=secret-token");
    rig.run("tune out --try-ptxas none").exits(0).says("__launch_bounds__").says("mix");
    assert_says(&Kernels(rig.json("out/tuned.json")).only("scale", "not_recorded")["message"], "--kernel");
    rig.run("measure out").exits(0);
    rig.run("report out --out report").exits(0);
    assert!(rig.sandbox.read("report/report.html").contains("mix"));

    let buffers = rig.buffers();
    for entry in walkdir::WalkDir::new(rig.sandbox.path("")) {
        let path = entry.unwrap().into_path();
        let Ok(content) = std::fs::read(&path) else { continue };
        assert!(!String::from_utf8_lossy(&content).contains("secret-token"), "{}", path.display());
        assert!(!(path.starts_with(rig.sandbox.path("report")) && buffers.contains(&content)));
    }
}

#[test]
fn with_no_real_difference_the_original_stays() {
    let tuned = Rig::new().with("STAND_IN_SPILL_NS", "0").tune("--kernel mix", "loop");
    assert_original_stays(tuned.only("mix", "kept"));
    assert_eq!(tuned.0["expected_gain"], 1.0);
}

#[test]
fn a_variant_with_a_wrong_result_is_rejected_though_it_is_fastest() {
    assert_flaw_is_rejected("STAND_IN_WRONG", "", "not the recorded one");
}

#[test]
fn a_variant_that_writes_to_an_input_is_rejected() {
    assert_flaw_is_rejected("STAND_IN_WRITES_INPUT", "", "not the recorded one");
}

#[test]
fn a_variant_that_faults_is_rejected() {
    assert_flaw_is_rejected("STAND_IN_FAULTS", "", "700");
}

#[test]
fn a_variant_that_never_ends_is_rejected() {
    assert_flaw_is_rejected("STAND_IN_HANGS", "--launch-timeout 0.5", "--launch-timeout");
}

#[test]
fn a_launch_whose_output_held_the_result_already_lets_no_wrong_variant_in() {
    let tuned = Rig::new().with("STAND_IN_WRONG", ALL_VARIANTS).tune("", "unchanged");
    let mix = tuned.only("mix", "kept");
    assert_original_stays(mix);
    assert_eq!(mix["tried"], mix["rejected"].as_array().unwrap().len());
    assert_ne!(mix["tried"], 0);
}

#[test]
fn a_sum_through_atomics_is_tuned_within_its_own_spread() {
    let rig = Rig::new().with("STAND_IN_WRONG", "-O 1");
    let tuned = rig.tune("", "atomics");
    let sum = tuned.only("mix_sum", "tuned");
    assert_eq!(sum["identical"], false);
    assert_says(&sum["rejected"][0]["change"], "-O1");

    let row = rig.sandbox.rows("out").into_iter().find(|row| row["id"] == sum["id"]).unwrap();
    let workload: Value = serde_json::from_str(&rig.sandbox.artifact("out", &row, "workload")).unwrap();
    let part = &workload["buffers"][1]["expect"]["parts"][0];
    assert!(part["element"] == "f32" && number(&part["tolerance"]) < 1.3e-4, "{workload:#}");
}

#[test]
fn kernels_that_cannot_be_replayed_say_why_and_do_not_stop_the_others() {
    let tuned = Rig::new().tune("--kernel mix", "indirect global=5 tensor_map");
    for (name, reason) in [("mix_indirect", "pointers"), ("mix_biased", "bias")] {
        let kernel = tuned.only(name, "not_replayable");
        assert_says(&kernel["message"], reason);
        assert_original_stays(kernel);
    }
    tuned.only("mix_tiles", "tuned");
}

#[test]
fn a_kernel_with_no_ptx_is_listed_with_its_figures() {
    let tuned = Rig::new().tune("", "file=kernels.cubin");
    let mix = tuned.only("mix", "no_ptx");
    assert_eq!(mix["before"]["registers"], 32);
    assert_original_stays(mix);
}

#[test]
fn only_an_autotuners_choice_is_tuned() {
    let tuned = Rig::new().tune("--kernel mix", "autotuner");
    let statuses: Vec<&Value> = tuned.named("mix").iter().map(|kernel| &kernel["status"]).collect();
    assert_eq!(statuses, ["tuned", "discarded", "discarded"]);
}

#[test]
fn a_killed_tune_resumes_without_the_program_and_without_the_kernels_that_were_done() {
    let arguments = "tune --out out --try-ptxas none --kernel mix -- ./program shape=8x256 struct";
    let rig = Rig::new().with("STAND_IN_HANGS", "mix_struct spills=0");
    let mut tune = rig.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !rig.launches("mix_struct").iter().any(|launch| launch.spills == 0) {
        assert_eq!(tune.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(20));
    }
    tune.kill().unwrap();
    tune.wait().unwrap();

    let rig = rig.with("STAND_IN_HANGS", "");
    let resumed = rig.run(arguments).exits(0);
    assert!(!resumed.stdout.contains("checksum"), "{}", resumed.stdout);
    assert_eq!(rig.launches("mix"), []);
    let tuned = Kernels(rig.json("out/tuned.json"));
    tuned.only("mix", "tuned");
    assert_eq!(tuned.only("mix_struct", "tuned")["after"]["spill_store_bytes"], 0);
}
