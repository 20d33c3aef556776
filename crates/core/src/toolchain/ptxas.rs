//! ptxas: any published release, or the user's own.

use super::{answers::Answer, cache::Cache, pip, published};
use crate::{Result, Scratch, pattern, process};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;
use tilespill_ptx::{Arch, PtxVersion};

/// The release of ptxas, nvcc and tileiras that is used unless another is named.
pub const PINNED_CUDA: &str = "13.5.79";

/// PTX that is too new for any assembler, whose refusal names the newest version that it reads.
pub const FUTURE_PTX: &str = ".version 99.9\n.target sm_75\n.address_size 64\n.entry probe() { ret; }\n";

pub struct Ptxas {
    pub path: PathBuf,
    /// Such as 13.4.92.
    pub version: String,
    probe_limit: Duration,
    abilities: OnceLock<Abilities>,
}

/// What a ptxas says that it accepts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Abilities {
    /// Oldest first.
    pub targets: Vec<Arch>,
    pub max_ptx: Option<PtxVersion>,
}

impl Ptxas {
    pub fn at(path: &Path, probe_limit: Duration) -> Result<Self, String> {
        let version = tool_version(path, probe_limit)?;
        Ok(Self { path: path.into(), version, probe_limit, abilities: OnceLock::new() })
    }

    /// The same, where one that was fetched is asked only once.
    pub fn recalled(path: &Path, cache: &Cache, probe_limit: Duration) -> Result<Self, String> {
        let answer = Answer::about(path, "version and abilities", cache);
        if let Some((version, abilities)) = answer.recall::<(String, Abilities)>() {
            return Ok(Self { path: path.into(), version, probe_limit, abilities: abilities.into() });
        }
        let ptxas = Self::at(path, probe_limit)?;
        if answer.can_be_kept()
            && !ptxas.abilities().targets.is_empty()
            && ptxas.abilities().max_ptx.is_some()
        {
            answer.keep(&(&ptxas.version, ptxas.abilities()));
        }
        Ok(ptxas)
    }

    /// Spilling to shared memory came with CUDA 13.
    pub fn can_spill_to_shared(&self) -> bool {
        major_release(&self.version) >= Some(13)
    }

    /// Over 48 KiB, on a target that ends in `a`.
    pub fn takes_large_static_shared(&self) -> bool {
        major_release(&self.version) >= Some(13)
    }

    /// Earlier releases accept `--regAllocOptLevel`, and ignore it.
    pub fn heeds_the_allocators_flag(&self) -> bool {
        major_release(&self.version) >= Some(13)
    }

    /// `target`, or its oldest if `target` is older still.
    pub fn nearest_target(&self, target: Arch) -> Arch {
        self.abilities().targets.first().copied().filter(|oldest| oldest.sm > target.sm).unwrap_or(target)
    }

    pub fn abilities(&self) -> &Abilities {
        self.abilities.get_or_init(|| Abilities {
            targets: listed_targets(&self.path, self.probe_limit),
            max_ptx: self.probe_max_ptx(),
        })
    }

    fn probe_max_ptx(&self) -> Option<PtxVersion> {
        let scratch = Scratch::new().ok()?;
        scratch.write("probe.ptx", FUTURE_PTX).ok()?;
        let mut probe = Command::new(&self.path);
        probe.current_dir(scratch.path()).args(["-arch=sm_75", "probe.ptx"]);
        let refusal = process::run(&mut probe, self.probe_limit).ok()?;
        max_ptx_in(&refusal.all())
    }
}

/// The path of a published release's ptxas. A release such as 13.2 means its newest patch.
pub fn fetch(cache: &Cache, release: &str) -> Result<PathBuf> {
    let release = published::last_patch(release).unwrap_or(release);
    // Before 13, the package and its folder carried the major version in their names.
    let (package, folder) = match major_release(release).unwrap_or_default() {
        major @ ..13 => (format!("nvidia-cuda-nvcc-cu{major}"), "cuda_nvcc".into()),
        major => ("nvidia-cuda-nvcc".into(), format!("cu{major}")),
    };
    let has_a_patch = release.split('.').count() > 2;
    let requirement =
        if has_a_patch { published::pin(&package, release) } else { format!("{package}=={release}.*") };
    let fetched = pip::packages(cache, &format!("{package}-{release}"), &[requirement], None)?;
    Ok(fetched.join(format!("nvidia/{folder}/bin/ptxas")))
}

/// The 13 of 13.4.92.
pub fn major_release(version: &str) -> Option<u32> {
    version.split('.').next()?.parse().ok()
}

/// Whether a version such as 13.2.86, or 13.2 itself, belongs to the release 13.2.
pub fn is_of_release(version: &str, release: &str) -> bool {
    version.split('.').take(2).eq(release.split('.'))
}

/// The version in the refusal of [`FUTURE_PTX`].
pub fn max_ptx_in(refusal: &str) -> Option<PtxVersion> {
    pattern!(r"current version is '([0-9.]+)'").captures(refusal)?[1].parse().ok()
}

/// The version in the `--version` text of any CUDA tool.
pub fn tool_version(path: &Path, limit: Duration) -> Result<String, String> {
    let text = process::ask(Command::new(path).arg("--version"), limit)?;
    let found = pattern!(r"\bV(?:ersion )?([0-9]+(?:\.[0-9]+)+)").captures(&text);
    Ok(found.ok_or("`--version` gives no version")?[1].into())
}

/// The `sm_` names in a tool's `--help`.
pub fn listed_targets(path: &Path, limit: Duration) -> Vec<Arch> {
    let help = process::ask(Command::new(path).arg("--help"), limit).unwrap_or_default();
    let names = pattern!(r"['=](sm_[0-9]+[af]?)\b").captures_iter(&help);
    let mut targets: Vec<Arch> = names.filter_map(|found| found[1].parse().ok()).collect();
    targets.sort_unstable();
    targets.dedup();
    targets
}
