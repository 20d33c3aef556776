//! The kinds of variant that PTX can have, and the verdicts.

use super::{advice, advice_with, copy_answer, footprint, only_kernel};
use crate::common::Sandbox;
use serde_json::json;

/// A sandbox with `k.ptx`, the suite's row reduction with 128 threads, at this size.
pub fn with_reduction(size: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    let sweep = format!("motif = 'reduction'\nfrontends = ['ptx']\narchs = ['sm_90']\naxes.size = {size}\n");
    sandbox.sweep("run", &sweep, "--no-gpu").exits(0);
    sandbox.write("k.ptx", sandbox.artifact("run", &sandbox.rows("run")[0], "ptx"));
    sandbox
}

#[test]
fn only_a_few_spills_are_best_left() {
    for (size, leave_it) in [(31744, true), (32768, false)] {
        let kernel = only_kernel(&with_reduction(size), "advise k.ptx --try-ptxas none");
        let depths: Vec<&String> = kernel["spills_by_loop_depth"].as_object().unwrap().keys().collect();
        assert_eq!(depths, ["0"]);
        assert_eq!(kernel["leave_it"], leave_it, "{size}");
    }
}

#[test]
fn two_changes_are_joined_where_each_pays() {
    let sandbox = crate::with_ptx(&["collapse_to_32_registers.ptx"]);
    let kernel = only_kernel(&sandbox, "advise collapse_to_32_registers.ptx --try-ptxas none");
    let pair = advice_with(&kernel, "set `.minnctapersm 1`, and start its body");
    let alone = advice(&kernel).iter().find(|one| one["change"] == "set `.minnctapersm 1`").unwrap();
    assert!(pair["after"]["spill_store_bytes"].as_u64() < alone["after"]["spill_store_bytes"].as_u64());
}

#[test]
fn unrolling_puts_an_array_in_registers() {
    let sandbox = Sandbox::new();
    copy_answer(&sandbox, "local_array.ptx", "k.ptx");
    let kernel = only_kernel(&sandbox, "advise k.ptx --threads 128 --try-ptxas none --write unrolled.ptx");
    let first = &advice(&kernel)[0];
    assert_eq!(first["change"], "unroll the loops that index its local array");
    assert_eq!(json!([first["before"]["stack_bytes"], first["after"]["stack_bytes"]]), json!([512, 0]));
    assert_eq!(
        footprint(&only_kernel(&sandbox, "inspect unrolled.ptx --threads 128")),
        footprint(&first["after"])
    );
    // Its loop over eight rows is now written out, and the loop round that is not.
    let products = |name| sandbox.read(name).matches("mul.rn.f32").count();
    assert_eq!(products("unrolled.ptx"), 8 * products("k.ptx"));
}
