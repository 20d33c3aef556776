//! What the charts of a report show, and how.

use crate::report::{assert_holds, report, set_rows, small_run, timing};
use regex::Regex;
use serde_json::{Value, json};

const CHART: &str = "out/plots/unroll-sm_90.svg";

fn at_sizes(row: &Value, sizes: &[u32]) -> Vec<Value> {
    let at_size = |&size: &u32| {
        let mut row = row.clone();
        row["params"]["size"] = json!(size);
        row["live_values"] = json!(size);
        row
    };
    sizes.iter().map(at_size).collect()
}

/// The distances between the marks of the first curve, in pixels.
fn steps_across(chart: &str, marks: usize) -> Vec<i32> {
    let mark = Regex::new(r#"<path d="M(\d+) \d+m[^>]*><title>[^<]* size "#).unwrap();
    let places: Vec<i32> =
        mark.captures_iter(chart).take(marks).map(|found| found[1].parse().unwrap()).collect();
    places.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

#[test]
fn powers_of_two_stand_at_equal_distances_and_so_do_even_steps() {
    let (sandbox, [clean, _]) = small_run();
    for sizes in [[16, 32, 64], [16, 32, 48]] {
        set_rows(&sandbox, at_sizes(&clean, &sizes));
        report(&sandbox);
        let [first, second] = steps_across(&sandbox.read(CHART), 3)[..] else { panic!("three marks") };
        assert!(first > 50 && (first - second).abs() <= 1, "{sizes:?}: {first}, {second}");
    }
}

#[test]
fn series_come_in_the_order_of_their_numbers() {
    let (sandbox, [clean, _]) = small_run();
    let mut rows = Vec::new();
    for cap in [128, 32, 64] {
        let mut row = clean.clone();
        row["params"]["max_regs"] = json!(cap);
        rows.extend(at_sizes(&row, &[8, 16]));
    }
    set_rows(&sandbox, rows);
    report(&sandbox);
    for file in [CHART, "out/tables/onsets.csv", "out/tables/cross-check.csv"] {
        let text = sandbox.read(file);
        let places = [32, 64, 128].map(|cap| text.find(&format!("max_regs={cap}")).unwrap());
        assert!(places.is_sorted(), "{file}: {places:?}");
    }
}

#[test]
fn a_chart_with_no_spills_says_so_and_has_no_panel_for_them() {
    let (sandbox, [clean, _]) = small_run();
    assert_holds(
        &sandbox.read("run/plots/unroll-sm_90.svg"),
        &["Spill stores", "Spill instructions", "Slowdown"],
    );
    set_rows(&sandbox, at_sizes(&clean, &[8, 16]));
    report(&sandbox);
    let chart = sandbox.read(CHART);
    assert!(chart.contains("no point spills") && !chart.contains("Spill ") && !chart.contains("Slowdown"));
}

/// With no cap, the series has no variant, and so its overlay has a plain name.
fn uncapped_on(arch: &str, rows: &[Value; 2]) -> [Value; 2] {
    rows.clone().map(|mut row| {
        row["arch"] = json!(arch);
        row["params"]["max_regs"] = Value::Null;
        row
    })
}

#[test]
fn several_architectures_are_overlaid_and_keep_their_own_charts() {
    const OVERLAY: &str = "out/plots/unroll-archs-ptx.svg";
    let (sandbox, rows) = small_run();
    let mut hopper = uncapped_on("sm_90", &rows);
    hopper.iter_mut().for_each(|row| row["timing"] = timing(100.0, Some(1000.0)));
    set_rows(&sandbox, hopper.clone());
    report(&sandbox);
    assert!(!sandbox.path(OVERLAY).exists());

    set_rows(&sandbox, [hopper, uncapped_on("sm_100", &rows)].concat());
    report(&sandbox);
    assert_holds(
        &sandbox.read(OVERLAY),
        &[
            "partly measured on G",
            ">sm_90<",
            ">sm_100: compiled, not run<",
            "sm_90 size 48: 32",
            "sm_100 size 48: 32",
        ],
    );
    assert!(!sandbox.read(CHART).contains("sm_100") && sandbox.path("out/plots/unroll-sm_100.svg").exists());
}

#[test]
fn runs_on_different_architectures_are_overlaid_too() {
    let (sandbox, rows) = small_run();
    set_rows(&sandbox, uncapped_on("sm_100", &rows));
    for file in ["run.json", "points.jsonl"] {
        sandbox.write(&format!("b200/{file}"), sandbox.read(&format!("run/{file}")));
    }
    set_rows(&sandbox, uncapped_on("sm_90", &rows));
    sandbox.run("report run b200 --out out").exits(0);
    assert_holds(
        &sandbox.read("out/plots/unroll-archs-ptx.svg"),
        &["sm_90 run size 48", "sm_100 b200 size 48"],
    );
}

#[test]
fn a_warp_specialised_register_count_is_marked() {
    let (sandbox, mut rows) = small_run();
    assert!(!sandbox.read("run/plots/unroll-sm_90.svg").contains(">*<"));
    rows[1]["warp_specialised"] = json!(true);
    set_rows(&sandbox, rows);
    report(&sandbox);
    let chart = sandbox.read(CHART);
    assert_eq!((chart.matches(">*<").count(), chart.matches("the count misleads").count()), (1, 1));
}

#[test]
fn the_first_slower_size_stands_beside_the_first_that_spills() {
    let (sandbox, [clean, spilling]) = small_run();
    for (rates, first_slower) in [([100.0, 95.0, 80.0], "64"), ([100.0, 99.0, 98.0], "none")] {
        let mut rows = [vec![clean.clone()], at_sizes(&spilling, &[48, 64])].concat();
        for (row, rate) in rows.iter_mut().zip(rates) {
            row["timing"] = timing(1000.0, Some(rate));
        }
        set_rows(&sandbox, rows);
        report(&sandbox);
        let onsets = sandbox.read("out/tables/onsets.csv");
        assert!(onsets.ends_with(&format!(",16,48,\"(16, 48]\",,{first_slower}\n")), "{onsets}");
    }
}
