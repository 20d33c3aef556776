//! Wheels as inputs, and files with no device code among others.

use crate::common::{Ran, Sandbox};
use crate::{nvidia, with_ptx};
use std::io::{Cursor, Write};
use zip::{ZipWriter, write::SimpleFileOptions};

const SPILLING: &str = "collapse_to_32_registers.ptx";

pub fn write_wheel(sandbox: &Sandbox, name: &str, members: &[(&str, &[u8])]) {
    let mut wheel = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in members {
        wheel.start_file(*path, SimpleFileOptions::default()).unwrap();
        wheel.write_all(content).unwrap();
    }
    sandbox.write(name, wheel.finish().unwrap().into_inner());
}

/// A sandbox with `k.cubin` and `cuda.so`, which hold one kernel that spills, and `plain.so`, which holds none.
fn with_libraries() -> Sandbox {
    let sandbox = with_ptx(&[SPILLING]);
    let run = |program, arguments: &str| Ran::of(&mut sandbox.program(program, arguments)).exits(0);
    run(nvidia(&sandbox, "ptxas"), &format!("-arch=sm_90 {SPILLING} -o k.cubin"));
    let images = format!("--image3=kind=elf,sm=90,file=k.cubin --image3=kind=ptx,sm=90,file={SPILLING}");
    run(nvidia(&sandbox, "fatbinary"), &format!("--create=k.fatbin {images}"));
    sandbox.write("cuda.c", r#"__asm__(".section .nv_fatbin,\"a\"\n.incbin \"k.fatbin\"\n.text");"#);
    sandbox.write("plain.c", "int plain;");
    for name in ["cuda", "plain"] {
        run("cc".into(), &format!("-shared {name}.c -o {name}.so"));
    }
    sandbox
}

fn bytes(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    std::fs::read(sandbox.path(name)).unwrap()
}

#[test]
fn a_wheel_gives_the_kernels_of_its_members_under_their_names() {
    let sandbox = with_libraries();
    let [cuda, plain, cubin, ptx] =
        ["cuda.so", "plain.so", "k.cubin", SPILLING].map(|name| bytes(&sandbox, name));
    let members: [(&str, &[u8]); 6] = [
        ("p/__init__.py", b""),
        ("p/libcuda_part.so.1", &cuda),
        ("p/plain.so", &plain),
        ("../k.cubin", &cubin),
        ("../k.ptx", &ptx),
        ("p-1.dist-info/METADATA", b"Name: p"),
    ];
    write_wheel(&sandbox, "dist/p.whl", &members);
    let alone = sandbox.run("inspect k.cubin --json").exits(0).json();
    for path in ["dist/p.whl", "dist"] {
        let listing = sandbox.run(&format!("inspect {path} --json")).exits(0).json();
        let kernels = listing["kernels"].as_array().unwrap();
        let mut sources = Vec::from_iter(kernels.iter().map(|kernel| kernel["source"].as_str().unwrap()));
        sources.sort_unstable();
        assert_eq!(sources, ["dist/p.whl!../k.cubin", "dist/p.whl!p/libcuda_part.so.1"]);
        assert!(kernels.iter().all(|kernel| kernel["digest"] == alone["kernels"][0]["digest"]));
        assert_eq!(listing["skipped"].as_array().unwrap().len(), 0);
    }

    write_wheel(&sandbox, "one.whl", &members[..3]);
    sandbox.run("diff cuda.so one.whl").exits(0).says("1 unchanged");
    sandbox.run("advise one.whl --try-ptxas none").exits(0).says("far fewer registers");
    sandbox.run("explain one.whl").says("only 32 registers");
}

#[test]
fn a_wheel_that_is_damaged_or_has_no_code_says_which() {
    let sandbox = with_libraries();
    let [cuda, plain] = ["cuda.so", "plain.so"].map(|name| bytes(&sandbox, name));
    write_wheel(&sandbox, "pure.whl", &[("p/a.py", b"import triton"), ("p/plain.so", &plain)]);
    sandbox.run("inspect pure.whl").exits(2).says("pure.whl: none of its files holds device code");

    write_wheel(
        &sandbox,
        "p.whl",
        &[
            ("good.so", &cuda),
            ("cut.so", &cuda[..cuda.len() / 2]),
            ("inner.ptx", &bytes(&sandbox, "pure.whl")),
        ],
    );
    let ran = sandbox.run("inspect p.whl").exits(0);
    ran.says("p.whl!cut.so").says("p.whl!inner.ptx: it is an archive within an archive").says("1 kernel");
    sandbox.run("diff cuda.so p.whl").exits(1).says("2 parts of the inputs could not be compared");

    let mut wheel = bytes(&sandbox, "p.whl");
    sandbox.write("cut.whl", &wheel[..wheel.len() / 2]);
    sandbox.run("inspect cut.whl").exits(2).says("cut.whl: it cannot be unpacked").says("fix: ");
    wheel[1000] ^= 0xff;
    sandbox.write("flipped.whl", wheel);
    sandbox.run("inspect flipped.whl").exits(2).says("flipped.whl!good.so: it cannot be unpacked");
}

#[test]
fn files_with_no_device_code_are_passed_over_only_among_others() {
    let sandbox = with_libraries();
    sandbox.write("empty/notes.txt", "");
    let ran = sandbox.run("inspect plain.so cuda.so plain.c empty --json").exits(0);
    assert_eq!(ran.json()["totals"]["kernels"], 1);
    assert_eq!(ran.stderr.matches("holds no device code, and is passed over").count(), 3, "{}", ran.stderr);

    sandbox.run("inspect plain.so plain.c").exits(2).says("plain.so: it has no section of device code");
    sandbox.run("inspect cuda.so missing.so").exits(2).says("missing.so");
    sandbox.write("cut.cubin", &bytes(&sandbox, "k.cubin")[..100]);
    sandbox.run("inspect cuda.so cut.cubin").exits(2).says("cut.cubin");
}
