//! `tilespill backends`, on a kernel from a real Triton cache.

use crate::rig::{Rig, assert_says};
use crate::triton::{with_changed_norm, with_norm};
use serde_json::Value;

fn only<'a>(rows: &'a [Value], frontend: &str, arch: &str) -> &'a Value {
    let found: Vec<_> =
        rows.iter().filter(|row| row["frontend"] == frontend && row["arch"] == arch).collect();
    assert_eq!(found.len(), 1, "{frontend} on {arch}: {rows:#?}");
    found[0]
}

#[test]
fn one_ttir_is_built_both_ways_for_each_gpu_and_timed_in_one_group_on_its_own() {
    let (rig, scenario) = with_norm();
    rig.capture("", &scenario);
    let ran = rig.run("backends out --arch sm_120 --variants").exits(0);
    ran.says(
        "sm_90: 1 of 1 kernel lowered, 1 timed both ways. sm_120: 1 of 1 kernel lowered, 0 timed both ways.",
    );

    let rows = rig.sandbox.rows("out");
    let [ptx, tile_ir] = ["triton", "ttir-tileir"].map(|frontend| only(&rows, frontend, "sm_90"));
    assert_eq!([&ptx["origin"], &tile_ir["origin"]], ["ptx", "tileir"]);
    assert!(ptx["ttir_hash"].is_string() && ptx["ttir_hash"] == tile_ir["ttir_hash"]);
    assert_eq!(ptx["assembler_version"], tile_ir["assembler_version"]);
    let group = &ptx["timing"]["group"];
    assert!(group.is_string() && *group == tile_ir["timing"]["group"]);
    assert!(rig.launches("norm").iter().any(|launch| launch.threads == 1));
    assert_says(&only(&rows, "ttir-tileir", "sm_120")["unknown"]["timing"], "compiled, not run");

    let variants: Vec<_> = rows.iter().filter(|row| row["params"]["change"].is_string()).collect();
    assert!(
        variants.len() > 3 && variants.iter().all(|row| row["timing"]["group"] == *group),
        "{variants:#?}"
    );
    assert!(variants.iter().any(|row| row["params"]["change"] == "as captured"));
    let has = |key: &str, words: &str| {
        variants.iter().any(|row| row["params"]["change"] == key && row["change_in_words"] == words)
    };
    assert!(has("tile_ir+occupancy=2", "build it through Tile IR with occupancy=2"), "{variants:#?}");
    assert!(has("num_warps=8", "launch with `num_warps=8`"), "{variants:#?}");
    assert!(rig.sandbox.read("out/report.html").contains("through Tile IR"));

    // Finished work is kept.
    rig.run("backends out --variants").exits(0);
    assert_eq!(rig.launches("norm"), []);
    assert_eq!(rig.sandbox.rows("out"), rows);
}

#[test]
fn the_captured_launch_gives_the_trips_of_a_build_that_is_timed() {
    let (rig, scenario) = with_changed_norm(|source| {
        let in_a_loop = "    for _ in range(tl.num_programs(0)):\n        centred -= tl.sum(centred) / WIDTH\n    scale =";
        source.replace("    scale =", in_a_loop)
    });
    rig.capture("", &scenario);
    rig.run("backends out --arch sm_120").exits(0);
    let rows = rig.sandbox.rows("out");
    let [timed, compiled] =
        ["sm_90", "sm_120"].map(|arch| &only(&rows, "triton", arch)["assumed_traffic"]["loops"]);
    assert!(timed["any_counted"] == true && timed["uncounted"].is_null(), "{timed}");
    assert_eq!(compiled["uncounted"]["depth"], 1);
}

#[test]
fn a_build_that_fails_its_check_is_not_timed() {
    let (rig, scenario) = with_norm();
    rig.capture("", &scenario);
    rig.run("backends out --no-gpu").exits(0).says("0 timed both ways");

    let rig = rig.with("STAND_IN_FAULTS", "-O 3 -arch");
    rig.run("backends out").exits(0).says("launch_failed");
    let rows = rig.sandbox.rows("out");
    assert!(only(&rows, "ttir-tileir", "sm_90")["timing"].is_null());
    assert!(only(&rows, "triton", "sm_90")["timing"].is_object());
}

#[test]
fn a_folder_with_no_triton_kernel_is_refused() {
    let rig = Rig::new();
    rig.capture("", "loop");
    rig.run("backends out").exits(2).says("none of its kernels came with an entry of Triton's cache");
    rig.run("backends nowhere").exits(2).says("it has no capture.json");
}
