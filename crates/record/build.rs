//! Compiles this crate a second time, as the shared library that it then embeds.
//!
//! `cargo install` installs only programs, and stable Cargo cannot hand one crate the shared library of
//! another. A plain call of rustc works wherever Cargo does, as long as the crate needs only `std`.

use std::process::Command;
use std::{env, path::PathBuf};

fn main() {
    println!("cargo::rerun-if-changed=src");
    let from_cargo = |variable: &str| env::var_os(variable).expect("Cargo sets it");
    let library = PathBuf::from(from_cargo("OUT_DIR")).join("libtilespill_record.so");

    let mut rustc = Command::new(from_cargo("RUSTC"));
    rustc.args(["src/lib.rs", "--crate-name=tilespill_record", "--crate-type=cdylib", "--edition=2024"]);
    rustc.args(["--cfg=injected", "--cap-lints=allow", "-Copt-level=2", "-Cstrip=symbols"]);
    // The driver may close the library, while CUPTI and `atexit` still hold its functions.
    rustc.arg("-Clink-arg=-Wl,-z,nodelete");
    rustc.arg("--target").arg(from_cargo("TARGET")).arg("-o").arg(library);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.status().expect("rustc starts");
    assert!(status.success(), "rustc did not build the recording library");
}
