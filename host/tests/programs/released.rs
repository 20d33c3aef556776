//! Folders that the release before tuned, on the stand-in. Each has the program's image under kernels/.

use crate::rig::{Kernels, Rig};
use crate::stand_in::fixture;
use crate::swap::{assert_left_alone, assert_swapped};

/// A rig whose `out` is a copy of the folder, and the scenario that launches its `mix`.
fn with_released(folder: &str) -> (Rig, String) {
    let rig = Rig::new();
    let root = fixture("released").join(folder);
    let mut scenario = None;
    for file in
        walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file())
    {
        let copy = format!("out/{}", file.path().strip_prefix(&root).unwrap().display());
        rig.sandbox.write(&copy, std::fs::read(file.path()).unwrap());
        scenario = scenario.or(copy.ends_with(".fatbin").then(|| format!("only_mix={copy}")));
    }
    (rig, scenario.unwrap())
}

#[test]
fn a_winner_that_is_a_whole_module_is_still_swapped_in() {
    let (rig, scenario) = with_released("tuned_with_a_variable");
    assert_swapped(&rig, &scenario, "mix").says("swapped mix");
    rig.run("report out --out report").exits(0);
    assert!(rig.sandbox.read("report/report.html").contains("__launch_bounds__"));
}

#[test]
fn a_winner_that_is_not_safe_is_named_and_tune_finds_one_that_is() {
    let (rig, scenario) = with_released("tuned_with_a_neighbour");
    let ran = assert_left_alone(&rig, &scenario, "mix");
    ran.says("found for mix is not swapped in, since it lacks the rest of its module")
        .says("`tilespill tune out`");
    rig.run("tune out --try-ptxas none").exits(0);
    Kernels(rig.json("out/tuned.json")).only("mix", "tuned");
    assert_swapped(&rig, &scenario, "mix");
}

#[test]
fn a_winner_that_fits_fewer_blocks_which_wait_is_not_swapped_in() {
    let (rig, scenario) = with_released("tuned_waiting");
    assert_left_alone(&rig, &scenario, "mix").says("may wait for each other");
}
