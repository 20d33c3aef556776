//! `diff` on a cache: another GPU, Triton, ptxas or back end, and an edited kernel.

use super::{OLDER, PINNED, builds, files_named, kernels, write_cache};
use crate::common::{Ran, Sandbox};
use serde_json::{Value, json};

#[test]
fn each_new_gpu_is_compared_with_the_one_that_wrote_the_cache() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", OLDER, "90 short deep hopper_only");
    sandbox.run("diff cache --new-arch sm_100,sm_120 --kernel norm").exits(0);
    let diff = sandbox.run("diff cache --new-arch sm_100,sm_120 --allow-unknown --json").exits(1).json();
    let mut regressed = Vec::new();
    for change in diff["kernels"].as_array().unwrap() {
        assert_eq!(change["old"]["arch"], "sm_90");
        if change["status"] == "regressed" {
            regressed.push(format!(
                "{} {}",
                change["name"].as_str().unwrap(),
                change["arch"].as_str().unwrap()
            ));
        }
    }
    regressed.sort();
    assert_eq!(regressed, ["hopper_only sm_100", "hopper_only sm_120", "matmul sm_120"]);

    // A failure that the baseline has too is still no pass.
    sandbox.write("baseline.json", sandbox.run("inspect cache --arch sm_120 --json").exits(0).stdout);
    sandbox.run("diff baseline.json cache --arch sm_120 --kernel matmul").exits(0).says("1 unchanged");
    sandbox
        .run("diff baseline.json cache --arch sm_120")
        .exits(1)
        .says("0 kernels regressed")
        .says("not compile");
}

#[test]
fn a_changed_config_is_compared_with_the_baseline_of_its_own_gpu() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "old", PINNED, "90 long");
    write_cache(&sandbox, "new", PINNED, "90 short");
    let gpus = "--arch sm_90,sm_100,sm_120";
    sandbox.write("baseline.json", sandbox.run(&format!("inspect old {gpus} --json")).exits(0).stdout);
    let diff = sandbox.run(&format!("diff baseline.json new {gpus} --json")).json();
    let changes = diff["kernels"].as_array().unwrap();
    let mut compared: Vec<Value> =
        changes.iter().map(|it| json!([it["old"]["arch"], it["new"]["arch"]])).collect();
    compared.sort_by_key(Value::to_string);
    assert_eq!(json!(compared), json!([["sm_100", "sm_100"], ["sm_120", "sm_120"], ["sm_90", "sm_90"]]));
}

#[test]
fn a_cache_of_two_gpus_is_compared_config_by_config() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", PINNED, "90 short capped");
    write_cache(&sandbox, "cache", PINNED, "100 short");
    let diff =
        sandbox.run("diff cache --new-arch sm_100 --max-spill-increase 400 --max-stack-increase 400 --json");
    let diff = diff.exits(0).json();
    assert!(diff["kernels"].as_array().unwrap().iter().all(|change| change["status"] != "added"), "{diff}");
}

#[test]
fn a_later_triton_builds_what_it_would_from_the_source() {
    let sandbox = Sandbox::new();
    let cases = "90 centred copy_tile";
    write_cache(&sandbox, "old", OLDER, cases);
    write_cache(&sandbox, "new", PINNED, cases);
    assert_eq!(builds(&sandbox, "old --triton 3.9.0"), builds(&sandbox, "new"));
    assert_ne!(builds(&sandbox, "old"), builds(&sandbox, "new"));
    sandbox.run("diff old --triton 3.9.0 --max-register-increase 0").exits(1).says("by Triton 3.9.0");
    // The older release does not read the later one's TTIR.
    sandbox.run("diff new --triton 3.6.0 --allow-unknown").exits(2).says("Triton 3.6.0 cannot read its TTIR");
}

#[test]
fn another_ptxas_assembles_the_cached_ptx_with_tritons_flags() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", OLDER, "90 capped");
    let ptxas = crate::nvidia(&sandbox, "ptxas");
    let ptx = &files_named(&sandbox, "cache", "norm.ptx")[0];
    let by_hand = format!("-lineinfo -O1 -arch=sm_90a {} -o by_hand.cubin", ptx.display());
    Ran::of(&mut sandbox.program(&ptxas, &by_hand)).exits(0);

    let rebuilt = &kernels(&sandbox, "cache --assembler ptxas")[0];
    assert_eq!(rebuilt["digest"], kernels(&sandbox, "by_hand.cubin")[0]["digest"]);
    assert_ne!(rebuilt["digest"], kernels(&sandbox, "cache")[0]["digest"]);
    assert_eq!(rebuilt["rebuilt"]["by"], "Triton 3.6.0 and ptxas 13.5.79");
    sandbox.run("diff cache --assembler ptxas@13.0.88 --markdown").says("by Triton 3.6.0 and ptxas 13.0.88");
    sandbox
        .run(&format!("diff cache cache --ptxas {}", ptxas.display()))
        .exits(0)
        .says("add `--assembler ptxas`");
}

#[test]
fn tile_ir_is_built_with_the_entrys_options_and_named_as_our_lowering() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", OLDER, "90 short_two_stages hopper_only");
    let ttir = &files_named(&sandbox, "cache", "norm.ttir")[0];
    sandbox
        .run(&format!("lower {} --arch sm_100 --num-stages 2 --out lowered.cubin", ttir.display()))
        .exits(0);
    let rebuilt = &kernels(&sandbox, "cache --tile-ir --arch sm_100 --kernel norm")[0];
    assert_eq!(rebuilt["digest"], kernels(&sandbox, "lowered.cubin")[0]["digest"]);
    assert_eq!(json!([rebuilt["origin"], rebuilt["launches"]]), json!(["tileir", true]));
    assert_eq!(rebuilt["rebuilt"]["by"], "TileSpill's lowering into NVIDIA's tileiras 13.5.79");

    // Inline PTX has no form in Tile IR, which is no fault of the kernel.
    let diff = sandbox.run("diff cache --tile-ir --json").exits(1).json();
    let refused = diff["kernels"].as_array().unwrap().iter().find(|change| change["name"] == "hopper_only");
    assert_eq!(refused.unwrap()["status"], "unknown");
}

#[test]
fn configs_are_paired_with_their_own() {
    let sandbox = Sandbox::new();
    // `centred` is `short` after an edit. Both configs of `short` give one cubin.
    write_cache(&sandbox, "old", PINNED, "90 short short_two_stages");
    write_cache(&sandbox, "new", PINNED, "90 centred capped");
    let diff = sandbox.run("diff old new --json").exits(1).json();
    let changes = diff["kernels"].as_array().unwrap();
    let edited = changes.iter().find(|change| change["new"]["config"]["tiles"] == json!(["1024"])).unwrap();
    assert_eq!(edited["old"]["config"], edited["new"]["config"]);
    let other = changes.iter().find(|change| change["new"]["config"]["maxnreg"] == 40).unwrap();
    assert_eq!(other["old"]["config"]["num_stages"], 2);
}

#[test]
fn a_baseline_without_configs_has_one_kernel_for_all_that_gave_its_cubin() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", PINNED, "90 capped capped_two_stages");
    let mut listing = sandbox.run("inspect cache --json").exits(0).json();
    assert_eq!(listing["totals"]["may_spill"], 2);
    let mut kernel = listing["kernels"][0].take();
    kernel["config"] = Value::Null;
    kernel["ttir_digest"] = Value::Null;
    sandbox.write("baseline.json", json!({"schema": 1, "kernels": [kernel]}).to_string());
    sandbox.run("diff baseline.json cache").exits(0).says("2 unchanged");
}
