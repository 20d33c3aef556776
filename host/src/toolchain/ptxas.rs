//! ptxas: any published release, or the user's own.

use super::{PINNED_CUDA, Toolchain};
use crate::base::error::{Error, Result};
use crate::base::text::pattern;
use crate::base::{files, process};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{process::Command, time::Duration};
use tilespill_ptx::{Arch, PtxVersion};

pub struct Ptxas {
    pub path: PathBuf,
    /// Such as 13.4.92.
    pub version: String,
    abilities: OnceLock<Abilities>,
}

/// What a ptxas says that it accepts.
#[derive(Clone, Debug, Default)]
pub struct Abilities {
    pub targets: Vec<Arch>,
    pub max_ptx: Option<PtxVersion>,
}

/// PTX that is too new for any assembler, whose refusal names the newest version that it reads.
pub const FUTURE_PTX: &str = ".version 99.9\n.target sm_75\n.address_size 64\n.entry probe() { ret; }\n";

/// The version in the refusal of [`FUTURE_PTX`].
pub fn max_ptx_in(refusal: &str) -> Option<PtxVersion> {
    pattern!(r"current version is '([0-9.]+)'").captures(refusal)?[1].parse().ok()
}

/// The version in the `--version` text of any CUDA tool.
pub fn tool_version(path: &Path) -> Result<String, String> {
    let text = process::ask(Command::new(path).arg("--version"))?;
    let found = pattern!(r"\bV(?:ersion )?([0-9]+(?:\.[0-9]+)+)").captures(&text);
    Ok(found.ok_or("`--version` gives no version")?[1].into())
}

/// The `sm_` names in a tool's `--help`.
pub fn listed_targets(path: &Path) -> Vec<Arch> {
    let help = process::ask(Command::new(path).arg("--help")).unwrap_or_default();
    let names = pattern!(r"['=](sm_[0-9]+[af]?)\b").captures_iter(&help);
    let mut targets: Vec<Arch> = names.filter_map(|found| found[1].parse().ok()).collect();
    targets.sort_unstable();
    targets.dedup();
    targets
}

impl Ptxas {
    pub fn at(path: &Path) -> Result<Self> {
        let fix = "give --ptxas the path of a ptxas program, or leave it out to use the pinned one";
        let version = tool_version(path).map_err(|problem| Error::tool(path.display(), problem, fix))?;
        Ok(Self { path: path.into(), version, abilities: OnceLock::new() })
    }

    pub fn abilities(&self) -> &Abilities {
        let max_ptx = || {
            let scratch = files::scratch().ok()?;
            files::write(&scratch.path().join("probe.ptx"), FUTURE_PTX).ok()?;
            let mut probe = Command::new(&self.path);
            probe.current_dir(scratch.path()).args(["-arch=sm_75", "probe.ptx"]);
            max_ptx_in(&process::run(&mut probe, Duration::from_secs(60)).ok()?.all())
        };
        self.abilities.get_or_init(|| Abilities { targets: listed_targets(&self.path), max_ptx: max_ptx() })
    }
}

impl Toolchain {
    /// The ptxas of a published release, or for `None` the user's own or the pinned one.
    pub fn ptxas(&self, version: Option<&str>) -> Result<Arc<Ptxas>> {
        let name = version.map_or("ptxas".into(), |version| format!("ptxas@{version}"));
        self.ptxas.get(&name, || match (version, &self.choices.ptxas) {
            (None, Some(path)) => Ptxas::at(path),
            _ => {
                let version = version.unwrap_or(PINNED_CUDA);
                // Before 13, the package and its folder carried the major version in their names.
                let path = match version.split('.').next() {
                    Some(major @ ("11" | "12")) => {
                        self.pypi(&format!("nvidia-cuda-nvcc-cu{major}"), version)?.join("nvidia/cuda_nvcc")
                    }
                    major => self
                        .pypi("nvidia-cuda-nvcc", version)?
                        .join(format!("nvidia/cu{}", major.unwrap_or_default())),
                };
                let path = path.join("bin/ptxas");
                let fix = "run `tilespill cache clear --tools` to have it fetched again";
                let version =
                    tool_version(&path).map_err(|problem| Error::tool(path.display(), problem, fix))?;
                Ok(Ptxas { path, version, abilities: OnceLock::new() })
            }
        })
    }
}
