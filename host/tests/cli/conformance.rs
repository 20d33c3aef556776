//! The lowering of TTIR builds every kernel of its conformance suite.

#[path = "../common/conformance.rs"]
mod suite;

use crate::common::{Ran, Sandbox};
use serde_json::Value;
use tilespill_cubin::Cubin;

/// Whether the row's reference takes the arguments that its workload gives it.
fn fits_its_reference(sandbox: &Sandbox, run: &str, row: &Value) -> bool {
    let workload: Value = serde_json::from_str(&sandbox.artifact(run, row, "workload")).unwrap();
    let output = workload["buffers"].as_array().unwrap().iter().find(|buffer| buffer["expect"].is_object());
    let trusted = &output.unwrap()["expect"]["reference"]["cubin"];
    let bytes = std::fs::read(sandbox.path(run).join(trusted["file"].as_str().unwrap())).unwrap();
    let cubin = Cubin::parse(&bytes).unwrap();
    let taken = cubin.kernels[0].parameter_bytes.iter().map(|&bytes| u64::from(bytes));
    let given = trusted["arguments"].as_array().unwrap().iter().map(|one| one["size"].as_u64().unwrap());
    taken.eq(given)
}

fn loads_through_tma(sandbox: &Sandbox, row: &Value) -> bool {
    let bytes = std::fs::read(sandbox.path("cases").join(row["cubin"].as_str().unwrap())).unwrap();
    let cubin = Cubin::parse(&bytes).unwrap();
    cubin.kernels[0].body.instructions().any(|(_, instruction)| instruction.loads_through_tma())
}

#[test]
fn every_case_is_built_both_ways_and_is_ready_to_be_checked() {
    let sandbox = Sandbox::new();
    suite::prepare(&sandbox, "");
    let sweeps =
        [("cases", suite::LEAST_CASES), ("controls", suite::CONTROLS), ("differences", suite::DIFFERENCES)];
    for (sweep, least) in sweeps {
        sandbox.run(&format!("sweep suite/{sweep}.toml --no-gpu --out {sweep}")).exits(0);
        let rows = sandbox.rows(sweep);
        assert!(rows.len() >= least);
        for row in &rows {
            assert!(row["status"] == "ok" && row["origin"] == "tileir", "{row}");
            // A row whose kernel does not take its workload's arguments has none.
            assert!(row["workload"].is_string() && fits_its_reference(&sandbox, sweep, row), "{row}");
        }
    }
    // tileiras chooses when to use TMA. If it stopped, these cases would no longer test that path.
    let mut meant_for_tma = sandbox.rows("cases");
    meant_for_tma.retain(|row| row["params"]["case"].as_str().unwrap().starts_with("tma_load"));
    assert!(meant_for_tma.len() >= 5);
    for row in &meant_for_tma {
        assert!(loads_through_tma(&sandbox, row), "{row}");
    }
}

#[test]
fn what_has_no_faithful_form_is_refused_by_operation_and_source_line() {
    let sandbox = Sandbox::new();
    suite::prepare(&sandbox, "--only refused_*");
    let refusals: Vec<Value> = serde_json::from_str(&sandbox.read("suite/refusals.json")).unwrap();
    assert!(refusals.len() >= 4);
    for refusal in &refusals {
        let [ttir, operation, place] =
            ["ttir", "operation", "place"].map(|key| refusal[key].as_str().unwrap());
        let ran = sandbox.run(&format!("lower suite/{ttir} --arch sm_90 --out k.cubin"));
        ran.exits(2).says("cannot be lowered").says(operation).says(place);
        assert!(!sandbox.path("k.cubin").exists());
    }
}

/// The text of TTIR drifts between releases. These cases, as 3.6 writes them, show each difference.
#[test]
fn the_ttir_of_triton_3_6_is_built_too() {
    let sandbox = Sandbox::new();
    let files: Vec<_> = std::fs::read_dir(suite::folder().join("triton-3.6")).unwrap().collect();
    assert!(files.len() >= 5);
    for file in files {
        let mut lower = sandbox.command("lower --arch sm_90 --out k.cubin");
        Ran::of(lower.arg(file.unwrap().path())).exits(0);
    }
}
