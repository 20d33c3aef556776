//! What trip counts, known and unknown, do to the cost that the commands show.

use crate::common::Sandbox;
use crate::trips::{kernel, up_to_the_end};
use serde_json::{Value, json};

const OF_THE_DATA: &str = "ld.volatile.global.u32 %end, [%data]";

/// Writes a kernel that spills in these loops.
fn write(sandbox: &Sandbox, name: &str, loops: &str) {
    sandbox.write(name, kernel(loops).replacen(") {", ") .maxnreg 24 {", 1));
}

fn of_length(trips: u32) -> String {
    up_to_the_end(&format!("mov.u32 %end, {trips}"), "1", "")
}

fn inspected(sandbox: &Sandbox, input: &str) -> Value {
    sandbox.run(&format!("inspect {input} --json")).exits(0).json()["kernels"][0].take()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
fn assert_near(ratio: f64, wanted: f64) {
    assert!((ratio / wanted - 1.0).abs() < 0.1, "{ratio} is not about {wanted}");
}

#[test]
fn a_constant_count_sets_the_cost_and_an_unknown_one_gives_a_range() {
    let sandbox = Sandbox::new();
    write(&sandbox, "short.ptx", &of_length(100));
    write(&sandbox, "long.ptx", &of_length(400));
    write(&sandbox, "open.ptx", &up_to_the_end(OF_THE_DATA, "1", ""));
    let [short, long, open] = ["short.ptx", "long.ptx", "open.ptx"].map(|name| inspected(&sandbox, name));
    assert_near(number(&long["cost"]) / number(&short["cost"]), 4.0);
    assert_eq!(short["cost_range"], Value::Null);
    assert!(!sandbox.run("inspect short.ptx").exits(0).stdout.contains("trips"));

    let [least, most] = [0, 1].map(|end| number(&open["cost_range"][end]));
    assert!(least < number(&open["cost"]) / 10.0);
    assert_near(most / number(&open["cost"]), 1024.0 / 32.0);
    sandbox
        .run("inspect open.ptx")
        .exits(0)
        .says("k)")
        .says("at 32 trips (1-1024) of a loop with no known count");

    let advised = |name: &str| sandbox.run(&format!("advise {name} --try-ptxas none --json")).exits(0).json();
    assert_eq!(advised("open.ptx")["kernels"][0]["spill_cycles_range"], open["cost_range"]);
    assert_eq!(
        advised("short.ptx")["kernels"][0]["spill_cycles_range"],
        json!([short["cost"], short["cost"]])
    );
}

/// The old and the new cycles of the one kernel that `diff` lists.
fn compared(sandbox: &Sandbox, old: &str, new: &str) -> [Value; 2] {
    let diff = sandbox.run(&format!("diff {old} {new} --json")).json();
    assert_eq!(diff["kernels"].as_array().unwrap().len(), 1, "{diff}");
    ["old_spill_cycles", "new_spill_cycles"].map(|field| diff["kernels"][0][field].clone())
}

/// The same work as [`of_length`], with two of its trips in one, and a bound that cannot be read.
fn unrolled() -> String {
    let rolled = up_to_the_end(OF_THE_DATA, "2", "");
    let body = String::from_iter(rolled.split_inclusive('\n').filter(|line| line.contains("%x")));
    up_to_the_end(OF_THE_DATA, "2", &body)
}

#[test]
fn a_build_whose_loop_has_no_count_is_held_to_the_work_of_one_whose_loop_has() {
    let sandbox = Sandbox::new();
    write(&sandbox, "open.ptx", &unrolled());
    for trips in [8, 600] {
        write(&sandbox, "counted.ptx", &of_length(trips));
        let [counted, open] = compared(&sandbox, "counted.ptx", "open.ptx");
        assert_eq!(counted, inspected(&sandbox, "counted.ptx")["cost"]);
        // At its nominal trips it would seem to cost 8 times as much, or a ninth.
        assert!((0.6..1.6).contains(&(number(&open) / number(&counted))), "{open} and {counted} at {trips}");
        assert_eq!(compared(&sandbox, "open.ptx", "counted.ptx"), [open, counted]);
    }
}

#[test]
fn a_baseline_that_took_32_trips_shows_no_change_and_its_cost_is_not_held_against_a_count() {
    let sandbox = Sandbox::new();
    write(&sandbox, "k.ptx", &of_length(400));
    write(&sandbox, "nominal.ptx", &of_length(32));
    let mut baseline = sandbox.run("inspect k.ptx --baseline").exits(0).json();
    let mut as_it_was_stored = inspected(&sandbox, "nominal.ptx")["assumed_traffic"].take();
    as_it_was_stored.as_object_mut().unwrap().remove("loops").unwrap();
    baseline["kernels"][0]["assumed_traffic"] = as_it_was_stored;
    sandbox.write("baseline.json", baseline.to_string());
    assert_eq!(sandbox.run("diff baseline.json k.ptx --json").exits(0).json()["unchanged"], 1);

    write(&sandbox, "counted.ptx", &(of_length(400) + &of_length(3).replace("up", "next")));
    let [old, new] = compared(&sandbox, "baseline.json", "counted.ptx");
    assert!(old.is_null() && number(&new) > 0.0);
}

/// A motif's own count comes from its work, and not from its counters, so each checks the other.
#[test]
fn a_launch_gives_the_spills_that_the_work_of_a_motif_does() {
    let parts = [
        ("unroll", "cuda", "size = 40, max_regs = 32, trips = 100"),
        ("tile", "rust", "size = 32, max_regs = 48, k = 192"),
        ("tile", "triton", "size = 64, max_regs = 96, k = 192"),
        ("matmul", "tileir", "size = 256, k = 448"),
        ("attention", "triton", "size = 64, max_regs = 104, sequence = 512"),
        ("specialised", "ptx", "size = 176, k = 448"),
    ];
    for (motif, frontend, axes) in parts {
        let sandbox = Sandbox::new();
        let sweep = format!("motif = '{motif}'\nfrontends = '{frontend}'\narchs = 90\naxes = {{ {axes} }}");
        sandbox.sweep("run", &sweep, "--no-gpu").exits(0);
        let row = &sandbox.rows("run")[0];
        let workload: Value = serde_json::from_str(&sandbox.artifact("run", row, "workload")).unwrap();
        let blocks: f64 = workload["launch"]["grid"].as_array().unwrap().iter().map(number).product();

        let listed = inspected(&sandbox, "run");
        assert!(listed["assumed_traffic"]["in_loops"] == true && listed["cost_range"].is_null(), "{sweep}");
        let executed =
            number(&listed["assumed_traffic"]["instructions"]) * blocks * number(&row["threads"]) / 32.0;
        let error = executed / number(&row["predicted_spill_instructions"]) - 1.0;
        assert!(error.abs() < 0.01, "{error} for {sweep}");

        if frontend == "cuda" {
            let advised = &sandbox.run("advise run --try-ptxas none --json").exits(0).json()["kernels"][0];
            assert_eq!(advised["assumed_traffic"], listed["assumed_traffic"]);
        }
    }
}
