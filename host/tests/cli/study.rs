//! The study's words follow its rows: the stored ones, and the same with their times altered.

use crate::common::Sandbox;
use crate::fixture;
use crate::report::{assert_holds, set_in_manifest, set_rows, small_run, timing};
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
    set_rows(&sandbox, rows);
    sandbox.run("study .").exits(0);
    assert_holds(
        &sandbox.read("figures/past-onset.svg"),
        &[
            "This kernel starts to spill at 110 to 120 live values on Hopper and Blackwell.",
            "At 200 values, each operation takes 3.0× as long on Hopper.",
            "sm_120 (Blackwell): compiled, not run",
        ],
    );
    let line = format!("| 200 | 3.00× | {} | - |", spilling["spill_store_bytes"]);
    assert_holds(&sandbox.read("README.md"), &[&line]);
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
        set_rows(&sandbox, rows);
        sandbox.run("study .").exits(0);
        assert_holds(&sandbox.read("README.md"), &["Across architectures, onsets", verdict]);
    }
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
    set_rows(&sandbox, rows);
    sandbox.run("study .").exits(0);
    assert_holds(
        &sandbox.read("README.md"),
        &[
            "A rewrite puts off the onset in 1 of 2 series. Of 2 timed kernels that spill, 1 got faster and 1 slower.",
            "| unroll | ptx | (100, 101] → (101, 102] | (100, 101] | 0.50× to 2.00× |",
        ],
    );
}
