//! `tilespill prune`. python/tests has the hook, with Triton's own autotuner.

use crate::common::Sandbox;
use serde_json::{Value, json};

/// Builds `unroll` with these sizes, and gives the path of each cubin.
fn cubins(sandbox: &Sandbox, arch: &str, sizes: &[u32]) -> Vec<String> {
    let sweep = format!("motif = 'unroll'\nfrontends = ['ptx']\narchs = ['{arch}']\naxes.size = {sizes:?}");
    sandbox.sweep(arch, &sweep, "--no-gpu").exits(0);
    let rows = sandbox.rows(arch);
    let row_of = |size: &u32| rows.iter().find(|row| row["params"]["size"] == *size).unwrap();
    sizes.iter().map(|size| format!("{arch}/{}", row_of(size)["cubin"].as_str().unwrap())).collect()
}

#[test]
fn the_slowdown_rises_with_the_spills_and_only_a_large_one_drops_a_config() {
    let sandbox = Sandbox::new();
    let paths = cubins(&sandbox, "sm_90", &[128, 252, 320, 512]).join(" ");
    let listing = sandbox.run(&format!("prune --json {paths}")).exits(0).json();
    let configs = listing["configs"].as_array().unwrap();
    let slowdowns: Vec<f64> =
        configs.iter().map(|config| config["spill_slowdown"].as_f64().unwrap()).collect();
    assert!(slowdowns[0] == 1.0 && slowdowns[1] > 1.0 && slowdowns[2] > slowdowns[1], "{slowdowns:?}");
    let kept: Vec<bool> = configs.iter().map(|config| config["dropped"] == Value::Null).collect();
    // The trips are an argument. At 32 of them the third is over twice as slow, but not at one.
    let [least, most] = [0, 1].map(|end| configs[2]["spill_slowdown_range"][end].as_f64().unwrap());
    assert!(least < 2.0 && 2.0 < slowdowns[2] && slowdowns[2] <= most, "{least} to {most}");
    assert_eq!(kept, [true, true, true, false]);
    sandbox.run(&format!("prune {paths}")).exits(0).says("Worth timing: 3 of 4 configs.");
}

#[test]
fn it_takes_only_cubins_of_one_architecture_and_says_whose_prices_it_uses() {
    let sandbox = Sandbox::new();
    let [hopper, blackwell] = ["sm_90", "sm_120"].map(|arch| cubins(&sandbox, arch, &[8]).remove(0));
    sandbox.run(&format!("prune {blackwell}")).exits(0).says("priced as on the NVIDIA H100");
    sandbox.run(&format!("prune {hopper} {blackwell}")).exits(2).says(&blackwell).says("one architecture");
    sandbox.run("prune sm_90.toml").exits(2).says("sm_90.toml").says("not a cubin");
    sandbox.run("prune sm_90").exits(2).says("it is a folder").says("*/KERNEL.cubin");
    sandbox.write("cut.cubin", &std::fs::read(sandbox.path(&hopper)).unwrap()[..200]);
    sandbox.run("prune cut.cubin").exits(2).says("cut.cubin").says("fix: ");
}

/// These row norms spill hundreds of bytes. Against their instructions alone, that would more than double their time.
#[test]
fn the_data_that_a_kernel_moves_counts_as_its_work_with_and_without_tma() {
    let sandbox = Sandbox::new();
    let sweep = "motif = 'reduction'\nfrontends = ['triton']\narchs = ['sm_90', 'sm_100']\n\
        axes = { size = 32768, access = ['pointer', 'descriptor'] }";
    sandbox.sweep("run", sweep, "--no-gpu").exits(0);
    let rows = sandbox.rows("run");
    assert_eq!(rows.len(), 4);
    for row in rows {
        let cubin = format!("run/{}", row["cubin"].as_str().unwrap());
        let metadata = json!({ "shared": row["dynamic_shared_bytes"] });
        sandbox.write(&cubin.replace(".cubin", ".json"), metadata.to_string());
        let listing = sandbox.run(&format!("prune --json {cubin}")).exits(0).json();
        let slowdown = listing["configs"][0]["spill_slowdown"].as_f64().unwrap();
        assert!((1.1..2.0).contains(&slowdown), "{slowdown} for {row}");
    }
}
