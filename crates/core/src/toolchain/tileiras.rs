//! tileiras, which makes a cubin of Tile IR bytecode.

use super::ptxas::{PINNED_CUDA, listed_targets, tool_version};
use super::{answers::Answer, cache::Cache, pip, published};
use crate::Result;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tilespill_ptx::Arch;

pub struct TileIrAs {
    pub path: PathBuf,
    /// Such as 13.4.92.
    pub version: String,
    pub targets: Vec<Arch>,
}

impl TileIrAs {
    pub fn at(path: &Path, cache: &Cache, probe_limit: Duration) -> Result<Self, String> {
        let answer = Answer::about(path, "version and targets", cache);
        if let Some((version, targets)) = answer.recall() {
            return Ok(Self { path: path.into(), version, targets });
        }
        let (version, targets) = (tool_version(path, probe_limit)?, listed_targets(path, probe_limit));
        if !targets.is_empty() {
            answer.keep(&(&version, &targets));
        }
        Ok(Self { path: path.into(), version, targets })
    }

    /// Without `CUDA_HOME`, it takes the ptxas and libnvvm of its own release, which lie beside it.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.env_remove("CUDA_HOME").env_remove("CUDA_PATH");
        command
    }
}

/// The pinned tileiras, with the ptxas and libnvvm that it needs.
pub fn pins() -> [String; 3] {
    ["nvidia-cuda-tileiras", "nvidia-cuda-nvcc", "nvidia-nvvm"]
        .map(|package| published::pin(package, PINNED_CUDA))
}

/// The path of the pinned tileiras.
pub fn fetch(cache: &Cache) -> Result<PathBuf> {
    let folder = pip::packages(cache, &format!("tileiras-{PINNED_CUDA}"), &pins(), None)?;
    Ok(folder.join("nvidia/cu13/bin/tileiras"))
}
