//! What the release before stored, opened and resumed on the stand-in.

use crate::common::Ran;
use crate::rig::{Kernels, Rig};
use crate::stand_in::fixture;
use crate::swap::{assert_left_alone, assert_swapped};
use serde_json::Value;
use std::collections::BTreeMap;

/// A rig that has a copy of all of it.
fn with_all() -> Rig {
    let rig = Rig::new();
    Ran::of(rig.sandbox.program("cp", "-r").arg(fixture("released/second/.")).arg(".")).exits(0);
    rig
}

/// A rig whose `out` is the tuned folder, and the scenario that launches its `mix`.
fn with_released(folder: &str) -> (Rig, String) {
    let rig = with_all();
    std::fs::rename(rig.sandbox.path(folder), rig.sandbox.path("out")).unwrap();
    let mut files = walkdir::WalkDir::new(rig.sandbox.path("out/kernels")).into_iter().map(Result::unwrap);
    let image = files.find(|file| file.path().extension().is_some_and(|it| it == "fatbin")).unwrap();
    let scenario = format!("only_mix={}", image.path().strip_prefix(rig.sandbox.path("")).unwrap().display());
    (rig, scenario)
}

/// Each row's id, and its time.
fn times(rig: &Rig, folder: &str) -> BTreeMap<String, Value> {
    let rows = rig.sandbox.rows(folder).into_iter();
    rows.map(|row| (row["id"].as_str().unwrap().into(), row["timing"].clone())).collect()
}

#[test]
fn a_run_with_a_workload_resumes_with_its_ids_and_times_under_its_prices() {
    let rig = with_all();
    let before = times(&rig, "run");
    assert!(before.len() == 3 && before.values().all(Value::is_object));
    rig.run("measure run --prices prices.json").exits(0);
    assert_eq!(rig.launches("unroll"), []);
    assert_eq!(times(&rig, "run"), before);

    // Today's compilers give other machine code, to which those times do not belong. They are set aside.
    rig.run("sweep sweep.toml --out run --no-gpu --prices prices.json").exits(0);
    let (after, set_aside) = (times(&rig, "run"), rig.sandbox.read("run/superseded.jsonl"));
    assert!(after.keys().eq(before.keys()) && after.values().all(Value::is_null));
    for line in set_aside.lines() {
        let row = &serde_json::from_str::<Value>(line).unwrap()["row"];
        assert_eq!(row["timing"], before[row["id"].as_str().unwrap()]);
    }
    assert_eq!(set_aside.lines().count(), 3);
    let card = &rig.json("prices.json")["measured_on"]["gpu"];
    assert!(rig.sandbox.rows("run").iter().any(|row| row["priced_as"] == *card));
}

#[test]
fn a_baseline_passes_its_build_and_fails_a_worse_one() {
    let rig = with_all();
    rig.run("diff baseline.json run/artifacts").exits(0).says("0 kernels regressed, 0 changed");
    let rows = rig.sandbox.rows("run");
    let [clean, spilling] =
        [16, 48].map(|size| rows.iter().find(|row| row["params"]["size"] == size).unwrap());
    for field in ["cubin", "ptx"] {
        rig.sandbox.write(
            &format!("run/{}", clean[field].as_str().unwrap()),
            std::fs::read(rig.sandbox.path("run").join(spilling[field].as_str().unwrap())).unwrap(),
        );
    }
    rig.run("diff baseline.json run/artifacts").exits(1);
}

#[test]
fn variants_that_were_named_by_sentences_resume_with_their_ids() {
    let rig = with_all();
    let before = times(&rig, "backends");
    let listed = |rig: &Rig| rig.run("inspect backends").exits(0).stdout;
    assert!(listed(&rig).contains("change=build it through Tile IR with occupancy=2"));
    rig.run("backends backends --variants").exits(0);
    assert_eq!(rig.launches("norm"), []);
    // That release did not try `no_alias`. Without the buffers it cannot be timed, which costs the others nothing.
    let (kept, new): (BTreeMap<_, _>, BTreeMap<_, _>) =
        times(&rig, "backends").into_iter().partition(|(id, _)| before.contains_key(id));
    assert_eq!((kept, Vec::from_iter(new.into_values())), (before, vec![Value::Null]));

    let rows = rig.sandbox.rows("backends");
    let hinted = rows.iter().find(|row| row["params"]["change"] == "tile_ir+occupancy=2").unwrap();
    assert_eq!(hinted["change_in_words"], "build it through Tile IR with occupancy=2");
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
    let (id, rows) = (rig.json("out/tuned.json")["kernels"][0]["id"].clone(), times(&rig, "out"));
    rig.run("tune out --try-ptxas none").exits(0);
    assert_eq!(Kernels(rig.json("out/tuned.json")).only("mix", "tuned")["id"], id);
    assert!(rows.keys().all(|id| times(&rig, "out").contains_key(id)));
    assert_swapped(&rig, &scenario, "mix");
}

#[test]
fn a_winner_that_fits_fewer_blocks_which_wait_is_not_swapped_in() {
    let (rig, scenario) = with_released("tuned_waiting");
    assert_left_alone(&rig, &scenario, "mix").says("may wait for each other");
}
