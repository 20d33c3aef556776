//! Each change is offered where its table supports it, and making it ends the spills.

use super::{kernel, kernels, line_of, list, run_triton, with_cases};

use serde_json::Value;

fn kinds(kernel: &Value) -> Vec<&str> {
    list(&kernel["changes"]).iter().map(|change| change["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_tensor_that_waits_through_a_loop_is_loaded_later() {
    let sandbox = with_cases("why");
    run_triton(&sandbox, "early", "write_cache.py 100 early");
    run_triton(&sandbox, "late", "write_cache.py 100 late");
    let line = line_of(&sandbox, "write_cache.py", "state * early");
    sandbox
        .run("why early")
        .exits(0)
        .says(&format!("1. load `early` later, just before line {line}, since the loop never uses it"));
    let late = kernel(&sandbox, "late");
    assert!(late["spill_store_bytes"] == 0 && kinds(&late).is_empty());
    sandbox.run("why late").exits(0).says("The next step of occupancy");
}

#[test]
fn accumulators_that_cannot_fit_call_for_a_smaller_tile_and_a_collapse_for_its_registers() {
    let sandbox = with_cases("why");
    run_triton(&sandbox, "cache", "write_cache.py 90 dots three");
    sandbox
        .run("why cache --kernel dots")
        .exits(0)
        .says("1. the loop carries 256 of the")
        .says("`num_warps=8`");
    assert_eq!(kinds(&kernel(&sandbox, "cache --kernel three")), ["more_registers", "smaller_tile"]);

    // With 1,024 threads there are no registers for more warps.
    sandbox.write("three.cu", sandbox.read("three.cu").replace("(128, 1)", "(1024, 1)"));
    let change = &kernel(&sandbox, "three.cu")["changes"][0]["change"];
    assert!(change.as_str().unwrap().ends_with("give each thread half the elements"), "{change}");
}

#[test]
fn halves_that_are_kept_as_floats_stay_narrow_only_in_the_way_that_is_given() {
    let sandbox = with_cases("why");
    for found in kernels(&sandbox, "halves.cu --arch sm_100,sm_120 -D LATER=row[i]") {
        let change = found["changes"][0]["change"].as_str().unwrap();
        assert!(change.contains("in pairs, as `half2`") && change.contains("add 0"), "{found:#}");
    }
    for found in kernels(&sandbox, "halves.cu --arch sm_100,sm_120 -D LATER=row[i]+zero") {
        assert_eq!(found["spill_store_bytes"], 0);
    }
}

#[test]
fn a_kernel_that_cannot_launch_is_told_so() {
    with_cases("why").run("why three.rs --arch sm_90 --threads 1024").exits(0).says("it will not launch");
}
