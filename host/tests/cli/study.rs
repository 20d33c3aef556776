//! The study's words follow its rows: the stored ones, and the same with their times altered.

mod onsets;
mod records;

use crate::common::Sandbox;
use crate::fixture;
use crate::report::assert_holds;
use serde_json::{Value, json};
use std::fs;
use std::path::PathBuf;

const CURE_FOR_A_COLLAPSE: &str = "add .minnctapersm 1";

fn results() -> PathBuf {
    fixture("../../../results")
}

/// Copies a stored run to `to`, with `alter` applied to each timed row.
fn copy_run(sandbox: &Sandbox, name: &str, to: &str, alter: impl Fn(&mut Value)) {
    let stored = results().join(name);
    sandbox.write(&format!("{to}/run.json"), fs::read(stored.join("run.json")).unwrap());
    let mut lines = String::new();
    for line in fs::read_to_string(stored.join("points.jsonl")).unwrap().lines() {
        let mut row: Value = serde_json::from_str(line).unwrap();
        if row["timing"].is_object() {
            alter(&mut row);
        }
        lines += &format!("{row}\n");
    }
    sandbox.write(&format!("{to}/points.jsonl"), lines);
}

fn study_of(run: &str, alter: impl Fn(&mut Value)) -> String {
    let sandbox = Sandbox::new();
    copy_run(&sandbox, run, run, alter);
    sandbox.run("study .").exits(0);
    sandbox.read("README.md")
}

/// Whatever was measured, so that a test does not depend on it.
fn set_time(row: &mut Value, us: f64) {
    for (field, value) in [("median_us", us), ("low_us", us), ("high_us", us), ("gflops", 1e6 / us)] {
        row["timing"][field] = json!(value);
    }
}

fn slow_down(row: &mut Value, factor: f64) {
    let timing = &mut row["timing"];
    for (field, factor) in
        [("median_us", factor), ("low_us", factor), ("high_us", factor), ("gflops", 1.0 / factor)]
    {
        timing[field] = json!(timing[field].as_f64().unwrap() * factor);
    }
}

#[test]
fn the_stored_study_is_what_its_rows_give() {
    let sandbox = Sandbox::new();
    let mut written = Vec::new();
    for entry in walkdir::WalkDir::new(results()).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(results()).unwrap().to_str().unwrap();
        if ["run.json", "points.jsonl", "advice.jsonl", "tuning.jsonl", "rewrites.jsonl"]
            .iter()
            .any(|name| path.ends_with(name))
        {
            sandbox.write(&format!("results/{path}"), fs::read(entry.path()).unwrap());
        } else if path.starts_with("figures/")
            || ["README.md", "operators.md", "advice.md", "tuning.md", "rewrites.md", "speed.md"]
                .contains(&path)
        {
            written.push(path.to_owned());
        }
    }
    sandbox.run("study results").exits(0);
    assert!(written.len() > 10, "{written:?}");
    for path in written {
        let stored = fs::read_to_string(results().join(&path)).unwrap();
        assert!(
            sandbox.read(&format!("results/{path}")) == stored,
            "run `tilespill study results` for {path}"
        );
    }
    for page in ["results/operators.md", "results/README.md"] {
        sandbox.write(page, "mine");
        sandbox.run("study results").exits(2).says("not a study");
        assert_eq!(sandbox.read(page), "mine");
    }
}

#[test]
fn the_results_stay_small_enough_for_an_install_from_git() {
    let files = walkdir::WalkDir::new(results()).into_iter().map(|entry| entry.unwrap().metadata().unwrap());
    let bytes: u64 = files.filter(fs::Metadata::is_file).map(|file| file.len()).sum();
    assert!(bytes < 15_000_000, "{bytes}");
}

#[test]
fn a_change_that_loses_is_not_recommended() {
    assert_holds(&study_of("limits", |_| ()), &[CURE_FOR_A_COLLAPSE]);
    let study = study_of("limits", |row| {
        if row["params"]["min_blocks"] == 1 {
            slow_down(row, 10.0);
        }
    });
    assert!(!study.contains(CURE_FOR_A_COLLAPSE), "{study}");
    assert_holds(&study, &["No finding on a minimum of one block, after a collapse: a gain was expected"]);
}

#[test]
fn a_large_gain_is_not_called_worth_little() {
    assert_holds(&study_of("limits", |_| ()), &["removing them is worth little"]);
    let study = study_of("limits", |row| {
        if row["spill_store_bytes"] != 0 {
            slow_down(row, 5.0);
        }
    });
    assert!(!study.contains("worth little"), "{study}");
}

#[test]
fn grids_of_few_waves_support_nothing() {
    let study = study_of("limits", |row| row["timing"]["waves"] = json!(2.9));
    assert_holds(
        &study,
        &[
            "0 had enough timed kernels for a test, and the rows support 0.",
            "after a collapse: 0 kernels timed",
        ],
    );
}

#[test]
fn one_machine_code_counts_once() {
    let study = study_of("limits", |row| row["digest"] = json!(format!("{}", row["params"]["min_blocks"])));
    assert_holds(&study, &["after a collapse: 1 kernel timed, and a finding needs 10"]);
}

#[test]
fn one_kernel_through_three_assemblers_counts_once() {
    let through_all = study_of("unroll", |row| row["digest"] = row["id"].clone());
    let through_one = study_of("unroll", |row| {
        row["digest"] = row["id"].clone();
        if row["assembler"] != "ptxas" {
            row["timing"] = Value::Null;
        }
    });
    let kernels = |study: &str| {
        let line = study.lines().find(|line| line.contains("give each thread fewer values")).unwrap();
        line.split(" | ").nth(2).unwrap().parse::<u32>().unwrap()
    };
    assert_eq!(kernels(&through_all), kernels(&through_one));
}

#[test]
fn the_verdict_on_the_back_ends_turns_with_their_times() {
    for (factor, verdict) in [
        (0.1, "Through pointers, Tile IR is typically faster"),
        (10.0, "Through pointers, Tile IR is typically slower"),
    ] {
        let study = study_of("backend", |row| {
            if row["frontend"] == "ttir-tileir" {
                slow_down(row, factor);
            }
        });
        assert_holds(&study, &[verdict]);
    }
}

#[test]
fn a_median_that_hides_a_wide_spread_comes_with_its_range() {
    let study = study_of("backend", |row| {
        set_time(row, 1000.0);
        match (row["frontend"].as_str(), row["motif"].as_str()) {
            (Some("ttir-tileir"), Some("tile")) => slow_down(row, 8.0),
            (Some("ttir-tileir"), Some("unroll")) => slow_down(row, 0.25),
            _ => {}
        }
    });
    assert_holds(
        &study,
        &[
            "Through pointers, Tile IR is typically about as fast.",
            "kernels are 0.12× to 4.00×, with a median of 1.00×",
        ],
    );
}

#[test]
fn each_rule_of_the_lowering_is_held_against_the_build_with_all_rules() {
    let study = study_of("lowering", |row| {
        set_time(row, 100.0);
        row["spill_store_bytes"] = json!(0);
        if row["params"]["leave_out"] == "latency" && row["motif"] == "matmul" {
            slow_down(row, 3.0);
            row["spill_store_bytes"] = json!(8);
        }
    });
    assert_holds(
        &study,
        &[
            "- Without *fusion*, none of",
            "kernels (3.00× as long). Spills grow in 2.",
            "| all rules | no divisibility | no fusion | no latency |",
            "| matmul 128 | sm_90 | 0 / 100.0 µs | same | same | 8 / 300.0 µs | same | same |",
        ],
    );
}

#[test]
fn a_motifs_speed_is_a_range_against_a_baseline_with_a_plain_name() {
    let sandbox = Sandbox::new();
    copy_run(&sandbox, "speed", "speed", |row| {
        row["timing"]["limit_fraction"] = json!(if row["params"]["head_dim"] == 64 { 0.5 } else { 0.9 });
    });
    sandbox.run("study .").exits(0);
    let study = sandbox.read("README.md");
    assert_holds(
        &study,
        &[
            "Against cuBLAS fp16, attention reaches 50% to 90%",
            "| attention | cuBLAS fp16 | 50% to 90% | - |",
        ],
    );
    assert_holds(&sandbox.read("speed.md"), &["| cuBLAS fp16 | 50.0% |"]);
    assert!(!study.contains("cublas_"), "{study}");
}

#[test]
fn a_second_card_can_disagree() {
    let agreeing_with = |factor: f64| {
        let sandbox = Sandbox::new();
        copy_run(&sandbox, "backend", "backend", |_| ());
        copy_run(&sandbox, "backend", "again/backend", |row| {
            if row["frontend"] == "ttir-tileir" {
                slow_down(row, factor);
            }
        });
        sandbox.run("study .").exits(0);
        let counts = regex::Regex::new(r"(\d+) of (\d+) headline gains").unwrap();
        let study = sandbox.read("README.md");
        counts.captures(&study).unwrap().extract::<2>().1.map(|count| count.parse::<u32>().unwrap())
    };
    let [agreeing, all] = agreeing_with(1.0);
    assert_eq!(agreeing, all);
    assert_eq!(agreeing_with(0.1), [all - 1, all]);
}

#[test]
fn the_unseen_kernels_are_scored_apart_and_only_if_no_other_sweep_has_them() {
    let study_with = |unseen: &str, factor: f64| {
        let sandbox = Sandbox::new();
        copy_run(&sandbox, "unroll", "unroll", |_| {});
        copy_run(&sandbox, unseen, "unseen", |row| slow_down(row, factor));
        let mut manifest: Value = serde_json::from_str(&sandbox.read("unseen/run.json")).unwrap();
        manifest["name"] = json!("unseen");
        sandbox.write("unseen/run.json", manifest.to_string());
        sandbox.run("study .").exits(0);
        let study = sandbox.read("README.md");
        let answer = study.lines().find(|line| line.starts_with("A model that was fitted")).unwrap();
        Vec::from_iter(answer.split(" On ").map(String::from))
    };
    let [as_timed, slower] = [1.0, 2.0].map(|factor| study_with("limits", factor));
    assert_eq!(as_timed[0], slower[0]);
    assert!(
        as_timed[1].contains("no part in making it") && as_timed[1] != slower[1],
        "{as_timed:?} {slower:?}"
    );
    assert_eq!(study_with("unroll", 1.0), as_timed[..1]);
}
