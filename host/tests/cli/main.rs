//! The command, end to end, with no GPU.

mod advise;
mod answers;
mod caches;
mod charts;
#[path = "../common/mod.rs"]
mod common;
mod conformance;
mod cost;
mod explain;
mod faults;
mod fetching;
mod frontends;
mod gate;
mod help;
mod holds;
mod inspect;
mod languages;
mod limits;
mod lower;
mod manual;
mod oldest;
mod prune;
mod readable;
mod report;
mod runs;
mod safety;
mod sarif;
mod source;
mod study;
mod sweep;
mod tensor_cores;
mod tensor_memory;
mod trips;
mod trips_in_costs;
mod warp_roles;
mod wheels;
mod why;

use common::Sandbox;
use std::path::{Path, PathBuf};

/// Two sizes on either side of the onset, which build in a moment.
const SMALL: &str =
    "motif = 'unroll'\nfrontends = ['ptx']\narchs = ['sm_90']\n[axes]\nsize = [16, 48]\nmax_regs = 32\n";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// A sandbox with these PTX fixtures in it, under their own names.
fn with_ptx(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    names.iter().for_each(|name| sandbox.write(name, std::fs::read(fixture("ptx").join(name)).unwrap()));
    sandbox
}

/// The folder of the fetched tools.
fn tools(sandbox: &Sandbox) -> PathBuf {
    Path::new(sandbox.run("cache").exits(0).stdout.lines().next().unwrap()).join("tools")
}

/// One of the programs that come with the pinned ptxas.
fn nvidia(sandbox: &Sandbox, program: &str) -> PathBuf {
    sandbox.run("setup --frontend ptx --assembler ptxas").exits(0);
    tools(sandbox).join("nvidia-cuda-nvcc-13.5.79/nvidia/cu13/bin").join(program)
}

/// The fetched nvcc that has the runtime's headers beside it.
fn nvcc(sandbox: &Sandbox) -> PathBuf {
    sandbox.run("setup --frontend cuda --assembler ptxas").exits(0);
    let mut toolkits =
        std::fs::read_dir(tools(sandbox)).unwrap().map(|tool| tool.unwrap().path().join("nvidia/cu13"));
    let is_whole =
        |cuda: &PathBuf| cuda.join("include/cuda_runtime.h").exists() && cuda.join("bin/nvcc").exists();
    toolkits.find(is_whole).unwrap().join("bin/nvcc")
}

/// Writes a shell script that can be run. Another process writes it, since a file that any thread
/// of this one has open for writing cannot be executed.
fn script(sandbox: &Sandbox, name: &str, body: &str) {
    sandbox.write("script.txt", format!("#!/bin/sh\n{body}\n"));
    common::Ran::of(&mut sandbox.program("install", &format!("-m 755 script.txt {name}"))).exits(0);
}

/// Where `core` for the GPU is, for a test that calls rustc itself.
fn nvptx_sysroot(sandbox: &Sandbox) -> String {
    let ready = sandbox.run("setup --frontend rust --assembler ptxas").exits(0).stdout;
    ready.lines().find_map(|line| line.strip_prefix("nvptx sysroot: ")).unwrap().into()
}
