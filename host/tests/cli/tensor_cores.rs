//! `matmul` and `specialised` in the front ends that are written for one thread, with the real compilers.

use crate::common::Sandbox;
use serde_json::{Value, json};

fn opcodes(sandbox: &Sandbox, row: &Value, opcode: &str) -> usize {
    sandbox.artifact("run", row, "ptx").matches(opcode).count()
}

#[test]
fn the_twins_of_matmul_keep_their_accumulators_in_registers_and_first_spill_at_one_size() {
    let sandbox = Sandbox::new();
    let sweep =
        "motif = 'matmul'\nfrontends = ['rust', 'ptx', 'cuda']\narchs = [90, 120]\nrefine_onset = true
        axes.size = [128, 192]";
    sandbox.sweep("run", sweep, "--no-gpu").exits(0);
    for row in sandbox.rows("run") {
        let size = row["params"]["size"].as_u64().unwrap();
        assert!(row["status"] == "ok" && row["registers"].as_u64() > Some(size), "{row}");
        assert_eq!(row["spill_store_bytes"] != 0, size >= 160, "{row}");
        assert_eq!(row["predicted_spill_instructions"].as_u64().map(|count| count > 0), Some(size >= 160));
        // An instruction serves four accumulators, and a trip of the loop is four of them deep.
        assert_eq!(opcodes(&sandbox, &row, "mma.sync") as u64, size, "{row}");
        assert_eq!(opcodes(&sandbox, &row, "cvt.rn.f16x2.f32") as u64, size / 2, "{row}");
        assert!(opcodes(&sandbox, &row, "ldmatrix") > 0 && opcodes(&sandbox, &row, "cp.async") > 0);
    }
    let sizes = |size: u32| sandbox.rows("run").iter().filter(|row| row["params"]["size"] == size).count();
    assert_eq!([sizes(144), sizes(160)], [6, 6]);
}

#[test]
fn a_larger_share_for_the_consumers_ends_their_spills() {
    let sandbox = Sandbox::new();
    let sweep = "motif = 'specialised'\nfrontends = 'ptx'\narchs = [90, 100, 120]
        axes = { size = 176, consumer_regs = [168, 240] }";
    sandbox.sweep("run", sweep, "--no-gpu").exits(0);
    let rows = sandbox.rows("run");
    assert_eq!(rows.len(), 6);
    for row in rows {
        assert_eq!(row["target"], format!("{}a", row["arch"].as_str().unwrap()));
        assert_eq!((&row["registers"], &row["launches"]), (&json!(168), &json!(true)), "{row}");
        let is_split = row["params"]["consumer_regs"] == 240;
        assert_eq!(row["spill_store_bytes"] == 0, is_split, "{row}");
        assert!(!is_split || row["warp_specialised"] == true, "{row}");
    }
}

#[test]
fn what_could_not_run_or_would_wait_for_ever_is_unsupported() {
    let sandbox = Sandbox::new();
    let sweep = "frontends = 'ptx'\narchs = 90\npart = [
        { motif = 'specialised', axes = { size = 128, consumer_regs = 240, producer_regs = 40 } },
        { motif = 'specialised', archs = 80, axes.size = 96 },
        { motif = 'specialised', frontends = 'triton', axes.size = 64 },
        { motif = 'matmul', archs = 75, axes.size = 128 },
        { motif = 'matmul', axes.size = 136 },
        { motif = 'matmul', axes = { size = 64, threads = 512 } },
        { motif = 'tile', axes = { size = 24, rolled = true } },
        { motif = 'tile', frontends = 'triton', axes = { size = 16, rolled = true } }]";
    sandbox.sweep("run", sweep, "--no-gpu").exits(0);
    let rows = sandbox.rows("run");
    assert!(rows.iter().all(|row| row["status"] == "unsupported"), "{rows:?}");
    for reason in [
        "wait for ever",
        "`setmaxnreg` needs sm_90",
        "only for `ptx`",
        "need sm_80",
        "multiples of 16 from",
        "64, 128 or 256 threads",
        "multiples of 16 up to",
        "`rolled` is for",
    ] {
        let has_it = |row: &&Value| row["message"].as_str().unwrap().contains(reason);
        assert_eq!(rows.iter().filter(has_it).count(), 1, "{reason}: {rows:?}");
    }
}
