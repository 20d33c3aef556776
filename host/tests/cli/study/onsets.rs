//! The study's figures and words on onsets follow its rows.

use super::copy_run;
use crate::common::Sandbox;
use crate::report::{assert_holds, set_in_manifest, set_rows, small_run, timing};
use serde_json::{Value, json};

#[test]
fn the_first_figure_has_every_architecture_and_says_which_were_not_run() {
    let sandbox = Sandbox::new();
    copy_run(&sandbox, "onset", "onset", |_| ());
    sandbox.run("study .").exits(0);
    let study = sandbox.read("README.md");
    assert_eq!(study.find("](figures/"), study.find("](figures/onsets.svg)"));
    assert_holds(
        &sandbox.read("figures/onsets.svg"),
        &[
            "sm_90 (Hopper): compiled and run",
            "sm_100 (Blackwell): compiled, not run",
            "sm_120 (Blackwell): compiled, not run",
        ],
    );
}

/// A row of `unroll` with no register cap, moved to this architecture and size, and timed if it is given a rate.
fn plain_at(row: &Value, arch: &str, size: u32, gflops: Option<f64>) -> Value {
    let mut row = row.clone();
    row["params"]["max_regs"] = Value::Null;
    row["params"]["size"] = json!(size);
    row["live_values"] = json!(size);
    row["arch"] = json!(arch);
    if gflops.is_some() {
        row["timing"] = timing(1000.0, gflops);
    }
    row
}

/// The study's page, once the run has these rows.
fn study_with<const N: usize>(sandbox: &Sandbox, rows: [Value; N]) -> String {
    set_rows(sandbox, rows);
    sandbox.run("study .").exits(0);
    sandbox.read("README.md")
}

#[test]
fn the_title_of_the_readmes_figure_follows_its_rows() {
    let (sandbox, [clean, spilling]) = small_run();
    set_in_manifest(&sandbox, "name", json!("unroll"));
    let rows = [
        plain_at(&clean, "sm_90", 100, Some(900.0)),
        plain_at(&spilling, "sm_90", 110, Some(800.0)),
        plain_at(&spilling, "sm_90", 200, Some(300.0)),
        plain_at(&clean, "sm_120", 110, None),
        plain_at(&spilling, "sm_120", 120, None),
    ];
    let study = study_with(&sandbox, rows);
    assert_holds(
        &sandbox.read("figures/past-onset.svg"),
        &[
            "This kernel starts to spill at 110 to 120 live values on Hopper and Blackwell.",
            "At 200 values, each operation takes 3.0× as long on Hopper.",
            "sm_120 (Blackwell): compiled, not run",
        ],
    );
    let line = format!("| 200 | 3.00× | {} | - |", spilling["spill_store_bytes"]);
    assert_holds(&study, &[&line]);
}

#[test]
fn onsets_of_two_architectures_agree_or_differ_only_as_far_as_their_brackets_show() {
    let (sandbox, [clean, spilling]) = small_run();
    let cases = [
        ([101, 102], "agree within 5% in 1 of 1 comparison, and differ by more in 0.\n"),
        ([150, 151], "differ by more in 1. The widest gap is in unroll from ptx: 50 live values."),
        ([64, 128], "differ by more in 0. In 1, the brackets are too wide to tell."),
    ];
    for ([last_clean, onset], verdict) in cases {
        let rows = [
            plain_at(&clean, "sm_90", 100, None),
            plain_at(&spilling, "sm_90", 101, None),
            plain_at(&clean, "sm_100", last_clean, None),
            plain_at(&spilling, "sm_100", onset, None),
        ];
        assert_holds(&study_with(&sandbox, rows), &["Across architectures, onsets", verdict]);
    }
}

#[test]
fn a_rewrite_is_credited_with_the_onsets_that_it_moves_and_charged_with_its_losses() {
    let (sandbox, [clean, spilling]) = small_run();
    set_in_manifest(&sandbox, "name", json!("rewrite"));
    let point = |row: &Value, arch: &str, size: u32, rewrite: bool, us: Option<f64>| {
        let mut row = plain_at(row, arch, size, None);
        row["params"]["rewrite"] = json!(rewrite);
        row["digest"] = json!(format!("{arch} {size} {rewrite}"));
        if let Some(us) = us {
            row["timing"] = timing(us, None);
            row["timing"]["waves"] = json!(8);
        }
        row
    };
    let rows = [
        point(&clean, "sm_90", 100, false, Some(100.0)),
        point(&spilling, "sm_90", 101, false, Some(400.0)),
        point(&spilling, "sm_90", 102, false, Some(400.0)),
        point(&clean, "sm_90", 100, true, Some(100.0)),
        point(&clean, "sm_90", 101, true, Some(200.0)),
        point(&spilling, "sm_90", 102, true, Some(800.0)),
        point(&clean, "sm_100", 100, false, None),
        point(&spilling, "sm_100", 101, false, None),
        point(&clean, "sm_100", 100, true, None),
        point(&spilling, "sm_100", 101, true, None),
    ];
    assert_holds(
        &study_with(&sandbox, rows),
        &[
            "A rewrite puts off the onset in 1 of 2 series. Of 2 timed kernels that spill, 1 got faster and 1 slower.",
            "| unroll | ptx | (100, 101] → (101, 102] | (100, 101] | 0.50× to 2.00× |",
        ],
    );
}
