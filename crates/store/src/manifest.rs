//! `run.json`.

use crate::{environment::Stage, formats::Format};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt;
use std::path::Path;
use tilespill_core::{Error, GpuInfo, Result, files};

pub const MANIFEST: &str = "run.json";
pub const CAPTURE_STAGE: &str = "capture";

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// What a run that is not sharded is.
    pub const WHOLE: Self = Self { index: 1, count: 1 };
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    /// The sweep after parsing. It identifies the run, and is never run from here.
    pub sweep: Value,
    pub shard: Option<Shard>,
    /// Whether the build stage has come to its end.
    pub built: bool,
    /// A stage has begun and not ended: it is still running, or it was stopped.
    #[serde(default)]
    pub in_progress: bool,
    /// How many rows the build left, by which a file of rows that has been cut is told.
    #[serde(default)]
    pub rows: Option<usize>,
    pub command_line: Vec<String>,
    pub stages: Vec<Stage>,
}

impl Manifest {
    pub fn read(root: &Path) -> Result<Self> {
        let manifest =
            Format::Run.read(&root.join(MANIFEST), "restore it, or run the sweep again into a new folder")?;
        manifest.ok_or_else(|| {
            let problem = "it is not a run folder: there is no run.json";
            Error::input(root.display(), problem, "name a folder that `tilespill sweep` wrote")
        })
    }

    pub fn write(&self, root: &Path) -> Result<()> {
        Format::Run.write(&root.join(MANIFEST), self)
    }

    /// The GPU that the folder's timings and profiles belong to.
    pub fn gpu(&self) -> Option<&GpuInfo> {
        self.stages.iter().find_map(|stage| stage.gpu.as_ref())
    }

    /// Why this GPU's timings could not join those of the run.
    pub fn why_not_of(&self, gpu: &GpuInfo) -> Option<String> {
        let earlier = self.gpu()?.model();
        (earlier != gpu.model()).then(|| format!("it was measured on {earlier}, and this is {}", gpu.model()))
    }

    /// Whether its rows are kernels that a program launched, and its buffers that program's data.
    pub fn is_of_a_program(&self) -> bool {
        self.stages.iter().any(|stage| stage.name == CAPTURE_STAGE)
    }

    /// A few digits that tell its sweep from another of the same name.
    pub fn digest(&self) -> String {
        files::digest(&[self.sweep.to_string().as_bytes()])[..8].into()
    }

    pub fn same_sweep(&self, other: &Self) -> bool {
        self.sweep == other.sweep && self.shard == other.shard
    }
}
