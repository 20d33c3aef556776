//! The study's answers on `advise`, `tune` and rewrites follow the records beside its runs.

use super::copy_run;
use crate::{common::Sandbox, report::assert_holds};
use serde_json::{Value, json};

/// The study of one run, with these lines as a file of records beside it.
fn study_with(file: &str, lines: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    copy_run(&sandbox, "unroll", "unroll", |_| ());
    sandbox.write(file, lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    sandbox.run("study .").exits(0);
    sandbox
}

#[test]
fn a_first_choice_counts_as_faster_only_if_it_was_timed_in_turn_and_really_is() {
    let side = |us: f64, width: f64, group: &str| {
        let timing = json!({"device": "G", "group": group, "median_us": us, "low_us": us - width, "high_us": us + width});
        json!({"status": "ok", "timing": timing})
    };
    let point = |after: Value, recommended: bool| {
        let change = json!({"change": "c", "can_be_written": true, "recommended": recommended, "before": side(100.0, 1.0, "a"), "after": after});
        json!({"motif": "unroll", "frontend": "ptx", "params": {"size": 8}, "held_out": true, "spill_store_bytes": 4,
               "reproduced": true, "leave_it": false, "changes": [change]})
    };
    let sandbox = study_with(
        "advice.jsonl",
        &[
            point(side(50.0, 1.0, "a"), true),
            point(side(80.0, 30.0, "a"), true),
            point(side(200.0, 1.0, "a"), true),
            point(side(10.0, 1.0, "another"), true),
            point(json!({"status": "wrong_result", "timing": null}), true),
            point(side(10.0, 1.0, "a"), false),
        ],
    );
    assert_holds(
        &sandbox.read("README.md"),
        &["| held out | 6 | 0 | 1 | 1 | 1 | 1 | 2 | 1.25× (0.50× to 2.00×) |"],
    );
    assert_holds(&sandbox.read("advice.md"), &["| c | - | wrong_result |", "was faster on 1 points"]);
}

#[test]
fn gains_of_tuning_are_joined_geometrically_and_a_changed_result_shows() {
    let kernel = |status: &str, gain: f64, spills: u32| {
        let figures = json!({"registers": 64, "spill_store_bytes": spills});
        json!({"kind": "kernel", "program": "p", "name": "k", "gpu": "G", "launch": {"grid": [1, 1, 1], "block": [32, 1, 1]},
               "status": status, "gain": gain, "seconds": 1.0, "before": figures, "after": figures})
    };
    let ran = |checksums: [&str; 3], ms: f64| json!({"checksums": checksums, "ms": ms, "seconds": 1.0});
    let program = json!({"kind": "program", "program": "p", "expected_gain": 2.0,
        "tune": ran(["a", "b", "c"], 0.0), "alone": ran(["a", "b", "varies"], 100.0), "run": ran(["a", "other", "x"], 75.0)});
    let kernels = [
        kernel("tuned", 4.0, 8),
        kernel("kept", 1.0, 8),
        kernel("not_replayable", 1.0, 8),
        kernel("discarded", 1.0, 8),
    ];
    let sandbox = study_with("tuning.jsonl", &[&kernels[..], &[program]].concat());
    assert_holds(
        &sandbox.read("README.md"),
        &[
            "| p | 25.0% | 3 | 2 | 1 | 2 | 2.00× | - | 1.0 s |",
            "The 2 that spill gained 1.00× to 4.00×, with a mean of 2.00×.",
        ],
    );
    assert_holds(&sandbox.read("tuning.md"), &["| p | 100 ms | 75 ms | 25.0% | 50.0% | 1 of 2 | 1 |"]);

    sandbox.write("tuning.jsonl", "{}\n");
    sandbox.run("study .").exits(2).says("tuning.jsonl:1");
}

#[test]
fn the_answer_on_tuning_says_which_whole_programs_gain_little() {
    let program = |name: &str, tuned_ms: f64| {
        let ran = |ms: f64| json!({"checksums": [], "ms": ms, "seconds": 1.0});
        json!({"kind": "program", "program": name, "expected_gain": null, "tune": ran(0.0), "alone": ran(100.0), "run": ran(tuned_ms)})
    };
    let kernel = |program: &str, spills: u32| {
        let figures = json!({"registers": 64, "spill_store_bytes": spills});
        json!({"kind": "kernel", "program": program, "name": "k", "gpu": "G", "launch": {"grid": [1, 1, 1], "block": [32, 1, 1]},
               "status": "kept", "gain": 1.0, "seconds": 1.0, "before": figures, "after": figures})
    };
    let programs =
        [program("convnext", 99.4), program("llama", 100.2), program("norms", 80.0), program("worse", 110.0)];
    let kernels = [kernel("convnext", 0), kernel("convnext", 0), kernel("norms", 8), kernel("norms", 0)];
    let sandbox = study_with("tuning.jsonl", &[programs, kernels].concat());
    let lines = [
        "- norms takes 20.0% less time. It spills in 1 of its 2 kernels with PTX.",
        "- convnext gains little or nothing (0.6% less time). None of its 2 kernels with PTX spills.",
        "- llama gains little or nothing (0.2% more time). None of its kernels came with PTX.",
        "- worse takes 10.0% more time.",
    ];
    assert_holds(&sandbox.read("README.md"), &[&lines.join("\n")]);
}

#[test]
fn a_kernel_that_is_not_rewritten_counts_as_no_gain_and_is_listed_with_its_reason() {
    let kernel = |gain: f64, flags_gain: Option<f64>, change: Option<&str>| {
        let figures = json!({"registers": 64, "spill_store_bytes": 8});
        json!({"kind": "kernel", "program": "p", "name": "k", "gpu": "G", "launch": {"grid": [1, 1, 1], "block": [32, 1, 1]},
               "status": "kept", "gain": gain, "flags_gain": flags_gain, "change": change, "message": "too odd", "held_out": true,
               "seconds": 1.0, "before": figures, "after": figures})
    };
    let sandbox =
        study_with("rewrites.jsonl", &[kernel(9.0, Some(4.0), Some("rewrite")), kernel(1.0, None, None)]);
    assert_holds(
        &sandbox.read("README.md"),
        &[
            "| p | held out | 2 | 2.00× | 3.00× | 1.00× to 9.00× | 1.0 s |",
            "gains 1.00× to 9.00× on 2 spilling kernels",
        ],
    );
    assert_holds(&sandbox.read("rewrites.md"), &["| - | 1.00× | too odd |"]);
}
