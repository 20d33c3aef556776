//! What a frame holds, and that every command says the same of it.

use super::{kernel, line_of, list, run_nvcc, with_cases};
use serde_json::json;

#[test]
fn an_index_from_data_is_blamed_on_its_line_and_never_on_unrolling() {
    let sandbox = with_cases("why");
    for (file, name, bytes, line) in [
        ("array_by_lane.cu", "m", 64, 5),
        ("array_unnamed.cu", "kids", 128, 17),
        ("array_no_loop.cu", "shape", 192, 8),
    ] {
        let found = kernel(&sandbox, &format!("{file} --arch sm_90"));
        let [part] = list(&found["frame"]) else { panic!("{found:#}") };
        assert_eq!(
            ["kind", "name", "bytes", "line"].map(|it| &part[it]),
            [&json!("array"), &json!(name), &json!(bytes), &json!(line)]
        );
        for command in ["why", "inspect", "advise", "explain", "inspect --sarif"] {
            let ran = sandbox.run(&format!("{command} {file} --arch sm_90")).exits(0);
            let said = ran
                .says(&format!("`{name}` of {bytes} bytes"))
                .says(&format!("{file}:{line}"))
                .says("comes from data")
                .stdout;
            let without_the_source = said.lines().filter(|line| !line.contains("#pragma"));
            assert!(
                without_the_source.clone().all(|it| !it.contains("unroll") && !it.contains("nothing to do")),
                "{said}"
            );
        }
        let sarif = sandbox.run(&format!("inspect {file} --sarif")).json();
        assert_eq!(
            sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"],
            line
        );
    }
    // The machine code alone shows where an index comes from.
    run_nvcc(&sandbox, "-c -arch=sm_90 array_by_lane.cu");
    sandbox.run("inspect array_by_lane.o").exits(0).says("an array of 64 bytes").says("comes from data");
}

#[test]
fn each_part_has_its_kind_its_line_and_its_cure() {
    let sandbox = with_cases("why");
    for (name, index, kind, marker, cure) in [
        ("counted", 0, "array", "// counted", "#pragma unroll"),
        ("open_count", 0, "array", "// open_count", "over the whole array"),
        ("two_arrays", 0, "array", "// by_argument", "a constant of the build"),
        ("two_arrays", 1, "array", "// by_thread", "select"),
        ("prints", 0, "call", "// prints", "leave the call out"),
        ("sine", 0, "helper", "// sine", "sinpi"),
        ("recurses", 0, "call", "// recurses", "into a loop"),
        ("too_large", 0, "array", "// too_large", "too large for registers"),
        ("writes_a_parameter", 0, "parameter_copy", "// writes_a_parameter", "only read the parameter"),
        ("passes", 0, "call", "// passes", "__forceinline__"),
    ] {
        let found = kernel(&sandbox, &format!("frames.cu -D UNROLL=1 --arch sm_90 --kernel {name}"));
        let part = &found["frame"][index];
        let is_right = part["kind"] == kind && part["line"] == line_of(&sandbox, "frames.cu", marker);
        assert!(is_right && part["cure"].as_str().unwrap().contains(cure), "{name}: {:#}", found["frame"]);
    }
    let frame_of = |name: &str| {
        let found = kernel(&sandbox, &format!("frames.cu -D UNROLL=1 --arch sm_90 --kernel {name}"));
        Vec::from_iter(list(&found["frame"]).iter().map(|part| format!("{} {}", part["name"], part["bytes"])))
    };
    assert_eq!(frame_of("two_arrays"), ["\"large\" 160", "\"small\" 32"]);
    assert_eq!(frame_of("sorted"), ["\"best\" 64", "\"where\" 64"]);
    let beside = kernel(&sandbox, "frames.cu -D UNROLL=1 --arch sm_100 --kernel beside_an_angle");
    let mut kinds = Vec::from_iter(list(&beside["frame"]).iter().map(|part| part["kind"].as_str().unwrap()));
    kinds.sort_unstable();
    assert_eq!(kinds, ["array", "helper"]);
    assert_eq!(frame_of("passes"), ["\"filled\" 32"]);
    let values =
        &kernel(&sandbox, "frames.cu -D UNROLL=1 --arch sm_90 --kernel passes")["peaks"][0]["values"];
    assert!(list(values).iter().all(|it| it["name"] != "filled"), "{values:#}");
    assert_eq!(kernel(&sandbox, "frames.cu -D UNROLL=24 --kernel counted")["frame"], json!([]));

    // An H100 took that much more memory at the first launch of such a kernel, with the 1 KiB of each thread that it always holds.
    let huge = kernel(&sandbox, "frames.cu -D UNROLL=1 --arch sm_90 --kernel huge");
    assert_eq!(huge["reserved"], json!({"gpu": "an H100", "bytes": 8192_u64 * 2048 * 132}));
    assert!(kernel(&sandbox, "frames.cu -D UNROLL=1 --arch sm_90 --kernel sorted")["reserved"].is_null());
}

#[test]
fn frames_are_alike_only_if_one_cure_ends_them() {
    let sandbox = with_cases("why");
    run_nvcc(&sandbox, "-dc -lineinfo -arch=sm_90 -DUNROLL=1 frames.cu");
    assert_eq!(kernel(&sandbox, "frames.o --kernel tangent")["frame"][0]["kind"], "helper");
    run_nvcc(&sandbox, "-ptx -lineinfo -arch=sm_90 -DUNROLL=1 frames.cu");
    let said =
        sandbox.run("explain frames.ptx").exits(1).says("select").says("sinpi").says("too large").stdout;
    let to_unroll = said.split("\n\n").find(|it| it.contains("#pragma unroll")).unwrap();
    assert!(to_unroll.contains("counted: ") && !to_unroll.contains("likewise"), "{said}");
}

#[test]
fn a_copy_of_a_parameter_ends_with_the_cure_that_is_given() {
    let sandbox = with_cases("why");
    let part = &kernel(&sandbox, "param_copy.cu --arch sm_90")["frame"][0];
    assert_eq!(
        [&part["kind"], &part["name"], &part["bytes"]],
        [&json!("parameter_copy"), &json!("map"), &json!(176)]
    );
    sandbox.run("advise param_copy.cu --arch sm_90").exits(0).says("__grid_constant__");
    assert_eq!(kernel(&sandbox, "param_copy.cu --arch sm_90 -DHOW=__grid_constant__")["frame"], json!([]));
}

#[test]
fn a_call_into_the_driver_is_named_even_where_it_leaves_no_frame() {
    let sandbox = with_cases("why");
    for (file, bytes) in [("tma_helper_call.ptx", 8), ("tma_helper_call_bulk.ptx", 0)] {
        let found = kernel(&sandbox, file);
        let [part] = list(&found["frame"]) else { panic!("{found:#}") };
        assert!(
            part["kind"] == "helper"
                && part["bytes"] == bytes
                && part["line"] == line_of(&sandbox, file, "cp.async")
        );
        for command in ["inspect", "advise", "explain"] {
            sandbox
                .run(&format!("{command} {file}"))
                .exits(0)
                .says("__cuda_syscall_cp_async_bulk")
                .says("copy into `.shared::cta`");
        }
        sandbox.write(file, sandbox.read(file).replace(".shared::cluster", ".shared::cta"));
        assert_eq!(kernel(&sandbox, file)["frame"], json!([]));
    }
}
