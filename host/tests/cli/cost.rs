//! The cost model: its microkernels, its prices, and the commands that use them.

use crate::common::{Ran, Sandbox};
use crate::{SMALL, fixture, nvidia};
use serde_json::{Value, json};

const SHIPPED: &str = include_str!("../../../crates/core/src/prices/built_in.json");

fn shipped() -> Value {
    serde_json::from_str(SHIPPED).unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn the_shipped_prices_are_those_of_the_stored_run() {
    assert_eq!(SHIPPED, std::fs::read_to_string(fixture("../../../results/cost/prices.json")).unwrap());
}

#[test]
fn ptxas_keeps_every_move_of_the_microkernels_at_its_width_and_at_the_occupancy_asked_for() {
    let sandbox = Sandbox::new();
    let sweep = "motif = 'spill_cost'\nfrontends = 'ptx'\narchs = [90, 120]\n[axes]\nsize = 16\nwords_moved = 64\n\
        elements = 1024\nmin_blocks = 4\nwidth = [4, 8, 16]\nspace = ['local', 'shared']\n\
        pattern = ['both', 'loads', 'stores', 'once']";
    sandbox.sweep("run", sweep, "--no-gpu").exits(0);
    let rows = sandbox.rows("run");
    assert_eq!(rows.len(), 48);
    for row in rows {
        // Four passes over 16 words. Some kernels fill the frame first, and some read it or its end last.
        let [stored, loaded] = match row["params"]["pattern"].as_str().unwrap() {
            "both" => [64 + 16, 64 + 16],
            "loads" => [16, 64],
            "stores" => [64, 8],
            _ => [16, 16],
        };
        let warps = 1024 / 32;
        let moves = |words: u64| json!({"words": warps * words, "instructions": warps * words * 4 / row["params"]["width"].as_u64().unwrap()});
        let expected = match row["params"]["space"].as_str().unwrap() {
            "local" => [moves(stored), moves(loaded), moves(0)],
            _ => [moves(0), moves(0), moves(stored + loaded)],
        };
        let found = ["local_stores", "local_loads", "shared_spills"]
            .map(|kind| row["predicted_traffic"][kind].clone());
        assert_eq!(found, expected, "{}", row["params"]);
        // With no loop, the working registers are not all needed, which can leave room for one more block.
        let most_blocks = if row["params"]["pattern"] == "once" { 5.0 } else { 4.0 };
        assert!((4.0..=most_blocks).contains(&number(&row["blocks_per_sm"])), "{}", row["params"]);
        assert!(row["predicted_slowdown"].is_null() && row["unknown"]["predicted_slowdown"].is_string());
    }
}

#[test]
fn a_slowdown_is_predicted_with_no_gpu_and_says_whose_prices_it_has() {
    let sandbox = Sandbox::new();
    let on_hopper = sandbox.sweep("run", SMALL, "--no-gpu").exits(0);
    assert!(!on_hopper.stderr.contains("priced as"));
    let [clean, spilling] = &sandbox.rows("run")[..] else { panic!("two rows") };
    assert!((1.0..1.5).contains(&number(&clean["predicted_slowdown"])), "{clean}");
    assert!(number(&spilling["predicted_slowdown"]) > 10.0, "{spilling}");
    assert_eq!(spilling["priced_as"], shipped()["measured_on"]["gpu"]);
    sandbox.sweep("other", SMALL, "--no-gpu --arch sm_120").exits(0).says("priced as on the NVIDIA H100");

    let mut own = shipped();
    own["measured_on"]["gpu"] = json!("Mine");
    for price in ["l2_stored_word", "l2_loaded_word"] {
        own["constants"][price] = json!(2.0 * number(&own["constants"][price]));
    }
    sandbox.write("cost/prices.json", own.to_string());
    sandbox.sweep("run", SMALL, "--no-gpu --prices cost").exits(0);
    let again = &sandbox.rows("run")[1];
    assert_eq!(again["priced_as"], "Mine");
    let rise = number(&again["predicted_slowdown"]) / number(&spilling["predicted_slowdown"]);
    assert!((rise - 2.0).abs() < 0.001, "{rise}");

    own["clean_rates"] = json!({});
    sandbox.write("cost/prices.json", own.to_string());
    sandbox.sweep("run", SMALL, "--no-gpu --prices cost").exits(0);
    assert_eq!(
        sandbox.rows("run")[1]["unknown"]["predicted_slowdown"],
        "the prices hold no clean rate for unroll"
    );
}

#[test]
fn prices_that_cannot_be_used_are_refused_with_the_reason() {
    let sandbox = Sandbox::new();
    for (field, value, reason) in [
        ("/schema", json!(2), "its schema is 2"),
        ("/constants/dram_word", json!(0), "must lie between"),
        ("/constants/dram_word", json!("11"), "it holds no prices"),
        ("/constants/l1_misses_from", json!(99), "misses must begin at a smaller footprint"),
    ] {
        let mut prices = shipped();
        *prices.pointer_mut(field).unwrap() = value;
        sandbox.write("p.json", prices.to_string());
        sandbox
            .sweep("run", SMALL, "--no-gpu --prices p.json")
            .exits(2)
            .says("p.json")
            .says(reason)
            .says("fix: ");
    }
    sandbox.sweep("run", SMALL, "--no-gpu --prices nowhere.json").exits(2).says("nowhere.json");
    assert!(!sandbox.path("run").exists());
}

/// Writes `name.ptx`, with a kernel for each `(symbol, chains, cap)`: a loop over FMA chains under a cap on registers.
fn write_kernels(sandbox: &Sandbox, name: &str, kernels: &[(&str, u32, u32)]) {
    let mut module = String::new();
    for (symbol, chains, cap) in kernels {
        let run = format!("{name}-{symbol}");
        let sweep = format!(
            "motif = 'unroll'\nfrontends = 'ptx'\narchs = 90\naxes = {{ size = {chains}, max_regs = {cap} }}"
        );
        sandbox.sweep(&run, &sweep, "--no-gpu").exits(0);
        let ptx = sandbox.artifact(&run, &sandbox.rows(&run)[0], "ptx");
        let start = if module.is_empty() { 0 } else { ptx.find(".visible").unwrap() };
        module += &ptx[start..].replace("entry unroll", &format!("entry {symbol}"));
    }
    sandbox.write(&format!("{name}.ptx"), module);
}

#[test]
fn diff_lists_the_dearest_regression_first() {
    let sandbox = Sandbox::new();
    write_kernels(&sandbox, "old", &[("k1", 16, 32), ("k2", 16, 32), ("k3", 16, 32)]);
    write_kernels(&sandbox, "new", &[("k1", 32, 32), ("k2", 96, 32), ("k3", 48, 32)]);
    let diff = sandbox.run("diff old.ptx new.ptx --json").exits(1).json();
    let changes = diff["kernels"].as_array().unwrap();
    assert_eq!(Vec::from_iter(changes.iter().map(|change| &change["name"])), ["k2", "k3", "k1"]);
    assert!(changes.iter().all(|it| it["old_spill_cycles"] == 0.0 && number(&it["new_spill_cycles"]) > 0.0));
    assert_eq!(diff["notes"], json!([]));
    sandbox.run("diff old.ptx new.ptx --arch sm_120").exits(1).says("priced as on the NVIDIA H100");

    // A log shows no loops, so it has the price of its bytes alone.
    let log =
        Ran::of(&mut sandbox.program(nvidia(&sandbox, "ptxas"), "-v -arch=sm_90 new.ptx")).exits(0).stderr;
    sandbox.write("new.log", log);
    let of_the_log = &sandbox.run("diff old.ptx new.log --json").exits(1).json()["kernels"][0];
    assert!(
        (1.0..number(&changes[0]["new_spill_cycles"])).contains(&number(&of_the_log["new_spill_cycles"]))
    );
}

#[test]
fn advise_follows_the_prices() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ptx", std::fs::read(fixture("answers/advice_shows_no_difference.ptx")).unwrap());
    let advised = &sandbox.run("advise k.ptx --try-ptxas none --json").exits(0).json()["kernels"][0];
    assert!(advised["advice"][0]["change"].as_str().unwrap().contains("enable_smem_spilling"));
    assert!(number(&advised["advice"][0]["spill_cycles"]) < number(&advised["spill_cycles"]));
    assert_eq!(advised["priced_as"], shipped()["measured_on"]["gpu"]);

    // On this card, everything that passes through L1 or shared memory costs the same.
    let mut prices = shipped();
    prices["constants"]["l1_word"] = json!(1000);
    sandbox.write("p.json", prices.to_string());
    let advice = sandbox.run("advise k.ptx --try-ptxas none --prices p.json").exits(0).stdout;
    assert!(!advice.contains("1. start its body with `.pragma"), "{advice}");
}
