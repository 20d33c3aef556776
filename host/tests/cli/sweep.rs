use crate::common::Sandbox;
use crate::{SMALL, script};
use serde_json::{Value, json};

fn onsets(sandbox: &Sandbox, run: &str) -> Vec<Value> {
    serde_json::from_str(&sandbox.read(&format!("{run}/onsets.json"))).unwrap()
}

#[test]
fn quick_finds_exact_onsets_and_draws_them() {
    let sandbox = Sandbox::new();
    sandbox.run("sweep quick --arch sm_100 --no-gpu").exits(0).says("Spill onsets").says("timing skipped");
    let onsets = onsets(&sandbox, "runs/quick");
    assert_eq!(onsets.len(), 6);
    for onset in onsets {
        let step = json!({"unroll": 1, "tile": 8, "reduction": 512})[onset["motif"].as_str().unwrap()]
            .as_u64()
            .unwrap();
        assert_eq!(
            (&onset["state"], onset["onset"].as_u64().unwrap() - onset["last_clean"].as_u64().unwrap()),
            (&json!("found"), step),
            "{onset}"
        );
    }
    for row in sandbox.rows("runs/quick") {
        assert_eq!(
            (&row["status"], &row["origin"], &row["warnings"]),
            (&json!("ok"), &json!("ptx"), &json!([])),
            "{row}"
        );
        assert!(row["spill_store_bytes"] == 0 || row["registers"].as_u64() > Some(250), "collapsed: {row}");
        for (field, _) in
            row.as_object().unwrap().iter().filter(|(field, value)| value.is_null() && *field != "message")
        {
            assert!(row["unknown"][field].is_string(), "{field} has no reason in {row}");
        }
    }
    assert!(sandbox.read("runs/quick/plots/tile-sm_100.svg").contains("compiled, not run"));
    let stored = ["run.json", "points.jsonl", "points.csv", "report.html"]
        .map(|name| sandbox.read(&format!("runs/quick/{name}")))
        .concat();
    assert!(!stored.contains(sandbox.path("").to_str().unwrap()) && !stored.contains(".cache"));
}

#[test]
fn limits_take_effect_or_the_point_is_unsupported() {
    let sandbox = Sandbox::new();
    let parts = "frontends = ['rust']\narchs = ['sm_90']\nmotif = 'unroll'\npart = [
        { axes = { size = 128, max_regs = [16, 64, 255], min_blocks = 4 } },
        { axes = { size = 128, min_blocks = [4, 17], smem_spilling = true } },
        { axes = { size = 384, min_blocks = ['none', 1] } }]";
    sandbox.sweep("run", parts, "--no-gpu").exits(0).says("2 points unsupported");
    let rows = sandbox.rows("run");
    let find = |wanted: Value| {
        rows.iter()
            .find(|row| wanted.as_object().unwrap().iter().all(|(axis, value)| row["params"][axis] == *value))
            .unwrap()
    };
    assert_eq!(find(json!({"max_regs": 64}))["registers"], 64);
    assert_eq!(find(json!({"max_regs": 255}))["registers"], 128);
    assert_eq!(find(json!({"max_regs": 16}))["status"], "unsupported");
    assert_eq!(find(json!({"min_blocks": 17}))["status"], "unsupported");
    let shared = find(json!({"min_blocks": 4, "smem_spilling": true}));
    assert!(shared["shared_spill_store_bytes"].as_u64() > Some(0) && shared["spill_store_bytes"] == 0);
    assert_eq!(
        (
            &find(json!({"min_blocks": null}))["registers"],
            &find(json!({"size": 384, "min_blocks": 1}))["registers"]
        ),
        (&json!(32), &json!(255))
    );
}

#[test]
fn jit_points_wait_at_the_sizes_that_ptxas_has() {
    let sandbox = Sandbox::new();
    sandbox
        .sweep(
            "run",
            &format!("assemblers = ['ptxas', 'ptxas@13.0.88', 'jit']\nrefine_onset = true\n{SMALL}"),
            "--no-gpu",
        )
        .exits(0)
        .says("pending");
    let rows = sandbox.rows("run");
    let sizes = |jit: bool| {
        rows.iter()
            .filter(|row| (row["assembler"] == "jit") == jit)
            .map(|row| row["params"]["size"].as_u64())
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert!(sizes(true).len() > 2 && sizes(true) == sizes(false));
    assert!(rows.iter().any(|row| row["assembler_version"] == "13.0.88"));
    assert!(
        rows.iter()
            .filter(|row| row["assembler"] == "jit")
            .all(|row| row["status"] == "pending" && row["ptx"].is_string() && row["registers"].is_null())
    );
}

#[test]
fn merged_shards_are_the_rows_of_one_run() {
    let sandbox = Sandbox::new();
    let sweep = format!("refine_onset = true\n{SMALL}threads = [64, 128, 256]");
    sandbox.sweep("whole", &sweep, "--no-gpu").exits(0);
    for shard in 1..=2 {
        sandbox.run(&format!("sweep whole.toml --no-gpu --shard {shard}/2 --out part{shard}")).exits(0);
    }
    sandbox.run("merge part1 --out merged").exits(2).says("2/2 of its sweep is missing");
    sandbox.run("merge part1 part1 --out merged").exits(2).says("given twice");
    sandbox.sweep("other", SMALL, "--no-gpu --shard 2/2").exits(0);
    sandbox.run("merge part1 other --out merged").exits(2).says("not a shard of the same sweep");
    sandbox.run("merge part2 part1 --out merged").exits(0);
    assert_eq!(sandbox.rows("merged"), sandbox.rows("whole"));
    assert!(sandbox.artifact("merged", &sandbox.rows("merged")[0], "ptx").contains(".entry unroll"));

    for (shard, name) in [("part1", "A"), ("part2", "B")] {
        let mut manifest: Value = serde_json::from_str(&sandbox.read(&format!("{shard}/run.json"))).unwrap();
        manifest["stages"][0]["gpu"] = json!({"name": name, "arch": "sm_90", "pci_bus": "", "sms": 1, "l2_bytes": 1, "memory_bytes": 1, "cuda": "13.0"});
        sandbox.write(&format!("{shard}/run.json"), manifest.to_string());
    }
    sandbox.run("merge part1 part2 --out mixed").exits(2).says("measured on B");
}

#[test]
fn mistakes_get_their_line_and_a_suggestion() {
    let sandbox = Sandbox::new();
    let mistakes = [
        ("motif =", "motiv ="),
        ("'unroll'", "'unrol'"),
        ("'ptx'", "'trition'"),
        ("sm_90", "sm_95"),
        ("max_regs = 32", "maxregs = 32"),
        ("max_regs = 32", "max_regs = 300"),
        ("max_regs = 32", "threads = '128'"),
        ("max_regs = 32", "refine_onset = true"),
        ("[16, 48]", "[]"),
        ("[16, 48]", "{ from = 9, to = 1 }"),
        ("[16, 48]", "{ from = 1, to = 9, step = 0 }"),
        ("[16, 48]", "{ from = 1, to = 9999999999999 }"),
        ("[16, 48]", "{ from = 1, to = 2000 }\ntrips = { from = 1, to = 2000 }"),
        ("[16, 48]", "[16, 48"),
    ];
    let errors: String = mistakes
        .iter()
        .map(|(right, wrong)| sandbox.sweep("bad", &SMALL.replace(right, wrong), "").exits(2).stderr)
        .collect();
    assert!(!sandbox.path("bad").exists());
    insta::assert_snapshot!(errors);
    sandbox.run("sweep quik").exits(2).says("did you mean `quick`");
}

#[test]
fn spellings_and_line_ends_give_the_same_rows() {
    let sandbox = Sandbox::new();
    sandbox.sweep("plain", SMALL, "--no-gpu").exits(0);
    let windows =
        format!("\u{feff}{}", SMALL.replace("'sm_90'", "'SM_90', 'sm90', 90, 9.0").replace('\n', "\r\n"));
    sandbox
        .sweep("windows", &format!("{windows}num_warps = [4, 8]\r\nthreads = 128"), "--no-gpu")
        .exits(0)
        .says("`num_warps` changes nothing");
    assert_eq!(sandbox.rows("windows"), sandbox.rows("plain"));
}

#[test]
fn a_users_command_gets_values_as_arguments_and_runs_only_in_a_sweep() {
    let sandbox = Sandbox::new();
    sandbox.sweep("base", SMALL, "--no-gpu").exits(0);
    sandbox.rows("base").iter().for_each(|row| {
        sandbox.write(&format!("{}.ptx", row["params"]["size"]), sandbox.artifact("base", row, "ptx"))
    });
    script(&sandbox, "build", r#"echo "$3" >> calls; cp "$1.ptx" "$2""#);
    let sweep = |motif: &str| {
        format!(
            "motif = '{motif}'\nfrontends = ['command']\narchs = [90]\ncommand.run = ['./build', '{{size}}', '{{output}}', '{{note}}']\naxes = {{ size = [16, 48, 64], note = '$(touch hacked); <b>' }}"
        )
    };
    sandbox.sweep("run", &sweep("unroll"), "--no-gpu").exits(1).says("1 point build_failed");
    assert!(sandbox.rows("run")[0]["launch"].is_object() && onsets(&sandbox, "run")[0]["onset"] == 48);
    assert_eq!(sandbox.read("calls"), "$(touch hacked); <b>\n".repeat(3));
    assert!(!sandbox.path("hacked").exists() && !sandbox.read("run/report.html").contains("; <b>"));
    sandbox.run("report run").exits(0);
    sandbox.run("diff run run").exits(0);
    assert_eq!(sandbox.read("calls").lines().count(), 3);

    sandbox.sweep("own", &sweep("my_kernel"), "--no-gpu").exits(1);
    assert!(
        sandbox.rows("own")[1]["spill_store_bytes"].as_u64() > Some(0)
            && sandbox.rows("own")[1]["launch"].is_null()
    );
}

#[test]
fn live_registers_count_the_chains_whether_or_not_they_spill() {
    let sandbox = Sandbox::new();
    let sweep = "motif = 'unroll'\nfrontends = 'ptx'\narchs = 90\naxes.size = [192, 320]";
    sandbox.sweep("run", sweep, "--no-gpu --live-registers").exits(0);
    for row in sandbox.rows("run") {
        let chains = row["params"]["size"].as_u64().unwrap();
        assert!((chains..chains + 13).contains(&row["peak_live_registers"].as_u64().unwrap()), "{row}");
    }
    sandbox.run("profile run --ncu ./none").exits(2).says("Nsight Compute").says("--ncu");
}
