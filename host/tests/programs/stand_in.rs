//! Builds the stand-in driver and its program, once for each state of their sources.

use crate::common::{Ran, Sandbox};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use walkdir::WalkDir;

/// The packages with cuda.h, cupti.h and what those include.
const HEADER_PACKAGES: [&str; 3] =
    ["nvidia-cuda-cupti==13.0.85", "nvidia-cuda-runtime==13.0.96", "nvidia-cuda-crt==13.0.88"];

pub struct StandIn {
    /// Holds the program and its images, and the libraries under lib/.
    pub folder: PathBuf,
    pub headers: PathBuf,
    pub ptxas: PathBuf,
    pub nvcc: PathBuf,
}

pub static STAND_IN: LazyLock<StandIn> = LazyLock::new(build);

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Has a front end's tools fetched, and gives the folder of the one that holds all of `files`.
pub fn tool_with(frontend: &str, files: &[&str]) -> PathBuf {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("setup --frontend {frontend} --assembler ptxas")).exits(0);
    let tools = Path::new(sandbox.run("cache").exits(0).stdout.lines().next().unwrap()).join("tools");
    let mut installed = fs::read_dir(tools).unwrap().map(|entry| entry.unwrap().path());
    let is_whole = |folder: &Path| !folder.file_name().unwrap().to_string_lossy().starts_with('.');
    installed.find(|folder| is_whole(folder) && files.iter().all(|file| folder.join(file).exists())).unwrap()
}

fn build() -> StandIn {
    let packages = made_once("cuda-headers", HEADER_PACKAGES, |folder| {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:", "--target"]);
        Ran::of(pip.arg(folder).args(HEADER_PACKAGES)).exits(0);
    });
    let headers = packages.join("nvidia/cu13/include");
    // Other tools come with an nvcc too, but not with all that it needs to compile C++.
    let needed = ["nvidia/cu13/nvvm/bin/cicc", "nvidia/cu13/include/cuda_runtime.h"];
    let programs = tool_with("cuda", &needed).join("nvidia/cu13/bin");
    let folder = made_once("stand-in", (sources(), &headers, &programs), |folder| {
        let mut script = Command::new("sh");
        script.arg(fixture("stand_in/build.sh")).args([folder, &headers, &programs.join("nvcc")]);
        Ran::of(&mut script).exits(0);
    });
    StandIn { folder, headers, ptxas: programs.join("ptxas"), nvcc: programs.join("nvcc") }
}

fn sources() -> Vec<Vec<u8>> {
    let entries = WalkDir::new(fixture("stand_in")).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|file| fs::read(file.path()).unwrap()).collect()
}

/// A folder that `make` fills, unless an earlier run has done so from the same inputs.
fn made_once(name: &str, inputs: impl Hash, make: impl FnOnce(&Path)) -> PathBuf {
    let parent = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    let folder = parent.join(format!("{name}-{:016x}", hasher.finish()));
    // Some test runners give each test a process of its own.
    let lock = File::create(parent.join(format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
    if !folder.exists() {
        let partial = tempfile::tempdir_in(parent).unwrap();
        make(partial.path());
        fs::rename(partial.keep(), &folder).unwrap();
    }
    folder
}
