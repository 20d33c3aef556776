//! Finds the compilers, and fetches each on first need into one cache folder.

mod answers;
mod cache;
mod clearing;
mod conda;
pub mod interpreter;
pub mod ncu;
mod nvcc;
pub mod pip;
pub mod ptxas;
pub mod published;
pub mod python;
pub mod python_worker;
pub mod rustc;
pub mod store;
pub mod tileiras;
pub mod variables;

use crate::{Error, Prices, Result, events::Listener, process, scratch, sync::Once};
use cache::FETCH_AGAIN;
use nvcc::Nvcc;
use ptxas::Ptxas;
use python::{Python, Requirement};
use rustc::Rustc;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tileiras::TileIrAs;

pub use cache::Cache;
pub use ptxas::PINNED_CUDA;

/// A libnvvm that accepts rustc's data layout, which 13.4 does not.
pub const PINNED_NVVM: &str = "13.0.88";
const COMPILE_LIMIT: Duration = Duration::from_secs(300);
const SHORTEST_PROBE_LIMIT: Duration = Duration::from_secs(5);
const LONGEST_PROBE_LIMIT: Duration = Duration::from_secs(20);

/// The user's choices of tools.
#[derive(Clone, Debug, Default)]
pub struct ToolChoices {
    pub ptxas: Option<PathBuf>,
    pub tileiras: Option<PathBuf>,
    pub python: Option<PathBuf>,
    pub triton_tileir_python: Option<PathBuf>,
    pub compile_limit: Option<Duration>,
    /// In place of the shipped ones.
    pub prices: Option<Prices>,
}

pub struct Toolchain {
    pub cache: Cache,
    pub choices: ToolChoices,
    /// What builds are compared by.
    pub prices: Prices,
    /// Who hears of the progress of all work done with these tools.
    pub listener: &'static dyn Listener,
    ptxas: Once<Ptxas>,
    tileiras: Once<TileIrAs>,
    nvcc: Once<Nvcc>,
    rustc: Once<Rustc>,
    python: Once<Python>,
}

impl Toolchain {
    pub fn new(mut choices: ToolChoices, listener: &'static dyn Listener) -> Result<Self> {
        let programs = [
            &mut choices.ptxas,
            &mut choices.tileiras,
            &mut choices.python,
            &mut choices.triton_tileir_python,
        ];
        for path in programs.into_iter().flatten() {
            *path = process::locate(path);
        }
        Ok(Self {
            cache: Cache::new(choices.python.clone(), listener)?,
            prices: choices.prices.clone().unwrap_or_else(Prices::shipped),
            choices,
            listener,
            ptxas: Once::default(),
            tileiras: Once::default(),
            nvcc: Once::default(),
            rustc: Once::default(),
            python: Once::default(),
        })
    }

    /// The pinned tools, with nobody listening. It panics if there is no cache folder.
    pub fn for_tests() -> &'static Self {
        static SHARED: std::sync::OnceLock<Toolchain> = std::sync::OnceLock::new();
        SHARED.get_or_init(|| Self::new(ToolChoices::default(), &crate::events::Silent).unwrap())
    }

    /// How long one compiler call may take.
    pub fn compile_limit(&self) -> Duration {
        self.choices.compile_limit.unwrap_or(COMPILE_LIMIT)
    }

    /// How long a tool may take to say what it is.
    pub fn probe_limit(&self) -> Duration {
        self.compile_limit().clamp(SHORTEST_PROBE_LIMIT, LONGEST_PROBE_LIMIT)
    }

    pub fn store(&self) -> store::Store {
        store::Store::new(self.cache.builds_folder())
    }

    /// The ptxas of a published release, or for `None` the user's own or the pinned one.
    pub fn ptxas(&self, release: Option<&str>) -> Result<Arc<Ptxas>> {
        let name = release.map_or("ptxas".into(), |release| format!("ptxas@{release}"));
        self.ptxas.get(&name, || {
            let (path, fix) = match (release, &self.choices.ptxas) {
                (None, Some(own)) => (
                    own.clone(),
                    "give --ptxas the path of a ptxas program, or leave it out to use the pinned one",
                ),
                _ => (ptxas::fetch(&self.cache, release.unwrap_or(PINNED_CUDA))?, FETCH_AGAIN),
            };
            Ptxas::recalled(&path, &self.cache, self.probe_limit())
                .map_err(|problem| Error::tool(path.display(), problem, fix))
        })
    }

    /// The user's own tileiras, or the pinned one.
    pub fn tileiras(&self) -> Result<Arc<TileIrAs>> {
        self.tileiras.get("tileiras", || {
            let (path, fix) = match &self.choices.tileiras {
                Some(own) => (own.clone(), "give --tileiras the path of a tileiras program, or leave it out"),
                None => (tileiras::fetch(&self.cache)?, FETCH_AGAIN),
            };
            TileIrAs::at(&path, &self.cache, self.probe_limit())
                .map_err(|problem| Error::tool(path.display(), problem, fix))
        })
    }

    pub fn nvcc(&self) -> Result<Arc<Nvcc>> {
        self.nvcc.get("nvcc", || Nvcc::pinned(&self.cache, self.probe_limit()))
    }

    /// The machine's rustc, with `core` for the GPU's target.
    pub fn rustc(&self) -> Result<Arc<Rustc>> {
        self.rustc.get("rustc", || Rustc::find(self.probe_limit())?.with_target(&self.cache))
    }

    /// With all that it needs to start.
    pub fn python(&self, requirement: &Requirement<'_>) -> Result<Arc<Python>> {
        self.python.get(requirement.worker, || {
            let python = Python::find(requirement, self)?;
            python.worker(self)?;
            Ok(python)
        })
    }

    /// For the tests of the decoder.
    pub fn nvdisasm(&self) -> Result<PathBuf> {
        Ok(pip::package(&self.cache, "nvidia-cuda-nvdisasm", PINNED_CUDA)?.join("nvidia/cu13/bin/nvdisasm"))
    }

    pub fn libnvvm(&self) -> Result<PathBuf> {
        Ok(pip::package(&self.cache, "nvidia-nvvm", PINNED_NVVM)?.join("nvidia/cu13/lib/libnvvm.so.4"))
    }

    /// The version of each tool that has been used so far.
    pub fn versions(&self) -> BTreeMap<String, String> {
        let mut versions = self.ptxas.versions(|ptxas| &ptxas.version);
        versions.extend(self.tileiras.versions(|tileiras| &tileiras.version));
        versions.extend(self.nvcc.versions(|nvcc| &nvcc.version));
        versions.extend(self.rustc.versions(|rustc| &rustc.version));
        versions.extend(self.python.versions(|python| &python.version));
        versions
    }

    /// `text` without the folders of this machine, fit to be stored in a run.
    pub fn scrub(&self, text: &str) -> String {
        let scratch = std::env::temp_dir().join(scratch::PREFIX);
        let mut text = text.replace(&*self.cache.root.to_string_lossy(), "<cache>");
        text = text.replace(&*scratch.to_string_lossy(), "<scratch>");
        for (folder, short) in [(std::env::current_dir().ok(), "./"), (dirs::home_dir(), "~/")] {
            if let Some(folder) = folder.filter(|folder| folder != Path::new("/")) {
                text = text.replace(&format!("{}/", folder.display()), short);
            }
        }
        text
    }
}
