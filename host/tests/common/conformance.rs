//! Runs the script of the lowering's conformance suite.

use crate::common::{Ran, Sandbox, binary};
use std::path::{Path, PathBuf};

/// A run with fewer rows has lost some of the suite.
pub const LEAST_CASES: usize = 250;
pub const CONTROLS: usize = 4;
pub const DIFFERENCES: usize = 5;

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/ttir/conformance")
}

/// The folder of the pinned Triton, which is fetched on first need.
fn pinned_triton(sandbox: &Sandbox) -> PathBuf {
    let set_up = sandbox.run("setup --frontend triton --assembler ptxas").exits(0).stdout;
    let version = set_up.lines().find_map(|line| line.strip_prefix("triton: triton ")).unwrap();
    let tools = Path::new(sandbox.run("cache").exits(0).stdout.lines().next().unwrap()).join("tools");
    let python = Ran::of(&mut sandbox.program("python3", "--version")).exits(0).stdout;
    let (minor_release, _) = python.trim().trim_start_matches("Python ").rsplit_once('.').unwrap();
    let start = format!("triton-{version}-py{minor_release}-");
    let folders = std::fs::read_dir(tools).unwrap().map(|entry| entry.unwrap().path());
    let mut pinned = folders.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with(&start));
    pinned.find(|path| path.is_dir()).unwrap()
}

/// Writes the suite's TTIR, workloads and sweeps into the folder `suite` of the sandbox.
pub fn prepare(sandbox: &Sandbox, flags: &str) {
    // -S hides whatever else is installed, and -B leaves nothing in the source tree.
    let mut python = sandbox.program("python3", "-S -B");
    python.env("PYTHONPATH", pinned_triton(sandbox)).env("TRITON_CACHE_DIR", sandbox.path("triton"));
    python.arg(folder().join("prepare.py")).arg("suite").arg("--tilespill").arg(binary());
    Ran::of(python.args(flags.split_whitespace())).exits(0);
}
