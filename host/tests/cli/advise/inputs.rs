//! Every command takes what `inspect` takes, and builds it as `inspect` does.

use super::{advice, compile_norm, only_kernel, run_ptxas};
use crate::common::{Ran, Sandbox};
use crate::wheels::write_wheel;
use crate::{SMALL, with_ptx};
use serde_json::Value;

const SPILLING: &str = "collapse_to_32_registers.ptx";

fn each(listing: &Value, list: &str, field: &str) -> Vec<Value> {
    listing[list].as_array().unwrap().iter().map(|one| one[field].clone()).collect()
}

#[test]
fn the_points_of_a_run_get_advice_under_their_names() {
    let sandbox = Sandbox::new();
    sandbox.sweep("run", SMALL, "--no-gpu").exits(0);
    let kernel = only_kernel(&sandbox, "advise run --try-ptxas none --kernel size=48");
    let row = only_kernel(&sandbox, "inspect run --kernel size=48");
    assert_eq!(
        [&kernel["demangled"], &kernel["spill_store_bytes"]],
        [&row["name"], &row["spill_store_bytes"]]
    );
    assert_eq!(kernel["build"]["reproduced"], true);
    assert_eq!(advice(&kernel)[0]["after"]["spill_store_bytes"], 0);

    std::fs::remove_dir_all(sandbox.path("run/artifacts")).unwrap();
    sandbox.run("advise run").exits(2).says("has no cubin there");
}

#[test]
fn several_architectures_are_each_answered_and_a_cubin_that_serves_two_once() {
    let sandbox = with_ptx(&[SPILLING]);
    let advised = sandbox
        .run(&format!("advise {SPILLING} --arch sm_100,sm_90 --try-ptxas none --json"))
        .exits(0)
        .json();
    let mut archs = each(&advised, "kernels", "arch");
    archs.sort_by_key(Value::to_string);
    assert_eq!(archs, ["sm_100", "sm_90"]);
    sandbox.run(&format!("advise {SPILLING} --arch sm_90,sm_100 --write out.ptx")).exits(2).says("--arch");

    run_ptxas(&sandbox, &format!("-arch=sm_100 -lineinfo {SPILLING} -o k.cubin"));
    sandbox.write("k.ptx", sandbox.read(SPILLING));
    assert_eq!(
        only_kernel(&sandbox, "advise k.cubin --arch sm_100,sm_103 --try-ptxas none")["build"]["reproduced"],
        true
    );

    let explained = sandbox.run("explain k.cubin --arch sm_90,sm_100 --json").exits(1).json();
    assert_eq!(
        [&explained["findings"][0]["id"], &explained["findings"][0]["arch"]],
        ["cubin-for-another-gpu", "sm_90"]
    );
    assert!(each(&explained, "findings", "arch")[1..].iter().all(|arch| arch == "sm_100"));
}

#[test]
fn standard_input_and_an_entry_in_a_wheel_get_advice() {
    let sandbox = with_ptx(&[SPILLING]);
    let piped = std::fs::File::open(sandbox.path(SPILLING)).unwrap();
    Ran::of(sandbox.command("advise - --try-ptxas none").stdin(piped)).exits(0).says(".minnctapersm 1");

    let ttir = compile_norm(&sandbox, "cache", 8192, "num_warps=1");
    let files = ["cubin", "ptx", "json", "ttir"]
        .map(|it| (format!("k/norm.{it}"), std::fs::read(ttir.with_extension(it)).unwrap()));
    write_wheel(
        &sandbox,
        "k.whl",
        &Vec::from_iter(files.iter().map(|(name, bytes)| (name.as_str(), &bytes[..]))),
    );
    let [of_wheel, of_cache] =
        ["k.whl", "cache"].map(|input| only_kernel(&sandbox, &format!("advise {input} --try-ptxas none")));
    assert!(advice(&of_wheel)[0]["key"].as_str().unwrap().contains("num_warps="), "{of_wheel:#}");
    assert_eq!(each(&of_wheel, "advice", "key"), each(&of_cache, "advice", "key"));
}

#[test]
fn tile_ir_bytecode_is_inspected_and_explained() {
    let sandbox = Sandbox::new();
    std::fs::copy(compile_norm(&sandbox, "cache", 8192, ""), sandbox.path("norm.ttir")).unwrap();
    for output in ["--bytecode --out norm.tilebc", "--out norm.cubin"] {
        sandbox.run(&format!("lower norm.ttir --arch sm_90 --occupancy-hint 8 {output}")).exits(0);
    }
    sandbox.run("inspect norm.tilebc").exits(2).says("--arch");
    let [of_bytecode, of_cubin] =
        ["norm.tilebc --arch sm_90", "norm.cubin"].map(|it| only_kernel(&sandbox, &format!("inspect {it}")));
    assert_eq!(of_bytecode["digest"], of_cubin["digest"]);
    sandbox.run("explain norm.tilebc --arch sm_90").says("bytes of");
}

#[test]
fn tritons_ptx_gets_the_same_flags_from_every_command() {
    let sandbox = Sandbox::new();
    let ttir = compile_norm(&sandbox, "cache", 32768, "num_warps=4");
    std::fs::copy(ttir.with_extension("ptx"), sandbox.path("norm.ptx")).unwrap();
    let stores = only_kernel(&sandbox, "inspect norm.ptx")["spill_store_bytes"].clone();
    assert_eq!(only_kernel(&sandbox, "advise norm.ptx --try-ptxas none")["spill_store_bytes"], stores);
    sandbox.run("explain norm.ptx").says(&format!(" {stores} bytes of"));

    run_ptxas(&sandbox, "-arch=sm_90a norm.ptx -o plain.cubin");
    assert_ne!(
        only_kernel(&sandbox, "inspect plain.cubin")["spill_store_bytes"],
        stores,
        "the flag must matter here"
    );
}

#[test]
fn ptx_that_needs_linking_is_built_in_a_sweep_too() {
    let sandbox = with_ptx(&["unresolved_extern.ptx"]);
    let sweep = "motif = 'mine'\nfrontends = ['command']\narchs = ['sm_90']\naxes = { size = 1 }\n\
                 [command]\nrun = ['cp', 'unresolved_extern.ptx', '{output}']\n";
    sandbox.sweep("run", sweep, "--no-gpu").exits(0);
    let row = &sandbox.rows("run")[0];
    assert_eq!(row["registers"], only_kernel(&sandbox, "inspect unresolved_extern.ptx")["registers"]);
    assert!(row["warnings"].to_string().contains("compiled for linking"), "{row:#}");
    assert!(row["flags"].to_string().contains("--compile-only"), "{row:#}");
}

#[test]
fn only_the_kernel_that_is_named_is_assembled() {
    let sandbox = Sandbox::new();
    let alone = std::fs::read_to_string(crate::fixture("ptx").join(SPILLING)).unwrap();
    let no_ptxas_takes_it = ".visible .entry neighbour() {\n no.such.instruction;\n}\n";
    sandbox.write("alone/k.ptx", &alone);
    sandbox.write("beside/k.ptx", alone + no_ptxas_takes_it);
    sandbox.run("advise beside/k.ptx").exits(2).says("known instruction");

    let expected = only_kernel(&sandbox, "advise alone/k.ptx");
    let name = expected["name"].as_str().unwrap();
    let found =
        only_kernel(&sandbox, &format!("advise beside/k.ptx --kernel {name} --write beside/better.ptx"));
    assert!(!advice(&found).is_empty() && found["digest"] == expected["digest"], "{found:#}");
    assert!(sandbox.read("beside/better.ptx").ends_with(no_ptxas_takes_it));
}
