use super::{TRITON_CUBIN, TRITON_PTX, copy_fixture, kernels, log_of, run_nvidia, with_inputs, write_edited};
use crate::common::Sandbox;
use serde_json::{Value, json};

#[test]
fn unknown_dynamic_shared_memory_makes_occupancy_an_upper_bound() {
    let sandbox = with_inputs();
    let command = "inspect dynamic_shared_taken_as_zero.ptx";
    sandbox.run(command).exits(0).says("≤ 58%").says("dynamic shared memory is not known");
    sandbox.run(&format!("{command} --dynamic-shared 49152")).exits(0).says("17% (shared memory)");
}

#[test]
fn a_kernel_that_cannot_launch_says_so() {
    let sandbox = with_inputs();
    let answers = [
        ("cannot_launch.log --threads 512", "room for 384 threads in a block, not 512 (error 701)"),
        ("jetson_max_block.log --threads 1024", "room for 768 threads in a block, not 1024"),
        ("dynamic_shared_taken_as_zero.ptx --dynamic-shared 163840", "more shared memory than sm_120 has"),
    ];
    for (arguments, reason) in answers {
        let command = format!("inspect {arguments}");
        sandbox.run(&command).exits(0).says("it will not launch").says(reason);
        assert_eq!(kernels(&sandbox, &command)[0]["launches"], false, "{arguments}");
    }
    assert_eq!(kernels(&sandbox, "inspect jetson_max_block.log")[0]["largest_block"], 768);
}

#[test]
fn tritons_metadata_is_read_beside_a_lone_file() {
    let sandbox = Sandbox::new();
    for (fixture, name) in [(TRITON_CUBIN, "a/k.cubin"), (TRITON_PTX, "b/k.ptx")] {
        copy_fixture(&sandbox, fixture, name);
        let command = format!("inspect {name}");
        sandbox.run(&command).exits(0).says("≤ 100%");
        let metadata = sandbox.path(name).with_extension("json");
        std::fs::write(&metadata, r#"{"num_warps": 4, "shared": 100000}"#).unwrap();
        let kernel = &kernels(&sandbox, &command)[0];
        assert_eq!(json!([kernel["blocks_per_sm"], kernel["launches"]]), json!([2, true]), "{name}");
        std::fs::write(&metadata, r#"{"num_warps": 4, "shared": 240000}"#).unwrap();
        sandbox.run(&format!("explain {name}")).exits(1).says("will not launch");
    }
}

#[test]
fn pasted_logs_give_the_right_figures_or_none() {
    let sandbox = with_inputs();
    sandbox.write("impossible.log", log_of("k", 23_840, 0));
    let answers = [
        ("fragment.log", json!([["(unnamed)", 128, 36]])),
        ("no_compiling_line.log", json!([["k(float*)", 40, 0]])),
        ("driver_jit_info.log", json!([["k(float*)", 64, null]])),
        ("no_break_space.log", json!([["unroll", 32, 212]])),
        ("interleaved.log", json!([["j", null, null], ["k", null, null]])),
        ("impossible.log", json!([["k", null, 0]])),
    ];
    for (log, expected) in answers {
        let figures = |one: &Value| json!([one["demangled"], one["registers"], one["spill_store_bytes"]]);
        let found: Value = kernels(&sandbox, &format!("inspect {log}")).iter().map(figures).collect();
        assert_eq!(found, expected, "{log}");
    }
    sandbox.run("inspect interleaved.log").says("mixed with another compiler's").says("2 that spill or may");
    sandbox.run("inspect impossible.log").says("states 23840 registers");
}

#[test]
fn a_log_does_not_clear_a_kernel_that_spills_to_shared_memory() {
    let sandbox = with_inputs();
    let pragma = "{\n.pragma \"enable_smem_spilling\";";
    let ptx = sandbox.read("split_is_the_fix.ptx").replacen('{', pragma, 1);
    let version = ptx.lines().find(|line| line.starts_with(".version")).unwrap();
    sandbox.write("k.ptx", ptx.replace(version, ".version 9.0"));
    sandbox.write("k.log", run_nvidia(&sandbox, "ptxas", "-v -arch=sm_90a k.ptx -o k.cubin"));
    let kernel = &kernels(&sandbox, "inspect k.cubin")[0];
    assert!(kernel["spill_store_bytes"] == 0 && kernel["shared_spill_store_bytes"].as_u64() > Some(0));
    sandbox.run("inspect k.log").exits(0).says("1 that spill or may");
}

#[test]
fn exports_say_what_they_can_show() {
    let sandbox = with_inputs();
    let spilling = kernels(&sandbox, "inspect ncu_local_bytes.csv --spilling");
    assert_eq!(spilling.iter().map(|kernel| &kernel["name"]).collect::<Vec<_>>(), ["thrashes()"]);
    sandbox.run("inspect ncu_source_page.csv").exits(2).says("source page").says("--page raw");
}

#[test]
fn a_name_has_a_bounded_length() {
    let sandbox = with_inputs();
    for command in ["inspect", "inspect --json", "explain", "diff fragment.log --json"] {
        let shown = sandbox.run(&format!("{command} name_that_expands.log")).says("k(P<int, int>").stdout;
        assert!(shown.len() < 20_000, "{command}: {} bytes", shown.len());
    }
}

#[test]
fn totals_are_of_the_whole_input() {
    let sandbox = Sandbox::new();
    sandbox.write("k.log", [log_of("a", 255, 8), log_of("b", 255, 16), log_of("c", 32, 0)].concat());
    for (filter, shown) in [("--top 1", 1), ("--spilling", 2)] {
        let command = format!("inspect k.log {filter}");
        sandbox.run(&command).exits(0).says(&format!("3 kernels, 2 that spill or may; {shown} shown"));
        let listing = sandbox.run(&format!("{command} --json")).json();
        assert_eq!(listing["totals"], json!({"kernels": 3, "may_spill": 2, "cannot_launch": 0}));
        assert_eq!(listing["kernels"].as_array().unwrap().len(), shown);
    }
}

#[test]
fn control_characters_reach_no_output() {
    let sandbox = Sandbox::new();
    let noisy = "bell\x07.log";
    sandbox.write(noisy, log_of("marked\x1b]0;title\x07\x08\u{9b}", 255, 8) + "ptxas warning : odd\x07\n");
    sandbox.write("quiet.log", log_of("k", 32, 0));
    let commands = [
        "inspect quiet.log",
        "inspect --json",
        "explain",
        "explain --json",
        "diff quiet.log",
        "diff --markdown quiet.log",
        "diff --json quiet.log",
    ];
    for command in commands {
        let ran = sandbox.run(&format!("{command} {noisy}")).says("marked");
        let shown = (ran.stdout + &ran.stderr).replace('\n', "");
        assert!(!shown.contains(char::is_control), "{command}: {shown:?}");
    }
}

#[test]
fn an_array_behind_a_generic_pointer_is_not_counted_as_none() {
    let sandbox = Sandbox::new();
    copy_fixture(&sandbox, "ptx/frame_is_not_spill.ptx", "k.ptx");
    write_edited(&sandbox, "k.ptx", "k.ptx", "mov.u64 %t, tab", "cvta.local.u64 %t, tab");
    write_edited(&sandbox, "k.ptx", "k.ptx", ".local.u32", ".u32");
    run_nvidia(&sandbox, "ptxas", "-O0 -arch=sm_90 k.ptx -o k.cubin");
    sandbox
        .run("inspect k.cubin --spilling")
        .exits(0)
        .says("an array of 32 bytes lives")
        .says("1 that spill or may");
}
