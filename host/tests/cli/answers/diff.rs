use super::{
    TRITON_CUBIN, TRITON_PTX, copy_fixture, log_of, run_nvidia, run_old_ptxas, with_inputs, write_edited,
};
use crate::common::Sandbox;
use crate::fixture;

#[track_caller]
fn assert_unchanged(sandbox: &Sandbox, old: &str, new: &str) {
    let ran = sandbox.run(&format!("diff {old} {new}"));
    let is_unchanged = ran.status == 0 && ran.stdout.starts_with("0 kernels regressed, 0 changed");
    assert!(is_unchanged, "{old} against {new}:\n{}{}", ran.stdout, ran.stderr);
}

#[test]
fn what_costs_more_regresses() {
    let sandbox = with_inputs();
    let answers = [
        ("demangled_baseline.log demangled.log", "spill stores +416"),
        ("spills_outside_loop.ptx spills_inside_loop.ptx", "spills inside a loop +512"),
        ("few_registers.ptx more_registers_with_bounds.ptx", "fewer warps fit"),
    ];
    for (sides, reason) in answers {
        sandbox.run(&format!("diff {sides} --allow-unknown")).exits(1).says(reason);
    }
    sandbox.run("diff spills_inside_loop.ptx spills_outside_loop.ptx").exits(0).says("1 changed");

    sandbox.write("few.log", log_of("k", 32, 0));
    sandbox.write("many.log", log_of("k", 96, 0));
    sandbox.run("diff few.log many.log").exits(1).says("20 warps an SM, not 64");
}

#[test]
fn a_callees_stack_counts_after_linking() {
    let sandbox = with_inputs();
    for words in [0, 1024] {
        run_nvidia(&sandbox, "ptxas", &format!("-c -arch=sm_90 callee_array_{words}.ptx -o {words}.o"));
        let log = run_nvidia(&sandbox, "nvlink", &format!("-v -arch=sm_90 {words}.o -o {words}.cubin"));
        sandbox.write(&format!("{words}.log"), log);
    }
    for form in ["cubin", "log"] {
        sandbox.run(&format!("diff 0.{form} 1024.{form}")).exits(1).says("stack with its callees +4104");
    }
    assert_unchanged(&sandbox, "1024.log", "1024.cubin");
}

#[test]
fn spills_may_move_to_shared_memory_and_not_back() {
    let sandbox = with_inputs();
    let local = "advice_shows_no_difference.ptx";
    sandbox.run(&format!("advise {local} --try-ptxas none --write shared.ptx")).exits(0);
    assert!(sandbox.read("shared.ptx").contains("enable_smem_spilling"));
    sandbox.run(&format!("diff {local} shared.ptx")).exits(0).says("1 changed");
    sandbox.run(&format!("diff shared.ptx {local}")).exits(1).says("spill stores +120");

    for (ptx, log) in [(local, "local.log"), ("shared.ptx", "shared.log")] {
        sandbox.write(log, run_nvidia(&sandbox, "ptxas", &format!("-v -arch=sm_75 {ptx}")));
    }
    sandbox.run("diff local.log shared.log --threads 512").exits(0);
    // In smaller blocks, that shared memory would cost warps.
    sandbox.run("diff local.log shared.log").exits(1).says("give --threads");
}

#[test]
fn one_build_passes_against_itself_in_every_pair_of_forms() {
    let sandbox = with_inputs();
    copy_fixture(&sandbox, "ptx/recursion_stack.ptx", "recursion_stack.ptx");
    for build in ["spills_inside_loop", "frame_cumulative", "recursion_stack", "local_array"] {
        let log = run_nvidia(&sandbox, "ptxas", &format!("-v -arch=sm_90 {build}.ptx -o {build}.cubin"));
        sandbox.write(&format!("{build}.txt"), log);
        sandbox
            .write(&format!("{build}.saved"), sandbox.run(&format!("inspect {build}.cubin --json")).stdout);
        let forms = ["ptx", "cubin", "txt", "saved"].map(|form| format!("{build}.{form}"));
        for old in &forms {
            for new in &forms {
                assert_unchanged(&sandbox, old, new);
            }
        }
    }
    assert_unchanged(&sandbox, "frame_cumulative.log", "frame_cumulative.ptx");
}

#[test]
fn tritons_ptx_passes_against_its_cubin() {
    let sandbox = Sandbox::new();
    copy_fixture(&sandbox, TRITON_PTX, "k.ptx");
    copy_fixture(&sandbox, TRITON_CUBIN, "k.cubin");
    assert_unchanged(&sandbox, "k.ptx", "k.cubin");
    assert_unchanged(&sandbox, "k.cubin", "k.ptx");
}

#[test]
fn the_folder_of_a_build_changes_nothing() {
    let sandbox = with_inputs();
    // This is all that differs in nvcc's PTX from another folder.
    write_edited(&sandbox, "moved.ptx", "static_names.ptx", "3c333a30", "6fa961b4");
    for build in ["static_names", "moved"] {
        run_nvidia(&sandbox, "ptxas", &format!("-c -arch=sm_90 {build}.ptx -o {build}.cubin"));
    }
    sandbox
        .run("diff static_names.cubin moved.cubin")
        .exits(0)
        .says("0 changed within the thresholds, 3 unchanged");
}

#[test]
fn unmarked_spills_fail_unless_the_code_is_identical() {
    let sandbox = with_inputs();
    write_edited(&sandbox, "calm.ptx", "few_registers.ptx", ".entry k", ".entry calm");
    for folder in ["old", "new", "copy"] {
        std::fs::create_dir(sandbox.path(folder)).unwrap();
        run_old_ptxas(&sandbox, &format!("-arch=sm_90 calm.ptx -o {folder}/calm.cubin"));
    }
    for folder in ["new", "copy"] {
        run_old_ptxas(&sandbox, &format!("-arch=sm_90 spills_inside_loop.ptx -o {folder}/k.cubin"));
    }
    sandbox.run("diff old new").exits(1).says("a regression cannot be ruled out").says("--allow-unknown");
    sandbox.run("diff old new --allow-unknown").exits(0).says("a regression cannot be ruled out");
    assert_unchanged(&sandbox, "new", "copy");

    // The bounds are the same, and the code is not.
    run_old_ptxas(&sandbox, "-arch=sm_90 spills_outside_loop.ptx -o outside.cubin");
    sandbox.run("diff outside.cubin new/k.cubin").exits(1);
}

#[test]
fn only_a_whole_listing_is_a_side() {
    let sandbox = Sandbox::new();
    sandbox.write("old.log", log_of("a", 255, 16) + &log_of("b", 32, 0));
    sandbox.write("new.log", log_of("a", 255, 16) + &log_of("b", 32, 8));
    sandbox.write("diff.json", sandbox.run("diff old.log new.log --json").exits(1).stdout);
    sandbox.run("diff diff.json new.log").exits(2).says("the output of `diff --json`");

    sandbox.write("top.json", sandbox.run("inspect new.log --top 1 --json").exits(0).stdout);
    sandbox.run("diff old.log top.json").exits(1).says("it leaves out 1 kernel");
    assert_unchanged(&sandbox, "top.json", "top.json");
}

#[test]
fn a_baseline_of_the_first_release_still_serves() {
    let sandbox = with_inputs();
    copy_fixture(&sandbox, "released/baseline.json", "baseline.json");
    std::os::unix::fs::symlink(fixture("released/run/artifacts"), sandbox.path("build")).unwrap();
    sandbox.run("diff baseline.json build").exits(0).says("0 changed within the thresholds, 6 unchanged");
    sandbox.write("worse.log", log_of("unroll", 32, 400));
    sandbox.run("diff baseline.json worse.log").exits(1).says("spill stores +80");
    assert_unchanged(&sandbox, "frame_cumulative_first_release.json", "frame_cumulative.log");
}

#[test]
fn a_rise_in_executed_spills_regresses() {
    let sandbox = with_inputs();
    copy_fixture(&sandbox, "ncu/ncu_raw_complete.csv", "old.csv");
    write_edited(&sandbox, "new.csv", "old.csv", "207,499,776", "207,500,776");
    sandbox.run("diff old.csv new.csv").exits(1).says("executed spills +1000");
    sandbox.run("diff new.csv old.csv").exits(0);
    assert_unchanged(&sandbox, "old.csv", "old.csv");

    write_edited(&sandbox, "more.csv", "ncu_local_bytes.csv", "900.0", "950.0");
    sandbox.run("diff ncu_local_bytes.csv more.csv").exits(1).says("1 kernel regressed");
}

#[test]
fn exports_of_other_metrics_are_paired_by_their_registers() {
    let sandbox = Sandbox::new();
    copy_fixture(&sandbox, "ncu/ncu_details_metric_alone.csv", "old.csv");
    copy_fixture(&sandbox, "ncu/ncu_raw_complete.csv", "new.csv");
    sandbox.run("diff old.csv new.csv").exits(1).says("0 kernels regressed").says("cannot be ruled out");
}

#[test]
fn markdown_leads_with_regressions_and_fits_a_comment() {
    let sandbox = Sandbox::new();
    let improved = |spilled: u32| -> String {
        (0..3000).map(|number| log_of(&format!("a{number}_{}", "long".repeat(20)), 255, spilled)).collect()
    };
    sandbox.write("old.log", improved(16) + &log_of("z", 255, 0));
    sandbox.write("new.log", improved(8) + &log_of("z", 255, 8));
    let comment = sandbox.run("diff old.log new.log --markdown").exits(1).says("more kernels").stdout;
    assert!(comment.len() < 60_000, "{} bytes", comment.len());
    let first_row = comment.lines().filter(|line| line.starts_with('|')).nth(2).unwrap();
    assert!(first_row.starts_with("| regressed |") && first_row.contains("| z |"), "{first_row}");
}
