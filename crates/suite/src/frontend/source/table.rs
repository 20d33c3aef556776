//! The `[source]` table of a sweep file.

use super::expression::{self, Values};
use crate::frontend::amount::Amount;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use tilespill_motifs::Params;
use tilespill_motifs::params::{SIZE, Value};

/// Where the kernel is.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    /// A file or a crate's folder, relative to the sweep file.
    File(String),
    /// An installed Python module.
    Module(String),
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::File(name) | Self::Module(name)) = self;
        f.write_str(name)
    }
}

/// Stored in `run.json`, so a new field must be left out at its default.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SourceTable {
    #[serde(flatten)]
    pub location: Location,
    pub kernel: String,
    /// The constant that the `size` axis sets.
    pub size: Option<String>,
    /// The type of each of a Python kernel's arguments.
    pub signature: BTreeMap<String, String>,
    /// The constants that no axis varies.
    pub constants: Values,
    /// Whether the configs of `@triton.autotune` are points.
    pub autotune: bool,
    /// For nvcc, for rustc, or for a crate's cargo.
    pub flags: Vec<String>,
    pub dynamic_shared: Option<Amount>,
    pub workload: Option<String>,
    /// That of the sweep file.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl SourceTable {
    pub fn path(&self) -> Option<PathBuf> {
        match &self.location {
            Location::File(name) => Some(self.folder.join(name)),
            Location::Module(_) => None,
        }
    }

    /// A point's axes and the table's constants, by the names that the source and expressions use.
    pub fn values(&self, params: &Params) -> Result<Values, String> {
        let mut known = params.0.clone();
        if let (Some(constant), Some(size)) = (&self.size, params.0.get(SIZE.name)) {
            known.insert(constant.clone(), size.clone());
        }
        // Expressions may use the plain constants, but not each other.
        let mut computed = Vec::new();
        for (name, value) in &self.constants {
            match value {
                Value::Word(text) if expression::is_in(text) => computed.push((name, text)),
                plain => drop(known.insert(name.clone(), plain.clone())),
            }
        }
        let mut values = known.clone();
        for (name, text) in computed {
            values.insert(name.clone(), expression::value_of(text, &known)?);
        }
        Ok(values)
    }

    /// Each text in it that may hold expressions.
    pub fn templates(&self) -> Vec<&str> {
        let mut templates: Vec<&String> = self.signature.values().chain(&self.workload).collect();
        for value in self.constants.values() {
            if let Value::Word(text) = value {
                templates.push(text);
            }
        }
        if let Some(Amount::Template(text)) = &self.dynamic_shared {
            templates.push(text);
        }
        templates.into_iter().map(String::as_str).collect()
    }
}
