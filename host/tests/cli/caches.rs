//! Caches that real releases of Triton write, built again for other GPUs and with other compilers.

mod damaged;
mod gate;
mod gpus;

use crate::common::{Ran, Sandbox};
use crate::{fixture, tools};
use serde_json::Value;
use std::{path::PathBuf, process::Command};

pub const PINNED: &str = "3.9.0";
/// The release of torch 2.10, whose TTIR the pinned one does not read as it is.
const OLDER: &str = "3.6.0";

/// Where a release is installed. One other than the pinned one is fetched by asking for a build with it.
pub fn installed(sandbox: &Sandbox, release: &str) -> PathBuf {
    let find = || {
        let folders = std::fs::read_dir(tools(sandbox)).ok()?.map(|entry| entry.unwrap().path());
        let name = format!("triton-{release}-");
        folders
            .filter(|path| path.is_dir())
            .find(|path| path.file_name().unwrap().to_str().unwrap().starts_with(&name))
    };
    if release == PINNED {
        sandbox.run("setup --frontend triton --assembler ptxas").exits(0);
    } else if find().is_none() {
        write_cache(sandbox, "to_fetch", PINNED, "90 hopper_only");
        sandbox.run(&format!("inspect to_fetch --triton {release}")).says("hopper_only");
    }
    find().expect(release)
}

/// Has a release write `folder`. `cases` are a GPU's number, and names from `write_cache.py`.
pub fn write_cache(sandbox: &Sandbox, folder: &str, release: &str, cases: &str) {
    Ran::of(&mut cache_writer(sandbox, folder, release, cases)).exits(0);
}

fn cache_writer(sandbox: &Sandbox, folder: &str, release: &str, cases: &str) -> Command {
    let packages = installed(sandbox, release);
    sandbox.write("write_cache.py", std::fs::read(fixture("caches/write_cache.py")).unwrap());
    let mut python = sandbox.program("python3", &format!("-S write_cache.py {cases}"));
    python.env("PYTHONPATH", packages).env("TRITON_CACHE_DIR", sandbox.path(folder));
    python.env("TRITON_HOME", sandbox.path("home"));
    python
}

/// The file of this name in each entry of `folder`.
fn files_named(sandbox: &Sandbox, folder: &str, name: &str) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(sandbox.path(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    all.filter(|path| path.ends_with(name)).collect()
}

#[track_caller]
fn kernels(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    let listing = sandbox.run(&format!("inspect {arguments} --json")).exits(0).json();
    listing["kernels"].as_array().unwrap().clone()
}

/// What settles how each kernel runs, in an order that does not depend on the listing.
#[track_caller]
fn builds(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    builds_by("digest", sandbox, arguments)
}

/// The same, with the field that stands for the code.
#[track_caller]
fn builds_by(code: &str, sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let mut builds = Vec::new();
    for kernel in kernels(sandbox, arguments) {
        assert!(kernel[code].is_string(), "{kernel}");
        let fields = ["name", "target", code, "registers", "spill_store_bytes", "shared_bytes", "threads"];
        builds.push(fields.map(|field| kernel[field].to_string()).join(" "));
    }
    builds.sort();
    builds
}
