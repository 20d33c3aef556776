//! What came of reading an input: its kernels, and whatever in it could not be read.

use super::{input::Options, record::Inspected};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use tilespill_core::{Error, Result, files};
use tilespill_ptx::Arch;

/// A part of an input that may hold kernels, and was not read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    pub source: String,
    pub why: String,
    pub fix: String,
    /// Of its content, by which `diff` knows it to be the same on both sides.
    pub digest: Option<String>,
}

impl Skipped {
    /// The part of `source` that `error` is about.
    pub fn of(source: &str, error: &Error, digest: Option<String>) -> Self {
        let (why, fix) = error.cause_and_fix();
        Self { source: source.into(), why, fix, digest }
    }

    /// The file or link that `error` is about.
    pub fn of_path(path: &Path, error: &Error) -> Self {
        let content = if path.is_file() { files::read(path).ok() } else { target_of_dangling_link(path) };
        Self::of(&path.display().to_string(), error, content.map(|bytes| files::short_digest(&[&bytes])))
    }
}

/// A link to nothing holds only the name that it points to.
fn target_of_dangling_link(path: &Path) -> Option<Vec<u8>> {
    if !matches!(path.try_exists(), Ok(false)) {
        return None;
    }
    Some(path.read_link().ok()?.into_os_string().into_encoded_bytes())
}

#[derive(Default)]
pub struct Reading {
    pub kernels: Vec<Inspected>,
    pub skipped: Vec<Skipped>,
    /// The targets of code that was left out because the GPU of `--arch` cannot load it.
    pub not_loadable: BTreeSet<Arch>,
    /// It is a listing that was saved without some code of that kind, and does not say whose.
    pub hides_code: bool,
    /// Kernels of a listing that has no figures for that GPU, though their PTX would run there.
    pub without_figures: Vec<Inspected>,
    /// The GPUs of `--arch` for which there are kernels.
    pub gpus: BTreeSet<Arch>,
}

impl Reading {
    pub fn add(&mut self, other: Self) {
        self.kernels.extend(other.kernels);
        self.skipped.extend(other.skipped);
        self.not_loadable.extend(other.not_loadable);
        self.without_figures.extend(other.without_figures);
        self.hides_code |= other.hides_code;
        self.gpus.extend(other.gpus);
    }

    /// Adds what the same input holds for one more GPU. Code that serves several is listed once.
    pub fn add_for_gpu(&mut self, gpu: Option<Arch>, mut other: Self, options: &Options) {
        if other.kernels.iter().any(|kernel| options.wants(kernel)) {
            self.gpus.extend(gpu);
        }
        let key = |kernel: &Inspected| (kernel.source.clone(), kernel.name.clone(), kernel.target);
        let listed: HashSet<_> = self.kernels.iter().map(key).collect();
        other.kernels.retain(|kernel| !listed.contains(&key(kernel)));
        other.skipped.retain(|skipped| !self.skipped.contains(skipped));
        self.add(other);
    }

    /// A GPU that has only rebuilds of which not one could be tried to the end, and the first one's reason.
    pub fn gpu_with_nothing_built(&self) -> Option<(Arch, &str)> {
        let mut reasons = BTreeMap::<Arch, Vec<Option<&str>>>::new();
        for kernel in &self.kernels {
            if let Some(gpu) = kernel.arch {
                reasons.entry(gpu).or_default().push(kernel.why_untried());
            }
        }
        let (gpu, reasons) = reasons.into_iter().find(|(_, reasons)| reasons.iter().all(Option::is_some))?;
        Some((gpu, reasons[0]?))
    }

    /// An input of which every part was skipped is no answer.
    pub fn require_something_read(&self) -> Result<()> {
        match self.skipped.first() {
            Some(first) if self.kernels.is_empty() => {
                Err(Error::input(&first.source, &first.why, &first.fix))
            }
            _ => Ok(()),
        }
    }
}

impl From<Vec<Inspected>> for Reading {
    fn from(kernels: Vec<Inspected>) -> Self {
        Self { kernels, ..Self::default() }
    }
}

impl From<Skipped> for Reading {
    fn from(skipped: Skipped) -> Self {
        Self { skipped: vec![skipped], ..Self::default() }
    }
}

impl FromIterator<Self> for Reading {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.add(part);
        }
        whole
    }
}
