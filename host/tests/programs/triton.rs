//! A kernel from a real Triton cache, launched as Triton launches it.

use crate::common::Ran;
use crate::rig::{Kernels, Rig, assert_says, number};
use crate::stand_in::{fixture, tool_with};
use serde_json::Value;

/// The stand-in's twin of the kernel has the same.
const WIDTH: u32 = 32768;

/// A rig whose program has Triton's cache, and the scenario that launches the row norm in it.
pub fn with_norm() -> (Rig, String) {
    with_changed_norm(|source| source)
}

pub fn with_changed_norm(change: fn(String) -> String) -> (Rig, String) {
    let rig = Rig::new().with("TRITON_CACHE_DIR", "cache");
    let sandbox = &rig.sandbox;
    sandbox.write("norm.py", change(std::fs::read_to_string(fixture("advise/norm.py")).unwrap()));
    let mut python = sandbox.program("python3", &format!("-S norm.py {WIDTH} num_warps=4"));
    python.env("PYTHONPATH", tool_with("triton", &["triton-3.9.0.dist-info"]));
    python.env("TRITON_CACHE_DIR", sandbox.path("cache")).env("TRITON_HOME", sandbox.path("home"));
    Ran::of(&mut python).exits(0);

    let mut files = walkdir::WalkDir::new(sandbox.path("cache")).into_iter().map(Result::unwrap);
    let cubin = files.find(|file| file.file_name() == "norm.cubin").unwrap().into_path();
    let metadata: Value =
        serde_json::from_slice(&std::fs::read(cubin.with_extension("json")).unwrap()).unwrap();
    let within_sandbox = cubin.strip_prefix(sandbox.path("")).unwrap().display();
    let scenario = format!("triton={within_sandbox},128,{}", metadata["shared"]);
    (rig, scenario)
}

#[test]
fn a_rewrite_is_swapped_in_under_the_programs_own_launch_unless_rewrites_are_turned_off() {
    let (rig, scenario) = with_norm();
    let tuned = rig.tune("", &scenario);
    assert_says(&tuned.only("norm", "tuned")["swap"]["change"], "rewrite its PTX by strategy");
    rig.plain_output(&scenario);
    let alone = rig.launches("norm").remove(0);
    rig.run_unchanged("run --with out", &scenario).says("swapped norm: rewrite its PTX");
    for launch in rig.launches("norm") {
        assert_eq!((launch.threads, launch.shared_bytes), (alone.threads, alone.shared_bytes));
        assert!(launch.spills < alone.spills);
    }

    let by_flags = rig.run("tune out --json --try-ptxas none --no-rewrite").exits(0).json();
    assert_says(&Kernels(by_flags).only("norm", "tuned")["swap"]["change"], "enable_smem_spilling");
}

#[test]
fn other_warps_are_tried_only_with_a_tolerance_and_are_given_as_a_change_to_the_source() {
    let (rig, scenario) = with_norm();
    let exact = rig.tune("", &scenario);
    assert_eq!(exact.all()[0]["identical"], true, "{:#}", exact.0);
    assert!(rig.launches("norm").iter().all(|launch| launch.threads == 128));
    rig.run_unchanged("run --with out", &scenario);

    // The capture holds all that is needed to build it again.
    std::fs::rename(rig.sandbox.path("cache"), rig.sandbox.path("away")).unwrap();
    let tuned = Kernels(rig.run("tune out --json --try-ptxas none --tolerance 0.01").exits(0).json());
    std::fs::rename(rig.sandbox.path("away"), rig.sandbox.path("cache")).unwrap();
    let norm = tuned.only("norm", "tuned");
    assert_says(&norm["change"], "num_warps=");
    assert_eq!(norm["identical"], false);

    assert_says(&norm["message"], "make this change in the source, since it needs another launch");

    // `run` still has the best of those that take the program's launch.
    assert_says(&norm["swap"]["change"], "rewrite its PTX");
    assert!(number(&norm["swap"]["gain"]) < number(&norm["gain"]), "{norm:#}");
    rig.plain_output(&scenario);
    let alone = rig.launches("norm").remove(0);
    rig.run_unchanged("run --with out", &scenario).says("swapped norm");
    for launch in rig.launches("norm") {
        assert_eq!((launch.threads, launch.shared_bytes), (alone.threads, alone.shared_bytes));
        assert!(launch.spills < alone.spills);
    }
}

#[test]
fn one_more_block_is_tried_together_with_spills_to_shared_memory() {
    let (rig, scenario) = with_norm();
    // Only a variant that is rejected is listed.
    let tuned = rig.with("STAND_IN_WRONG", "-e norm").tune("", &scenario);
    let rejected = tuned.only("norm", "kept")["rejected"].as_array().unwrap();
    let mut changes = rejected.iter().map(|variant| variant["change"].as_str().unwrap());
    // The kernel has collapsed to 32 registers, so the next step down is 24.
    assert!(
        changes.any(|it| it.contains("maxnreg=24") && it.contains("enable_smem_spilling")),
        "{rejected:#?}"
    );
}
