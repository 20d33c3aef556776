//! Entries that lack a part, or cannot be built here. None of them may pass for sound.

use super::{PINNED, builds, files_named, kernels, write_cache};
use crate::common::Sandbox;
use serde_json::{Value, json};
use std::path::PathBuf;

/// A cache of two kernels, and the metadata of the one to damage.
fn with_cache() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", PINNED, "90 short copy_tile");
    let metadata = files_named(&sandbox, "cache", "norm.json").remove(0);
    (sandbox, metadata)
}

#[track_caller]
fn assert_unknown_on_blackwell(sandbox: &Sandbox, reason: &str) {
    let listed = kernels(sandbox, "cache --arch sm_100");
    let norm = listed.iter().find(|kernel| kernel["name"] == "norm").unwrap();
    let figures = [&norm["spill_store_bytes"], &norm["launches"], &norm["against_cached"]["worse"]];
    assert_eq!(figures, [&Value::Null; 3], "{norm}");
    assert!(norm["unknown"]["spill_store_bytes"].as_str().unwrap().contains(reason), "{norm}");
    sandbox.run("diff cache --new-arch sm_100").exits(1).says("0 kernels regressed").says(reason);
    sandbox.run("diff cache --new-arch sm_100 --allow-unknown").exits(0);
}

#[test]
fn metadata_that_is_not_enough_to_build_from_gives_unknown() {
    let (sandbox, path) = with_cache();
    let original: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let edits = [
        ("triton_version", Value::Null, "name one with --triton"),
        ("triton_version", json!("nightly"), "not a release's number"),
        ("ir_override", json!("tuned.ttgir"), "compiled with tuned.ttgir"),
        ("ptx_options", json!("--options-file flags/mine"), "compiled with flags/mine"),
    ];
    for (key, value, reason) in edits {
        let mut edited = original.clone();
        edited[key] = value;
        std::fs::write(&path, edited.to_string()).unwrap();
        assert_unknown_on_blackwell(&sandbox, reason);
    }
    std::fs::write(&path, &original.to_string()[..100]).unwrap();
    sandbox.run("diff cache --new-arch sm_100").exits(1).says("metadata beside it is damaged (EOF");
}

#[test]
fn ttir_that_is_cut_off_or_missing_gives_unknown() {
    let (sandbox, metadata) = with_cache();
    let path = metadata.with_extension("ttir");
    let ttir = std::fs::read(&path).unwrap();
    std::fs::write(&path, &ttir[..ttir.len() / 2]).unwrap();
    assert_unknown_on_blackwell(&sandbox, "Triton 3.9.0 cannot read its TTIR");
    std::fs::remove_file(&path).unwrap();
    assert_unknown_on_blackwell(&sandbox, "holds no .ttir file");
}

#[test]
fn an_entry_that_has_lost_its_code_is_built_from_its_ttir() {
    let (sandbox, metadata) = with_cache();
    let whole = builds(&sandbox, "cache");
    for extension in ["cubin", "ptx"] {
        std::fs::remove_file(metadata.with_extension(extension)).unwrap();
    }
    assert_eq!(builds(&sandbox, "cache"), whole);
}
