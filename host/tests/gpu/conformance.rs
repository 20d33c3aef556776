//! Each kernel of the lowering's conformance suite gives the same results through Tile IR as through PTX.

#[path = "../common/conformance.rs"]
mod suite;

use crate::common::Sandbox;
use crate::{arch, sanitizer};

/// Measures one of the suite's sweeps into the folder `run`, and gives the exit status.
///
/// `TILESPILL_CONFORMANCE` names a folder with a built run of each, for a GPU machine that lacks the compilers.
fn measure(sandbox: &Sandbox, sweep: &str, only: &str) -> i32 {
    let built = std::env::var("TILESPILL_CONFORMANCE").unwrap_or_else(|_| {
        suite::prepare(sandbox, &format!("--sm {} --only {only}", arch(sandbox).trim_start_matches("sm_")));
        sandbox.run(&format!("sweep suite/{sweep}.toml --no-gpu --out built/{sweep}")).exits(0);
        "built".into()
    });
    sandbox.run(&format!("measure {built}/{sweep} --out run")).status
}

#[test]
#[ignore = "needs a GPU from Hopper on, and compute-sanitizer"]
fn every_case_agrees_with_its_ptx_build_and_passes_the_sanitizer() {
    let sandbox = Sandbox::new();
    let status = measure(&sandbox, "cases", "*");
    let mut failures = Vec::new();
    for row in sandbox.rows("run") {
        if row["status"] != "ok" || !row["timing"]["max_error"].is_number() {
            failures
                .push(format!("{}: {} {}", row["params"]["case"], row["message"], row["unknown"]["timing"]));
        }
    }
    assert!(failures.is_empty() && status == 0, "{}", failures.join("\n"));
    assert!(sanitizer::finds_nothing_in(&sandbox, "run") >= suite::LEAST_CASES);
}

fn assert_all_wrong(sweep: &str, only: &str, count: usize) {
    let sandbox = Sandbox::new();
    assert_eq!(measure(&sandbox, sweep, only), 1);
    let rows = sandbox.rows("run");
    assert_eq!(rows.len(), count);
    for row in rows {
        assert_eq!(row["status"], "wrong_result", "{row}");
        assert!(row["message"].as_str().unwrap().starts_with("output "), "{row}");
    }
}

#[test]
#[ignore = "needs a GPU from Hopper on"]
fn every_kernel_that_is_wrong_on_purpose_is_caught() {
    assert_all_wrong("controls", "wrong_*", suite::CONTROLS);
}

#[test]
#[ignore = "needs a GPU from Hopper on"]
fn the_known_differences_are_still_there() {
    assert_all_wrong("differences", "*_differs_*", suite::DIFFERENCES);
}
