//! `why`, on kernels whose values and frames are known by construction.

mod changes;
mod frames;
mod interfaces;
mod scored;
mod values;

use crate::caches::{PINNED, installed};
use crate::common::{Ran, Sandbox};
use crate::{fixture, nvcc};
use serde_json::Value;
use std::path::Path;

/// A sandbox with the files of one folder of fixtures.
fn with_cases(folder: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for file in std::fs::read_dir(fixture(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|it| it.is_file())
    {
        sandbox.write(file.file_name().unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
    }
    sandbox
}

/// Runs a script that compiles Triton kernels into the folder `cache`.
fn run_triton(sandbox: &Sandbox, cache: &str, script: &str) {
    run_python(sandbox, &installed(sandbox, PINNED), cache, script);
}

fn run_python(sandbox: &Sandbox, packages: &Path, cache: &str, script: &str) {
    let mut python = sandbox.program("python3", &format!("-S {script}"));
    python.env("PYTHONPATH", packages).env("TRITON_CACHE_DIR", sandbox.path(cache));
    Ran::of(python.env("TRITON_HOME", sandbox.path("home"))).exits(0);
}

fn run_nvcc(sandbox: &Sandbox, arguments: &str) {
    Ran::of(&mut sandbox.program(nvcc(sandbox), arguments)).exits(0);
}

#[track_caller]
fn kernels(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    list(&sandbox.run(&format!("why {arguments} --json")).exits(0).json()["kernels"]).to_vec()
}

#[track_caller]
fn kernel(sandbox: &Sandbox, arguments: &str) -> Value {
    let [only] = kernels(sandbox, arguments).try_into().unwrap();
    only
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Of those values of a peak that `is_meant` picks.
fn sum(peak: &Value, field: &str, is_meant: impl Fn(&Value) -> bool) -> u64 {
    list(&peak["values"]).iter().filter(|it| is_meant(it)).map(|it| it[field].as_u64().unwrap()).sum()
}

/// The first that holds this text.
fn line_of(sandbox: &Sandbox, file: &str, text: &str) -> usize {
    1 + sandbox.read(file).lines().position(|line| line.contains(text)).unwrap()
}
