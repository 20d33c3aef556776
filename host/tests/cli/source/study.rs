//! The study of rows that no built-in sweep made.

use crate::SMALL;
use crate::common::Sandbox;
use serde_json::{Value, json};

/// A clean row and a spilling one of a real run, relabelled: `(motif, front end, params, TTIR, spills)`.
fn study_of(labels: &[(&str, &str, Value, &str, bool)]) -> String {
    let sandbox = Sandbox::new();
    sandbox.sweep("run", SMALL, "--no-gpu").exits(0);
    let real = sandbox.rows("run");
    let mut lines = String::new();
    for (index, (motif, frontend, params, ttir, spills)) in labels.iter().enumerate() {
        let mut row = real[usize::from(*spills)].clone();
        row["id"] = json!(format!("{index:016x}"));
        row["motif"] = json!(motif);
        row["frontend"] = json!(frontend);
        row["params"] = params.clone();
        row["ttir_hash"] = json!(ttir);
        lines += &format!("{row}\n");
    }
    sandbox.write("run/points.jsonl", lines);
    sandbox.run("study .").exits(0);
    sandbox.read("README.md")
}

/// The text from one heading up to the next.
pub fn section<'a>(study: &'a str, heading: &str) -> &'a str {
    let (_, rest) = study.split_once(heading).unwrap();
    rest.split("\n##").next().unwrap()
}

#[test]
fn back_ends_are_compared_only_on_one_ttir_and_one_kind_of_access() {
    let descriptors = json!({"size": 64, "access": "descriptor"});
    let study = study_of(&[
        ("matmul", "triton", json!({"size": 64, "access": "pointer"}), "a", true),
        ("matmul", "ttir-tileir", json!({"size": 64, "access": "pointer"}), "a", false),
        ("matmul", "triton", descriptors.clone(), "b", false),
        ("matmul", "ttir-tileir", descriptors, "b", true),
        ("matmul", "triton", json!({"size": 128, "access": "pointer"}), "c", true),
        ("matmul", "ttir-tileir", json!({"size": 128, "access": "pointer"}), "not c", false),
    ]);
    let verdict = section(&study, "## Is one Triton source faster");
    assert!(verdict.contains("| pointers | matmul | 0 | - | - | - | 1 / 0 of 1 |"), "{verdict}");
    assert!(verdict.contains("| descriptors | matmul | 0 | - | - | - | 0 / 1 of 1 |"), "{verdict}");
    assert!(verdict.contains("left out: 1.") && !verdict.contains("your own"), "{verdict}");
}

#[test]
fn a_users_onsets_compare_in_sizes_and_only_at_equal_constants() {
    let at = |size: u32, causal: bool| json!({"size": size, "CAUSAL": causal});
    let study = study_of(&[
        ("mine", "triton", at(64, true), "a", false),
        ("mine", "triton", at(128, true), "b", true),
        ("mine", "ttir-tileir", at(128, true), "b", false),
        ("mine", "triton", at(128, false), "c", false),
    ]);
    let onsets = section(&study, "## Where do spills start?");
    assert!(onsets.contains(r"| mine CAUSAL=true | sm_90 | (64, 128] | \> 128 | 1 or more |"), "{onsets}");
    assert!(onsets.contains(r"| mine CAUSAL=false | sm_90 | \> 128 | - | - |"), "{onsets}");
}
