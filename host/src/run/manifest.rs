//! `run.json`.

use super::environment::Stage;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::gpu::info::GpuInfo;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{fmt, path::Path};

pub const SCHEMA: u64 = 1;
pub const MANIFEST: &str = "run.json";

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

impl Manifest {
    pub fn read(root: &Path) -> Result<Self> {
        let path = root.join(MANIFEST);
        if !path.exists() {
            let problem = "it is not a run folder: there is no run.json";
            return Err(Error::input(root.display(), problem, "name a folder that `tilespill sweep` wrote"));
        }
        let damaged = |error| {
            let fix = "restore it, or run the sweep again into a new folder";
            Error::input(path.display(), format!("it is damaged ({error})"), fix)
        };
        let value: Value = serde_json::from_str(&files::read_text(&path)?).map_err(damaged)?;
        if let Some(schema) = value["schema"].as_u64().filter(|&schema| schema > SCHEMA) {
            let problem = format!("its schema is {schema}, and this release reads up to {SCHEMA}");
            return Err(Error::input(path.display(), problem, "upgrade tilespill"));
        }
        serde_json::from_value(value).map_err(damaged)
    }

    pub fn write(&self, root: &Path) -> Result<()> {
        files::write_json(&root.join(MANIFEST), self)
    }

    /// The GPU that the folder's timings and profiles belong to.
    pub fn gpu(&self) -> Option<&GpuInfo> {
        self.stages.iter().find_map(|stage| stage.gpu.as_ref())
    }

    pub fn same_sweep(&self, other: &Self) -> bool {
        self.sweep == other.sweep && self.shard == other.shard
    }
}
