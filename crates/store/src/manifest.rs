//! `run.json`.

use crate::environment::Stage;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt;
use std::path::Path;
use tilespill_core::{Error, Result, files, gpu_info::GpuInfo};

pub const SCHEMA: u64 = 1;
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
    pub schema: u64,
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

/// One of a run folder's files that state their schema. `None` if it is not there.
pub fn read_versioned<T: DeserializeOwned>(
    path: &Path,
    newest: u64,
    fix_if_damaged: &str,
) -> Result<Option<T>> {
    if !path.exists() {
        return Ok(None);
    }
    let damaged = |error| Error::input(path.display(), format!("it is damaged ({error})"), fix_if_damaged);
    let value: Value = serde_json::from_str(&files::read_text(path)?).map_err(damaged)?;
    if let Some(schema) = value["schema"].as_u64().filter(|&schema| schema > newest) {
        let problem = format!("its schema is {schema}, and this release reads up to {newest}");
        return Err(Error::input(path.display(), problem, "upgrade tilespill"));
    }
    serde_json::from_value(value).map(Some).map_err(damaged)
}

impl Manifest {
    pub fn read(root: &Path) -> Result<Self> {
        let manifest = read_versioned(
            &root.join(MANIFEST),
            SCHEMA,
            "restore it, or run the sweep again into a new folder",
        )?;
        manifest.ok_or_else(|| {
            let problem = "it is not a run folder: there is no run.json";
            Error::input(root.display(), problem, "name a folder that `tilespill sweep` wrote")
        })
    }

    pub fn write(&self, root: &Path) -> Result<()> {
        files::write_json(&root.join(MANIFEST), self)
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
