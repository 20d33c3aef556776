//! Finding the release and the flags of the user's own build.

use super::{advice, copy_answer, footprint, only_kernel, run_ptxas};
use crate::common::{Ran, Sandbox};
use crate::{nvidia, tools};
use serde_json::json;

/// A sandbox with `k.ptx`, a kernel of nvcc's that has no bounds and needs over 32 registers. It names no release of ptxas.
fn with_kernel() -> Sandbox {
    let sandbox = Sandbox::new();
    copy_answer(&sandbox, "spills_only_on_blackwell_90.ptx", "source.txt");
    let bounds =
        regex::Regex::new(r"(?m)^\.(maxntid|minnctapersm|maxnreg).*$|Cuda compilation tools.*").unwrap();
    sandbox.write("k.ptx", &*bounds.replace_all(&sandbox.read("source.txt"), ""));
    sandbox
}

#[test]
fn flags_come_from_the_cubin_or_from_the_user() {
    let sandbox = with_kernel();
    let flags = "-maxrregcount 24 -O2 --regAllocOptLevel=2";
    run_ptxas(&sandbox, &format!("-arch=sm_90 {flags} -lineinfo k.ptx -o built.cubin"));
    let theirs = only_kernel(&sandbox, "inspect built.cubin");
    assert!(theirs["spill_store_bytes"].as_u64() > Some(0));
    let of_cubin = only_kernel(&sandbox, "advise built.cubin --try-ptxas none");
    assert_eq!([&of_cubin["build"]["reproduced"], &of_cubin["digest"]], [&json!(true), &theirs["digest"]]);

    let mut command = sandbox.command("advise k.ptx --try-ptxas none --json --ptxas-flags");
    let of_ptx = &Ran::of(command.arg(flags)).exits(0).json()["kernels"][0];
    assert_eq!([&of_ptx["build"]["reproduced"], &of_ptx["digest"]], [&json!(null), &theirs["digest"]]);
    sandbox.run("advise k.ptx --ptxas-flags=-arch=sm_80").exits(2).says("set by advise itself");
    sandbox.run("advise k.ptx --ptxas-flags=O1").exits(2).says("`O1` is not a flag");
    sandbox.run("advise k.ptx --ptxas-flags=--no-such-flag").exits(2).says("no-such-flag");
}

#[test]
fn an_older_cubin_gets_its_own_release_and_its_cap() {
    let sandbox = with_kernel();
    let version = regex::Regex::new(r"\.version .*").unwrap();
    sandbox.write("k.ptx", &*version.replace(&sandbox.read("k.ptx"), ".version 8.4"));
    sandbox.run("setup --frontend ptx --assembler ptxas@12.4.131").exits(0);
    let old = tools(&sandbox).join("nvidia-cuda-nvcc-cu12-12.4.131/nvidia/cuda_nvcc/bin/ptxas");
    Ran::of(&mut sandbox.program(old, "-arch=sm_90 -maxrregcount 24 k.ptx -o k.cubin")).exits(0);
    let kernel = only_kernel(&sandbox, "advise k.ptx --threads 128 --try-ptxas none");
    let build = json!({"assembler": "ptxas 12.4.131", "flags": ["--maxrregcount=24"], "reproduced": true, "yours": null});
    assert_eq!(kernel["build"], build);
    assert_eq!(advice(&kernel)[0]["after"]["spill_store_bytes"], 0);
}

#[test]
fn a_build_that_cannot_be_reproduced_is_never_called_clean() {
    let sandbox = with_kernel();
    sandbox.write("other.ptx", sandbox.read("k.ptx").replacen("\n{", "\n.maxnreg 24\n{", 1));
    run_ptxas(&sandbox, "-arch=sm_90 other.ptx -o k.cubin");
    let kernel = only_kernel(&sandbox, "advise k.ptx");
    assert_eq!([&kernel["build"]["reproduced"], &kernel["spill_store_bytes"]], [&json!(false), &json!(0)]);
    assert_eq!(footprint(&kernel["build"]["yours"]), footprint(&only_kernel(&sandbox, "inspect k.cubin")));
    sandbox.run("advise k.ptx").exits(0).says("could not be reproduced").says("yours: 24 registers");
}

#[test]
fn a_binary_gives_the_ptx_beside_each_cubin() {
    let sandbox = with_kernel();
    run_ptxas(&sandbox, "-arch=sm_90 -maxrregcount 24 k.ptx -o hopper.cubin");
    sandbox.write("ampere.txt", sandbox.read("k.ptx").replace("sm_90", "sm_80"));
    run_ptxas(&sandbox, "-arch=sm_80 ampere.txt -o ampere.cubin");
    let images = "--image3=kind=elf,sm=80,file=ampere.cubin --image3=kind=elf,sm=90,file=hopper.cubin \
        --image3=kind=ptx,sm=90,file=k.ptx";
    let create = format!("--create=all.fatbin --compress-all {images}");
    Ran::of(&mut sandbox.program(nvidia(&sandbox, "fatbinary"), &create)).exits(0);
    sandbox.write("embed.s", ".section .nv_fatbin, \"a\"\n.incbin \"all.fatbin\"\n");
    Ran::of(&mut sandbox.program("c++", "-shared embed.s -o libk.so")).exits(0);

    let listing = sandbox.run("advise libk.so --threads 128 --try-ptxas none --json").exits(0).json();
    let kernel = &listing["kernels"][0];
    assert_eq!([&kernel["target"], &kernel["build"]["reproduced"]], [&json!("sm_90"), &json!(true)]);
    assert!(advice(kernel)[0]["change"].as_str().unwrap().contains("__launch_bounds__(128, "), "{kernel:#}");
    assert!(listing["skipped"][0]["why"].as_str().unwrap().contains("sm_80 comes with no PTX"));
    sandbox.run("advise libk.so --arch sm_80").exits(2).says("-lineinfo");
    assert_eq!(only_kernel(&sandbox, "advise libk.so --arch sm_120 --try-ptxas none")["target"], "sm_120");
}

#[test]
fn what_cannot_be_compiled_again_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "ptxas info    : Used 32 registers");
    sandbox.run("advise notes.txt").exits(2).says("notes.txt").says("no code that can be compiled again");
    sandbox.run("advise missing.ptx").exits(2).says("missing.ptx");
    sandbox.write("empty/readme", "");
    sandbox.run("advise empty").exits(2).says("holds no cubin");
}
