//! Finds every copy of an assembler on this machine.

use super::tool::{PackageOwner, Provenance, ToolName};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use tilespill_core::{Toolchain, process};

const TRITON_VARIABLES: [&str; 2] = ["TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH"];
const TOOLKIT_VARIABLES: [&str; 2] = ["CUDA_HOME", "CUDA_PATH"];
const USUAL_TOOLKIT: &str = "/usr/local/cuda";
/// Where programs lie inside a folder of Python packages.
const TRITON_FOLDERS: [&str; 2] = ["triton/backends/nvidia/bin", "triton/backends/nvidia/tileir_cuda/bin"];
const NVIDIA_FOLDERS: [&str; 2] = ["nvidia/cu13/bin", "nvidia/cuda_nvcc/bin"];

pub struct Installation {
    pub from: Provenance,
    pub path: PathBuf,
}

/// A folder that holds Python packages.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct PackageFolder {
    keeper: PackageOwner,
    path: PathBuf,
}

/// Those of the cache, and those on `python`'s own path.
pub fn package_folders(toolchain: &Toolchain, python: &Path) -> Vec<PackageFolder> {
    let mut folders = Vec::new();
    if let Ok(entries) = fs::read_dir(toolchain.cache.tools_folder()) {
        for entry in entries.flatten() {
            folders.push(PackageFolder { keeper: PackageOwner::Cache, path: entry.path() });
        }
    }
    let mut question = Command::new(python);
    question.args(["-c", "import sys; print(*sys.path, sep='\\n')"]);
    let answer = process::ask(&mut question, toolchain.probe_limit()).unwrap_or_default();
    for line in answer.lines().filter(|line| !line.is_empty()) {
        folders.push(PackageFolder { keeper: PackageOwner::Python, path: line.into() });
    }
    folders.sort();
    folders
}

/// Each distinct copy, under the first way in which it was found.
pub fn of(name: ToolName, toolchain: &Toolchain, packages: &[PackageFolder]) -> Vec<Installation> {
    let mut candidates = on_the_system(name);
    for folder in packages {
        candidates.extend(in_packages(name, folder));
    }
    candidates.retain(|candidate| candidate.path.is_file());
    // A path that the user has set is listed even if nothing is there, since that is worth knowing.
    let mut all = if name == ToolName::Ptxas { named_by_the_user(toolchain) } else { Vec::new() };
    all.extend(candidates);

    let mut seen = HashSet::new();
    let mut distinct = Vec::new();
    for installation in all {
        let real_path = installation.path.canonicalize().unwrap_or(installation.path.clone());
        if seen.insert(real_path) {
            distinct.push(installation);
        }
    }
    distinct
}

fn named_by_the_user(toolchain: &Toolchain) -> Vec<Installation> {
    let mut named = Vec::new();
    if let Some(path) = &toolchain.choices.ptxas {
        named.push(Installation { from: Provenance::PtxasFlag, path: path.clone() });
    }
    for variable in TRITON_VARIABLES {
        if let Some(path) = env::var_os(variable) {
            named.push(Installation { from: Provenance::Variable(variable), path: path.into() });
        }
    }
    named
}

fn on_the_system(name: ToolName) -> Vec<Installation> {
    let file = name.to_string();
    let mut candidates = Vec::new();
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        candidates.push(Installation { from: Provenance::SearchPath, path: folder.join(&file) });
    }
    let mut toolkits: Vec<PathBuf> =
        TOOLKIT_VARIABLES.into_iter().filter_map(env::var_os).map(PathBuf::from).collect();
    toolkits.push(USUAL_TOOLKIT.into());
    for toolkit in toolkits {
        candidates.push(Installation { from: Provenance::Toolkit, path: toolkit.join("bin").join(&file) });
    }
    candidates
}

fn in_packages(name: ToolName, packages: &PackageFolder) -> Vec<Installation> {
    let makers = [
        (Provenance::TritonPackage(packages.keeper), TRITON_FOLDERS),
        (Provenance::NvidiaPackage(packages.keeper), NVIDIA_FOLDERS),
    ];
    let mut candidates = Vec::new();
    for (from, folders) in makers {
        for folder in folders {
            // Triton brings a second, newer ptxas for Blackwell.
            for file in [name.to_string(), format!("{name}-blackwell")] {
                candidates.push(Installation { from, path: packages.path.join(folder).join(file) });
            }
        }
    }
    candidates
}
