//! Which kernels a capture spends its room on.

use crate::rig::{Kernels, Rig, assert_says};

fn recorded_grids(capture: &Kernels) -> Vec<u64> {
    let recorded = capture.all().iter().filter(|kernel| kernel["status"] == "recorded");
    recorded.map(|kernel| kernel["launch"]["grid"][0].as_u64().unwrap()).collect()
}

#[test]
fn only_kernels_of_the_name_asked_for_are_recorded() {
    let capture = Rig::new().capture("--kernel sca", "loop");
    capture.only("scale", "recorded");
    let mix = capture.only("mix", "skipped");
    assert_says(&mix["message"], "--kernel");
    assert_eq!(mix["calls"], 6);
}

#[test]
fn the_kernel_that_takes_most_time_gets_the_one_place_whenever_it_comes() {
    for scenarios in ["shape=1x256 shape=64x256", "shape=64x256 shape=1x256"] {
        let rig = Rig::new();
        let capture = rig.capture("--max-kernels 1", scenarios);
        assert_eq!(recorded_grids(&capture), [64], "{scenarios}");
        assert_eq!([&capture.all()[0]["name"], &capture.all()[0]["status"]], ["mix", "recorded"]);
        assert_says(&capture.all()[1]["message"], "--max-kernels");
        // The input, and the output before and after.
        let sizes: Vec<usize> = rig.buffers().iter().map(Vec::len).collect();
        assert_eq!(sizes, [64 * 256 * 4; 3], "{scenarios}");
    }
}

#[test]
fn buffers_stay_within_the_disk_budget() {
    let rig = Rig::new();
    let capture = rig.capture("--kernel mix --max-disk 100K", "shape=64x256 shape=4x256");
    assert_eq!(recorded_grids(&capture), [4]);
    assert_says(&capture.all()[0]["message"], "--max-disk");
    assert!(rig.buffers().iter().map(Vec::len).sum::<usize>() <= 100_000);
}

#[test]
fn an_autotuners_losers_do_not_crowd_out_its_choice() {
    let capture = Rig::new().capture("--kernel mix --max-kernels 1", "autotuner");
    let mut outcomes = Vec::new();
    for kernel in capture.named("mix") {
        outcomes.push((kernel["calls"].as_u64().unwrap(), kernel["status"].as_str().unwrap()));
    }
    assert_eq!(outcomes, [(31, "recorded"), (25, "discarded"), (25, "discarded")]);
}
