//! Sweeps of the user's own source.

mod cuda;
mod cutile;
mod file;
mod rust;
mod study;
mod triton;

use crate::common::{Ran, Sandbox};
use serde_json::Value;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples");

/// Builds a sweep of `examples/` into `run`.
fn example(sandbox: &Sandbox, name: &str) -> Ran {
    Ran::of(sandbox.command("sweep --no-gpu --out run").arg(format!("{EXAMPLES}/{name}"))).exits(0)
}

/// The one row of `run` that has these fields and parameters.
#[track_caller]
fn row_with(sandbox: &Sandbox, wanted: Value) -> Value {
    let fits = |row: &Value| {
        let mut wanted = wanted.as_object().unwrap().iter();
        wanted.all(|(name, value)| row.get(name).or(row["params"].get(name)) == Some(value))
    };
    let mut rows = sandbox.rows("run");
    rows.retain(fits);
    assert_eq!(rows.len(), 1, "{wanted}");
    rows.remove(0)
}

fn spills(row: &Value) -> bool {
    row["spill_store_bytes"].as_u64().unwrap() > 0
}

fn workload_of(sandbox: &Sandbox, row: &Value) -> Value {
    serde_json::from_str(&sandbox.artifact("run", row, "workload")).unwrap()
}

/// The `file:line`s at which a row's cubin spills.
fn spill_lines(sandbox: &Sandbox, row: &Value) -> Vec<String> {
    let inspected =
        sandbox.run(&format!("inspect run/{} --json", row["cubin"].as_str().unwrap())).exits(0).json();
    inspected["kernels"][0]["spills_by_line"].as_object().unwrap().keys().cloned().collect()
}

/// The code of the one point that `run.toml` has, built again.
#[track_caller]
fn rebuilt_ptx(sandbox: &Sandbox) -> String {
    sandbox.run("sweep run.toml --out run --no-gpu").exits(0);
    sandbox.artifact("run", &row_with(sandbox, serde_json::json!({})), "ptx")
}

/// A sweep that must stop with these words, before it has made its folder.
#[track_caller]
fn assert_refused(sandbox: &Sandbox, sweep: &str, words: &[&str]) {
    let mut ran = sandbox.sweep("refused", sweep, "--no-gpu").exits(2).says("refused.toml:").says("fix: ");
    for word in words {
        ran = ran.says(word);
    }
    assert!(!sandbox.path("refused").exists());
}
