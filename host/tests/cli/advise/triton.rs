//! Triton's cache, and its cubins alone.

use super::{advice, advice_with, compile_norm, footprint, only_kernel};
use crate::common::Sandbox;

/// With all its registers in use, and its block as large as can be.
const WIDE: u32 = 65536;

#[test]
fn the_cached_build_is_reproduced_and_the_advice_is_what_triton_then_builds() {
    let sandbox = Sandbox::new();
    compile_norm(&sandbox, "cache", 8192, r#"num_warps=1, ptx_options="--register-usage-level=2""#);
    let cached = only_kernel(&sandbox, "inspect cache");
    let kernel = only_kernel(&sandbox, "advise cache --try-ptxas none");
    assert_eq!(kernel["build"]["reproduced"], true);
    assert_eq!([&kernel["digest"], &kernel["config"]], [&cached["digest"], &cached["config"]]);
    assert_ne!(kernel["build"]["assembler"], "ptxas 13.5.79", "Triton brings a ptxas of its own");

    let first = &advice(&kernel)[0];
    assert_eq!([&first["reorders_sums"], &first["can_be_written"]], [true, true]);
    let [threads, bytes] = ["threads", "spill_store_bytes"].map(|field| cached[field].as_u64().unwrap());
    assert_eq!(first["gains"][0], format!("spill stores fall from {} to 0 bytes a block", threads * bytes));
    let keywords = first["change"].as_str().unwrap().strip_prefix("launch with ").unwrap().trim_matches('`');
    let options = format!(r#"{{"ptx_options": "--register-usage-level=2"}}, {keywords}"#);
    compile_norm(&sandbox, "followed", 8192, &options);
    assert_eq!(footprint(&only_kernel(&sandbox, "inspect followed")), footprint(&first["after"]));
}

#[test]
fn more_warps_are_not_praised_for_sharing_out_the_same_spills() {
    let sandbox = Sandbox::new();
    compile_norm(&sandbox, "cache", WIDE, "num_warps=16, maxnreg=128");
    compile_norm(&sandbox, "doubled", WIDE, "num_warps=32, maxnreg=64");
    let kernel = only_kernel(&sandbox, "advise cache --try-ptxas none");
    let doubled = only_kernel(&sandbox, "inspect doubled");
    let [old, new] = [&kernel, &doubled].map(|figures| figures["spill_store_bytes"].as_u64().unwrap());
    assert!(new < old && 2 * new > old, "a thread spills less, and a block more: {old}, {new}");
    assert!(advice(&kernel).iter().all(|one| one["after"]["threads"] != 1024), "{kernel:#}");
    assert_eq!(kernel["leave_it"], false);
}

#[test]
fn a_cubin_alone_is_enough_and_what_triton_cannot_ask_for_says_so() {
    let sandbox = Sandbox::new();
    let ttir = compile_norm(&sandbox, "cache", WIDE, "num_warps=32, enable_fp_fusion=False");
    std::fs::copy(ttir.with_extension("cubin"), sandbox.path("alone.cubin")).unwrap();
    let cached = only_kernel(&sandbox, "inspect cache");
    let shared = &cached["dynamic_shared_bytes"];
    let command = format!("advise alone.cubin --dynamic-shared {shared} --try-ptxas none --cubins saved");
    let kernel = only_kernel(&sandbox, &command);
    assert_eq!([&kernel["build"]["reproduced"], &kernel["digest"]], [&true.into(), &cached["digest"]]);

    let with_flags = advice_with(&kernel, r#"launch with `ptx_options="-O1"`"#);
    compile_norm(&sandbox, "followed", WIDE, r#"num_warps=32, enable_fp_fusion=False, ptx_options="-O1""#);
    assert_eq!(footprint(&only_kernel(&sandbox, "inspect followed")), footprint(&with_flags["after"]));

    let to_shared = advice_with(&kernel, "enable_smem_spilling");
    assert_eq!(to_shared["can_be_written"], false);
    assert_eq!(to_shared["after"]["dynamic_shared_bytes"], 0);
    let saved = only_kernel(&sandbox, &format!("inspect {}", to_shared["cubin"].as_str().unwrap()));
    assert!(saved["shared_spill_store_bytes"].as_u64() > Some(0));
    assert_eq!(footprint(&saved), footprint(&to_shared["after"]));
    let can_be_written: Vec<bool> = advice(&kernel).iter().map(|one| one["can_be_written"] == true).collect();
    assert!(can_be_written.is_sorted_by(|earlier, later| earlier >= later));
    sandbox.run(&command).says("`tilespill tune` and `run` can apply it");
}

#[test]
fn a_cache_is_advised_on_for_another_gpu() {
    let sandbox = Sandbox::new();
    compile_norm(&sandbox, "cache", 1024, "num_warps=4");
    let kernel = only_kernel(&sandbox, "advise cache --arch sm_120");
    assert_eq!(kernel["digest"], only_kernel(&sandbox, "inspect cache --arch sm_120")["digest"]);
    assert!(kernel["build"]["reproduced"].is_null());
}

#[test]
fn a_kernel_in_clusters_is_built_again_as_it_was_cached() {
    let sandbox = Sandbox::new();
    compile_norm(&sandbox, "cache", 8192, "num_warps=1, num_ctas=2");
    let rebuilt = only_kernel(&sandbox, "inspect cache --assembler ptxas");
    assert!(rebuilt["registers"].is_u64() && rebuilt["launches"] == true, "{rebuilt:#}");
}
