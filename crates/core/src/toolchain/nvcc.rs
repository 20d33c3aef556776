//! nvcc, with the headers that kernels include.

use super::cache::{Cache, FETCH_AGAIN};
use super::ptxas::{PINNED_CUDA, tool_version};
use super::{pip, published};
use crate::{Error, Result, Scratch, files, process};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

/// libcu++, CUB and Thrust have release numbers of their own.
const PINNED_CCCL: &str = "nvidia-cuda-cccl==13.3.5.0.6";
const PACKAGES: [&str; 5] =
    ["nvidia-cuda-nvcc", "nvidia-nvvm", "nvidia-cuda-crt", "nvidia-cuda-runtime", "nvidia-cuda-profiler-api"];

pub struct Nvcc {
    path: PathBuf,
    /// Such as 13.4.92.
    pub version: String,
}

impl Nvcc {
    pub fn pinned(cache: &Cache, probe_limit: Duration) -> Result<Self> {
        let mut pins = PACKAGES.map(|package| published::pin(package, PINNED_CUDA)).to_vec();
        pins.push(PINNED_CCCL.into());
        let name = format!("nvcc-{PINNED_CUDA}-{}", &files::digest(&[pins.join(" ").as_bytes()])[..8]);
        let folder = pip::packages(cache, &name, &pins, None)?;
        let path = folder.join("nvidia/cu13/bin/nvcc");
        let version = tool_version(&path, probe_limit)
            .map_err(|problem| Error::tool(path.display(), problem, FETCH_AGAIN))?;
        let nvcc = Self { path, version };
        nvcc.check_host_compiler(probe_limit)?;
        Ok(nvcc)
    }

    /// Even for device code alone, nvcc needs the machine's C++ compiler as its preprocessor.
    fn check_host_compiler(&self, probe_limit: Duration) -> Result<()> {
        let scratch = Scratch::new()?;
        let empty = scratch.write("empty.cu", "")?;
        let fix = "install g++, or name a C++ compiler that nvcc supports in NVCC_CCBIN";
        process::ask(self.command().arg("-M").arg(empty), probe_limit)
            .map_err(|problem| Error::tool("nvcc", problem, fix))?;
        Ok(())
    }

    pub fn command(&self) -> Command {
        Command::new(&self.path)
    }
}
