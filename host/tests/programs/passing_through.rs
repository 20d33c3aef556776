//! Under `capture` a program reads, writes and ends as it does alone, whatever goes wrong in recording.

use crate::rig::{Kernels, Rig};
use crate::swap::tuned_rig;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use std::io::read_to_string;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

#[test]
fn the_exit_status_and_standard_error_pass_through_and_the_capture_is_kept() {
    for ending in ["exit", "_exit"] {
        let rig = Rig::new();
        let ran = rig.run(&format!("capture --out out -- ./program loop complain=own-words {ending}=7"));
        assert!(ran.stderr.lines().any(|line| line == "own-words"), "{}", ran.stderr);
        assert_eq!(ran.exits(7).stdout, rig.plain_output("loop"));
        assert_eq!(Kernels(rig.json("out/capture.json")).only("mix", "recorded")["calls"], 6);
    }
}

#[test]
fn a_program_that_dies_of_a_signal_takes_the_command_with_it_and_leaves_its_capture() {
    for signal in [Signal::TERM, Signal::KILL, Signal::SEGV].map(Signal::as_raw) {
        let rig = Rig::new();
        let ended = rig.command(&format!("capture --out out -- ./program loop signal={signal}")).output();
        assert_eq!(ended.unwrap().status.signal(), Some(signal));
        Kernels(rig.json("out/capture.json")).only("mix", "recorded");
    }
}

#[test]
fn a_signal_to_the_command_reaches_the_program() {
    let rig = Rig::new();
    let (mut command, output) = rig.start_until_paused("capture --out out -- ./program loop pause loop");
    let _held_open = command.stdin.take();
    kill_process(Pid::from_child(&command), Signal::TERM).unwrap();
    assert_eq!(command.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    assert_eq!(read_to_string(output).unwrap(), "");
    Kernels(rig.json("out/capture.json")).only("mix", "recorded");
}

#[test]
fn the_program_hears_each_signal_once_whether_it_went_to_the_command_or_to_the_whole_job() {
    let rig = tuned_rig();
    for (command, signal) in [
        ("run --with out", Signal::TERM),
        ("run --with out", Signal::ALARM),
        ("capture --out new", Signal::USR1),
    ] {
        let (mut child, output) =
            rig.start_until_paused(&format!("{command} -- ./program hear={}", signal.as_raw()));
        for send in [kill_process_group, kill_process, kill_process_group, kill_process_group, kill_process] {
            send(Pid::from_child(&child), signal).unwrap();
            // Signals that wait together are delivered as one.
            std::thread::sleep(Duration::from_millis(400));
        }
        drop(child.stdin.take());
        assert_eq!(read_to_string(output).unwrap(), "heard 5\n", "{command}, {signal:?}");
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn an_image_that_is_freed_once_it_is_loaded_is_captured() {
    Rig::new().capture("", "freed").only("mix", "recorded");
}

#[test]
fn the_program_runs_on_when_the_command_is_killed_and_the_folder_can_be_used_again() {
    let rig = Rig::new();
    let rest = rig.plain_output("shape=8x128");
    let arguments = "capture --out out -- ./program loop pause shape=8x128";
    let (mut command, output) = rig.start_until_paused(arguments);
    let input = command.stdin.take();
    command.kill().unwrap();
    command.wait().unwrap();
    drop(input);
    assert_eq!(read_to_string(output).unwrap(), rest);

    rig.run(arguments).exits(0);
    assert_eq!(rig.sandbox.rows("out").len(), 4);
}

#[test]
fn the_program_runs_on_when_a_profiler_holds_cupti() {
    let rig = Rig::new().with("STAND_IN_PROFILER", "1");
    let ran = rig.run("capture --out out -- ./program loop").says("a profiler holds CUPTI");
    assert_eq!(ran.stdout, rig.plain_output("loop"));
}

#[test]
fn the_program_runs_on_when_its_libcupti_is_no_library() {
    let rig = Rig::new().with("TILESPILL_CUPTI", "empty.so");
    rig.sandbox.write("empty.so", "");
    let ran = rig.run("capture --out out -- ./program loop").says("empty.so");
    assert_eq!(ran.stdout, rig.plain_output("loop"));
}
