//! One tool on this machine, and where it was found.

use serde::{Serialize, Serializer};
use std::fmt;
use std::path::PathBuf;
use tilespill_ptx::{Arch, PtxVersion};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolName {
    Driver,
    Ptxas,
    Tileiras,
    Ncu,
    Rustc,
    Python,
}

tilespill_core::display_as_stored!(ToolName);

/// Who keeps a folder of Python packages.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PackageOwner {
    /// TileSpill's own cache of tools.
    Cache,
    /// The user's interpreter.
    Python,
}

tilespill_core::display_as_stored!(PackageOwner);

/// How a copy of a tool was come upon.
#[derive(Clone, Copy, PartialEq)]
pub enum Provenance {
    /// For tools of which only one copy is looked for.
    Unstated,
    PtxasFlag,
    Variable(&'static str),
    SearchPath,
    Toolkit,
    NvidiaPackage(PackageOwner),
    TritonPackage(PackageOwner),
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unstated => Ok(()),
            Self::PtxasFlag => f.write_str("--ptxas"),
            Self::Variable(name) => f.write_str(name),
            Self::SearchPath => f.write_str("PATH"),
            Self::Toolkit => f.write_str("toolkit"),
            Self::NvidiaPackage(keeper) => write!(f, "{keeper}"),
            Self::TritonPackage(keeper) => write!(f, "Triton's ({keeper})"),
        }
    }
}

impl Serialize for Provenance {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Serialize)]
pub struct Tool {
    pub name: ToolName,
    pub from: Provenance,
    /// Only assemblers have one.
    pub path: Option<PathBuf>,
    pub version: Option<String>,
    pub max_ptx: Option<PtxVersion>,
    /// Oldest first.
    pub archs: Vec<Arch>,
    pub note: Option<String>,
}

impl Tool {
    /// With its version, or a note of why it gave none.
    pub fn new(name: ToolName, version: Result<String, String>) -> Self {
        Self {
            name,
            from: Provenance::Unstated,
            path: None,
            version: version.clone().ok(),
            max_ptx: None,
            archs: Vec::new(),
            note: version.err(),
        }
    }

    /// Whether TileSpill fetched it for its own use, so that no compiler of the user's depends on it.
    pub fn is_ours(&self) -> bool {
        self.from == Provenance::NvidiaPackage(PackageOwner::Cache)
    }
}
