//! Kernels that are no motifs, on workloads given as data.

use crate::arch;
use crate::common::Sandbox;
use crate::workloads::{self, TILES_PTX, UPDATE_PTX};
use serde_json::{Value, json};

fn row_of(sandbox: &Sandbox, run: &str, case: &str) -> Value {
    sandbox.rows(run).into_iter().find(|row| row["params"]["case"] == case).unwrap()
}

#[track_caller]
fn assert_timed(row: &Value) {
    assert!(row["status"] == "ok" && row["timing"]["median_us"].as_f64() > Some(0.0), "{row}");
}

#[track_caller]
fn assert_wrong_in(row: &Value, buffer: &str) {
    assert!(row["status"] == "wrong_result" && row["timing"].is_null(), "{row}");
    assert!(row["message"].as_str().unwrap().contains(buffer), "{row}");
}

fn edited(from: &str, to: &str) -> String {
    assert!(UPDATE_PTX.contains(from));
    UPDATE_PTX.replace(from, to)
}

#[test]
#[ignore = "needs a GPU"]
fn two_outputs_an_update_a_struct_and_a_3d_grid_are_checked_and_timed() {
    let sandbox = Sandbox::new();
    let cases = [
        ("good", UPDATE_PTX.to_owned()),
        ("no_update", edited("st.f32 [%state], %old;", "")),
        ("no_doubling", edited("add.f32 %value, %value, %value;", "")),
        ("flat_grid", edited("mov.u32 %block, %ctaid.z;", "mov.u32 %block, 0;")),
        ("no_position", edited("st.u32 [%position], %index;", "")),
    ];
    let sweep = workloads::sweep_of(&sandbox, &arch(&sandbox), &workloads::update(&sandbox), &cases);
    sandbox.sweep("run", &sweep, "").exits(1);

    let good = row_of(&sandbox, "run", "good");
    assert_timed(&good);
    assert!(good["timing"]["gflops"].is_null(), "{good}");
    assert_wrong_in(&row_of(&sandbox, "run", "no_update"), "state");
    assert_wrong_in(&row_of(&sandbox, "run", "no_doubling"), "doubled");
    assert_wrong_in(&row_of(&sandbox, "run", "flat_grid"), "state");
    assert_wrong_in(&row_of(&sandbox, "run", "no_position"), "position");
}

#[test]
#[ignore = "needs a GPU"]
fn an_update_in_place_is_undone_before_each_timed_launch() {
    let sandbox = Sandbox::new();
    // It faults unless the state is as it was before the first launch.
    let load = "ld.f32 %old, [%state];";
    let strict =
        edited(load, &format!("{load} .reg .pred %stale; setp.ne.f32 %stale, %old, 3.0; @%stale trap;"));
    let sweep =
        workloads::sweep_of(&sandbox, &arch(&sandbox), &workloads::update(&sandbox), &[("strict", strict)]);
    sandbox.sweep("run", &sweep, "").exits(0);
    assert_timed(&row_of(&sandbox, "run", "strict"));
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_that_writes_its_input_corrupts_no_other_row() {
    let sandbox = Sandbox::new();
    let cases = [
        ("before", UPDATE_PTX.to_owned()),
        ("clobbers", edited("ret;", "st.f32 [%in], %old; ret;")),
        ("later", UPDATE_PTX.to_owned()),
    ];
    let sweep = workloads::sweep_of(&sandbox, &arch(&sandbox), &workloads::update(&sandbox), &cases);
    sandbox.sweep("run", &sweep, "").exits(0);
    for (case, _) in &cases {
        let row = row_of(&sandbox, "run", case);
        assert_timed(&row);
        assert_eq!(row["warnings"].to_string().contains("input"), *case == "clobbers", "{row}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn another_cubin_can_be_the_reference() {
    let sandbox = Sandbox::new();
    let arch = arch(&sandbox);
    let mut workload = workloads::update(&sandbox);
    let sweep = workloads::sweep_of(&sandbox, &arch, &workload, &[("good", UPDATE_PTX.to_owned())]);
    sandbox.sweep("first", &sweep, "--no-gpu").exits(0);
    let cubin = format!("first/{}", sandbox.rows("first")[0]["cubin"].as_str().unwrap());

    for buffer in workload["buffers"].as_array_mut().unwrap() {
        if buffer["fill"].is_object() {
            buffer["fill"] = json!({"random": {"stream": 1, "low": 1.0, "width": 1.0}});
        }
        if buffer["expect"].is_object() {
            buffer["expect"] = json!({"reference": {"cubin": cubin}, "tolerance": 1e-5});
        }
    }
    let fused = "fma.rn.f32 %old, %value, %step, %old;";
    let cases = [
        ("unfused", edited(fused, "mul.rn.f32 %step, %value, %step; add.rn.f32 %old, %old, %step;")),
        ("no_step", edited(fused, "add.rn.f32 %old, %old, %value;")),
    ];
    sandbox.sweep("run", &workloads::sweep_of(&sandbox, &arch, &workload, &cases), "").exits(1);
    assert_timed(&row_of(&sandbox, "run", "unfused"));
    assert_wrong_in(&row_of(&sandbox, "run", "no_step"), "state");
}

#[test]
#[ignore = "needs a GPU"]
fn a_reference_that_a_kernel_meets_by_doing_nothing_is_refused() {
    let sandbox = Sandbox::new();
    let mut workload = workloads::update(&sandbox);
    workload["buffers"][1]["expect"]["reference"] = workload["buffers"][1]["fill"].clone();
    for output in [2, 3] {
        workload["buffers"][output]["role"] = json!("scratch");
        workload["buffers"][output]["expect"] = Value::Null;
    }
    let idle = [("idle", edited("st.f32 [%state], %old;", ""))];
    let sweep = workloads::sweep_of(&sandbox, &arch(&sandbox), &workload, &idle);
    sandbox.sweep("run", &sweep, "").exits(1).says("proves nothing");
    assert!(row_of(&sandbox, "run", "idle")["timing"].is_null());
}

#[test]
#[ignore = "needs a GPU with clusters"]
fn a_tensor_map_in_a_struct_clusters_and_scratch_reach_the_kernel() {
    let sandbox = Sandbox::new();
    let (arch, cases) = (arch(&sandbox), [("tiles", TILES_PTX.to_owned())]);
    let mut workload = workloads::tiles(&sandbox);
    sandbox.sweep("run", &workloads::sweep_of(&sandbox, &arch, &workload, &cases), "").exits(0);
    assert_timed(&row_of(&sandbox, "run", "tiles"));

    workload["launch"]["cluster"] = json!([4, 1, 1]);
    sandbox.sweep("wider", &workloads::sweep_of(&sandbox, &arch, &workload, &cases), "").exits(1);
    assert_wrong_in(&row_of(&sandbox, "wider", "tiles"), "output");
}
