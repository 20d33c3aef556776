//! Mistakes are refused with a remedy, before the program has run.

use crate::rig::Rig;
use crate::swap::tuned_rig;

#[track_caller]
fn assert_refused(rig: &Rig, arguments: &str, words: &str) {
    let ran = rig.run(arguments).exits(2).says(words);
    assert_eq!(ran.stdout, "", "{arguments}");
}

#[test]
fn bad_flags_are_named() {
    let rig = Rig::new();
    for flag in ["--max-kernels=0", "--max-disk=lots", "--wait=-1", "--tolerance=-1", "--tolerance=nan"] {
        let (name, _) = flag.split_once('=').unwrap();
        assert_refused(&rig, &format!("tune --out out {flag} -- ./program loop"), name);
    }
    assert_refused(&rig, "capture --out out", "PROGRAM");
    assert_refused(&rig, "run -- ./program loop", "--with");
    assert!(!rig.sandbox.path("out").exists());
}

#[test]
fn recording_flags_are_refused_for_a_folder_that_is_recorded_already() {
    assert_refused(&tuned_rig(), "tune out --kernel scale", "--kernel");
}

#[test]
fn a_program_that_cannot_start_does_not_take_the_folder() {
    let rig = Rig::new();
    assert_refused(&rig, "capture --out out -- ./porgram loop", "./porgram");
    rig.capture("", "loop").only("mix", "recorded");
}

#[test]
fn a_program_that_launches_nothing_is_said_to() {
    Rig::new().run("capture --out out -- ./program").says("nothing was captured");
    Rig::new().run("capture --out out -- true").says("CUDA");
    Rig::new().run("capture --out out -- false").exits(1).says("the program failed (exit status: 1)");
}

#[test]
fn a_capture_and_a_folder_of_other_files_are_not_overwritten() {
    let rig = Rig::new();
    rig.capture("", "loop");
    let before = rig.sandbox.read("out/capture.json");
    assert_refused(&rig, "capture --out out -- ./program struct", "holds a capture");
    assert_refused(&rig, "tune --out out -- ./program struct", "holds a capture");
    assert_eq!(rig.sandbox.read("out/capture.json"), before);

    rig.sandbox.write("mine/notes.txt", "mine");
    assert_refused(&rig, "capture --out mine -- ./program loop", "mine");
}

#[test]
fn a_folder_that_was_not_captured_or_not_tuned_is_refused() {
    let rig = Rig::new();
    assert_refused(&rig, "tune nowhere", "nowhere");
    assert_refused(&rig, "run --with nowhere -- ./program loop", "nowhere");
    rig.capture("", "loop");
    assert_refused(&rig, "run --with out -- ./program loop", "tilespill tune");
}

#[test]
fn a_damaged_result_is_refused() {
    let rig = tuned_rig();
    let whole = rig.sandbox.read("out/tuned.json");
    for damaged in ["", "[]", "{}", &whole[..whole.len() / 2]] {
        rig.sandbox.write("out/tuned.json", damaged);
        assert_refused(&rig, "run --with out -- ./program loop", "tuned.json");
    }
}

#[test]
fn a_damaged_winner_is_never_given_to_the_driver() {
    let rig = tuned_rig();
    let tuned = rig.json("out/tuned.json");
    let winner = tuned["kernels"][0]["swap"]["cubin"].as_str().unwrap();
    let path = format!("out/{winner}");
    let whole = std::fs::read(rig.sandbox.path(&path)).unwrap();
    rig.sandbox.write(&path, &whole[..whole.len() / 2]);
    assert_refused(&rig, "run --with out -- ./program loop", winner);
}
