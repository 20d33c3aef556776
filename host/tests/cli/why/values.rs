//! Which variables are alive at the peak.

use super::{kernel, kernels, line_of, list, run_nvcc, run_triton, sum, with_cases};
use crate::common::{Ran, Sandbox};
use serde_json::Value;
use tilespill_core::Toolchain;

/// `answer` gives each variable's words, and the lines that may be blamed for it.
#[track_caller]
pub fn assert_finds(kernel: &Value, answer: &Value) {
    let peak = &kernel["peaks"][0];
    for (name, expected) in answer.as_object().unwrap() {
        let (words, lines) = (expected[0].as_u64().unwrap(), list(&expected[1]));
        let named = sum(peak, "words", |it| it["name"] == **name && lines.contains(&it["line"]));
        // While a loop updates a variable, a part of it is held both old and new.
        assert!(10 * named >= 9 * words && 4 * named <= 5 * words, "{named} of {name}'s {words} in {peak:#}");
    }
    assert_eq!(sum(peak, "words", |_| true), peak["words"]);
    assert!(
        peak["words"].as_u64().unwrap() - peak["spilled"].as_u64().unwrap()
            <= kernel["registers"].as_u64().unwrap()
    );
}

fn answers(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("answers.json")).unwrap()
}

#[test]
fn the_arrays_of_cuda_and_rust_are_named_on_every_generation() {
    let sandbox = with_cases("why");
    for file in ["three.cu", "wide.cu", "outer.cu", "three.rs", "iters.rs"] {
        let found = kernels(&sandbox, &format!("{file} --arch sm_80,sm_90,sm_100,sm_120"));
        assert_eq!(found.len(), 4);
        found.iter().for_each(|kernel| assert_finds(kernel, &answers(&sandbox)[file]));
    }
}

#[test]
fn tritons_tensors_are_named_also_when_built_again_for_blackwell() {
    let sandbox = with_cases("why");
    run_triton(&sandbox, "cache", "write_cache.py 90 three mixed dots");
    for (case, answer) in answers(&sandbox).as_object().unwrap() {
        let Some(name) = case.strip_prefix("tensors.py:").and_then(|rest| rest.split(' ').next()) else {
            continue;
        };
        let gpus = if name == "dots" { "sm_90" } else { "sm_90,sm_120" };
        kernels(&sandbox, &format!("cache --kernel {name} --arch {gpus}"))
            .iter()
            .for_each(|it| assert_finds(it, answer));
    }
    let peak = &kernel(&sandbox, "cache --kernel mixed")["peaks"][0];
    let life =
        |name: &str| list(&peak["values"]).iter().find(|it| it["name"] == name).unwrap()["life"].clone();
    assert_eq!([life("cold"), life("d")], ["held", "carried"]);
}

#[test]
fn spills_to_shared_memory_are_spills() {
    let sandbox = with_cases("why");
    let pragma = "float a[NA], c[NC]; asm volatile(\".pragma \\\"enable_smem_spilling\\\";\");";
    sandbox.write("three.cu", sandbox.read("three.cu").replace("float a[NA], c[NC];", pragma));
    let found = kernel(&sandbox, "three.cu --arch sm_90");
    assert!(found["shared_spill_store_bytes"].as_u64() > Some(0), "{found:#}");
    assert_finds(&found, &answers(&sandbox)["three.cu"]);
    assert_eq!(found["peaks"][0]["words"], 284);
}

#[test]
fn a_peak_in_a_callee_holds_what_the_kernel_keeps() {
    let sandbox = with_cases("why");
    let found = kernel(&sandbox, "callee.cu --arch sm_90");
    let [peak] = list(&found["peaks"]) else { panic!("{found:#}") };
    assert_eq!(peak["function"], "mix(float const*, int)");
    assert_eq!(["inner", "kept"].map(|name| sum(peak, "words", |it| it["name"] == name)), [56, 20]);
    assert!(peak["spilled"].as_u64() >= Some(12));
}

#[test]
fn each_role_has_a_peak_and_the_tightest_is_first() {
    let sandbox = with_cases("why");
    run_triton(&sandbox, "cache", "write_cache.py 100 attention");
    let found = kernel(&sandbox, "cache");
    let peaks = list(&found["peaks"]);
    let holding =
        |name: &str| peaks.iter().position(|peak| sum(peak, "words", |it| it["name"] == name) >= 96);
    assert!(holding("acc") == Some(0) && holding("scores") > Some(0), "{found:#}");
    assert!(peaks[0]["spilled"].as_u64() > Some(0) && peaks[0]["registers"] != peaks[1]["registers"]);
    // Its sums come from tensor memory, which is no place to load them from again.
    assert_eq!(found["changes"][0]["kind"], "smaller_tile");
}

#[test]
fn a_cubin_alone_gives_no_wrong_name_for_a_helper_with_several_calls() {
    let sandbox = with_cases("why");
    run_nvcc(&sandbox, "-cubin -lineinfo -arch=sm_90 wide.cu");
    let peak = &kernel(&sandbox, "wide.cubin")["peaks"][0];
    for (name, expected) in answers(&sandbox)["wide.cu"].as_object().unwrap() {
        let (named, words) = (sum(peak, "words", |it| it["name"] == **name), expected[0].as_u64().unwrap());
        assert!(4 * named >= 3 * words && 4 * named <= 5 * words, "{named} of {name} in {peak:#}");
    }
}

#[test]
fn a_source_that_was_edited_or_is_gone_gives_lines_and_no_names() {
    let sandbox = with_cases("why");
    run_nvcc(&sandbox, "-ptx -lineinfo -arch=sm_90 three.cu");
    let source = sandbox.read("three.cu");
    let names = || {
        list(&kernel(&sandbox, "three.ptx")["peaks"][0]["values"])
            .iter()
            .filter(|it| it["name"].is_string())
            .count()
    };
    assert_eq!(names(), 3);
    // Every line and column still fits, but two arrays have changed places.
    sandbox.write("three.cu", source.replace("a[", "?[").replace("c[", "a[").replace("?[", "c["));
    assert_eq!(names(), 0);

    // The input is touched, and its source is found beside it.
    let moved =
        sandbox.read("three.ptx").replace(sandbox.path("three.cu").to_str().unwrap(), "/gone/three.cu");
    assert!(moved.contains("/gone/"));
    sandbox.write("three.cu", source.replace('\n', "\r\n") + "// A remark.\r\n");
    sandbox.write("three.ptx", &moved);
    assert_eq!(names(), 3);
    // Each array now stands where the next one did.
    sandbox.write("three.cu", format!("// Two more\n// lines.\n{source}"));
    sandbox.write("three.ptx", &moved);
    assert_eq!(names(), 0);
    std::fs::remove_file(sandbox.path("three.cu")).unwrap();
    sandbox.run("why three.ptx").exits(0).says("three.cu:29").says("is not here or has changed");
}

#[test]
fn a_wheel_is_as_new_as_its_file() {
    let sandbox = with_cases("why");
    run_nvcc(&sandbox, "-c -lineinfo -arch=sm_90 three.cu");
    Ran::of(&mut sandbox.program("python3", "-m zipfile -c k-1-py3-none-any.whl three.o")).exits(0);
    assert_finds(&kernel(&sandbox, "k-1-py3-none-any.whl"), &answers(&sandbox)["three.cu"]);
}

#[test]
fn a_cached_triton_kernel_keeps_its_names_when_the_rest_of_its_file_is_edited() {
    let sandbox = with_cases("why");
    run_triton(&sandbox, "cache", "write_cache.py 90 mixed");
    sandbox.write("tensors.py", sandbox.read("tensors.py") + "# A remark.\n");
    assert_eq!(sum(&kernel(&sandbox, "cache")["peaks"][0], "words", |it| it["name"] == "cold"), 64);
    sandbox.run("why cache").exits(0).says("tensors.py is newer than the build");
}

#[test]
fn a_path_that_is_not_ascii_keeps_its_names() {
    let sandbox = with_cases("why");
    for (file, renamed) in [("three.cu", "josé/ядро.cu"), ("three.rs", "josé/ядро.rs")] {
        sandbox.write(renamed, sandbox.read(file));
        let found = kernel(&sandbox, renamed);
        assert_finds(&found, &answers(&sandbox)[file]);
        assert!(found["peaks"][0]["file"].as_str().unwrap().ends_with(renamed));
    }
}

#[test]
fn without_line_information_it_says_how_to_get_that() {
    let sandbox = with_cases("why");
    run_nvcc(&sandbox, "-c -arch=sm_90 three.cu");
    sandbox.run("why three.o").exits(0).says("holds 283 values").says("-lineinfo");
    run_nvcc(&sandbox, "-ptx -arch=sm_90 three.cu");
    let peak = &kernel(&sandbox, "three.ptx")["peaks"][0];
    for (opcode, words) in [("fma.", 96), ("mad.", 64), ("max.", 120)] {
        assert_eq!(
            sum(peak, "words", |it| it["name"].is_null()
                && it["text"].as_str().is_some_and(|it| it.starts_with(opcode))),
            words
        );
    }
    let of_ptx = kernel(&sandbox, "tma_helper_call.ptx");
    let counter = list(&of_ptx["peaks"][0]["values"]).iter().find(|it| it["life"] == "carried").unwrap();
    assert!(
        counter["name"] == "%i" && counter["line"] == line_of(&sandbox, "tma_helper_call.ptx", "add.u32 %i")
    );
}

#[test]
fn predicates_and_uniform_registers_that_are_parked_are_counted() {
    let sandbox = with_cases("why");
    let masks = kernel(&sandbox, "parked.cu --arch sm_90");
    assert!(masks["predicate_spills"].as_u64() >= Some(9) && masks["spill_store_bytes"] == 0, "{masks:#}");
    assert!(masks["uniform_spills"].is_null() && masks["unknown"]["uniform_spills"].is_string());

    run_nvcc(&sandbox, "-cubin -arch=sm_100a parked.cu");
    let listing =
        Ran::of(&mut sandbox.program(Toolchain::for_tests().nvdisasm().unwrap(), "-c parked.cubin")).stdout;
    let marked = listing.matches("MOV.SPILL").count();
    assert!(marked > 0 && kernel(&sandbox, "parked.cubin --kernel descriptors")["uniform_spills"] == marked);
    assert_eq!(kernel(&sandbox, "parked.cubin --kernel masks")["uniform_spills"], 0);
}
