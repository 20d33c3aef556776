//! `advise --rewrite`, and the sweeps' axis. What is saved goes through the real ptxas again.

use super::{advice, advice_with, compile_norm, footprint, only_kernel};
use crate::common::Sandbox;
use serde_json::Value;

/// Keeps `count` values, each made by `make` from a load, alive across a barrier.
fn entry(name: &str, count: usize, make: &str) -> String {
    let each =
        |statement: &str| String::from_iter((0..count).map(|it| statement.replace('#', &it.to_string())));
    let loads = each(&format!("ld.global.f32 %v#, [%a+#00]; {make}\n"));
    let stores = each("st.global.f32 [%b+#00], %v#;\n");
    format!(
        ".visible .entry {name}(.param .u64 x, .param .u64 y) .reqntid 128 .maxnreg 80 {{\n\
         .reg .f32 %v<{count}>; .reg .b32 %r; .reg .b64 %a, %b;\n\
         ld.param.u64 %a, [x]; ld.param.u64 %b, [y]; mov.u32 %r, %tid.x; mad.wide.u32 %a, %r, 4, %a; mad.wide.u32 %b, %r, 4, %b;\n\
         {loads}bar.sync 0;\n{stores}ret;\n}}\n"
    )
    .replace("+000]", "]")
}

fn with_module(entries: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.ptx", format!(".version 8.7\n.target sm_90\n.address_size 64\n{}", entries.concat()));
    sandbox
}

fn rewrites(kernel: &Value) -> Vec<&Value> {
    advice(kernel).iter().filter(|it| it["key"].as_str().unwrap().contains("rewrite=")).collect()
}

#[test]
fn rewrites_are_built_only_when_asked_for_and_are_never_said_to_win() {
    let sandbox = with_module(&[&entry("k", 96, "")]);
    assert!(rewrites(&only_kernel(&sandbox, "advise k.ptx --try-ptxas none")).is_empty());

    let kernel = only_kernel(&sandbox, "advise k.ptx --try-ptxas none --rewrite");
    assert!(kernel["spill_store_bytes"].as_u64() > Some(0));
    assert_eq!(rewrites(&kernel)[0]["after"]["spill_store_bytes"], 0);
    assert!(rewrites(&kernel).iter().all(|it| it["recommended"] == false && it["reorders_sums"] == false));
    sandbox.run("advise k.ptx --try-ptxas none --rewrite").says("in shared memory").says("so time it");
}

#[test]
fn the_saved_module_has_each_rewrite_and_its_other_entries_as_they_were() {
    let clean = entry("clean", 8, "");
    let sandbox = with_module(&[&entry("first", 96, ""), &clean, &entry("second", 100, "")]);
    let command = "advise k.ptx --try-ptxas none --rewrite --write new.ptx --json";
    let advised = sandbox.run(command).exits(0).says("time first before you keep it").json();

    let saved = sandbox.read("new.ptx");
    assert!(saved.contains(&clean) && saved.matches("// Rewritten by TileSpill").count() == 2, "{saved}");
    for kernel in advised["kernels"].as_array().unwrap().iter().filter(|it| it["name"] != "clean") {
        let built =
            only_kernel(&sandbox, &format!("inspect new.ptx --kernel {}", kernel["name"].as_str().unwrap()));
        assert_eq!(footprint(&built), footprint(&rewrites(kernel)[0]["after"]));
    }
}

#[test]
fn a_kernel_that_could_come_to_round_otherwise_is_left_as_it_was_and_the_user_is_told() {
    let spilling = entry("k", 96, "rcp.approx.ftz.f32 %v#, %v#;")
        .replace("st.global.f32 [%b], %v0;", "rcp.approx.ftz.f32 %v0, %v0; st.global.f32 [%b], %v0;");
    let sandbox = with_module(&[&spilling]);
    let ran = sandbox.run("advise k.ptx --try-ptxas none --rewrite --write new.ptx").exits(0);
    ran.says("not rewritten, since its rounding cannot be held").says("k is written as it was");
    assert_eq!(sandbox.read("new.ptx"), sandbox.read("k.ptx"));
}

#[test]
fn a_triton_kernel_is_rewritten_for_blackwell_in_the_words_of_its_source() {
    let sandbox = Sandbox::new();
    compile_norm(&sandbox, "cache", 32768, "num_warps=4");
    let kernel =
        only_kernel(&sandbox, "advise cache --arch sm_100 --try-ptxas none --rewrite --write new.ptx");
    let parked = &advice_with(&kernel, "parks `")["after"];
    assert!(
        parked["spill_store_bytes"].as_u64().unwrap() < kernel["spill_store_bytes"].as_u64().unwrap() / 2
    );
    assert_eq!(parked["threads"], kernel["threads"]);
    let saved = sandbox.read("new.ptx");
    assert!(saved.contains(".target sm_100a") && saved.contains("// Rewritten by TileSpill"));
}

#[test]
fn the_axis_rewrites_only_the_points_that_spill() {
    let sandbox = Sandbox::new();
    let sweep = "motif = 'unroll'\nfrontends = ['ptx']\narchs = ['sm_100']\naxes = { size = [64, 280], rewrite = [false, true] }";
    sandbox.sweep("run", sweep, "--no-gpu").exits(0);
    let rows = sandbox.rows("run");
    let row = |size: u32, rewrite: bool| {
        rows.iter()
            .find(|row| row["params"]["size"] == size && (row["params"]["rewrite"] == true) == rewrite)
            .unwrap()
    };
    assert_eq!(row(64, true)["cubin"], row(64, false)["cubin"]);
    assert!(row(280, false)["spill_store_bytes"].as_u64() > Some(0));
    assert_eq!(row(280, true)["spill_store_bytes"], 0);
    assert_eq!(row(280, true)["occupancy"], row(280, false)["occupancy"]);
    assert!(sandbox.artifact("run", row(280, true), "ptx").contains("// Rewritten by TileSpill"));
}
