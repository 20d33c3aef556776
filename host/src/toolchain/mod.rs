//! Finds the compilers, and fetches each on first need into one cache folder.

mod install;
pub mod ptxas;
pub mod python;
pub mod rustc;
pub mod store;

use crate::base::error::{At, Error, Result};
use crate::base::process::lock;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

/// The release of ptxas, tileiras and nvdisasm that is used unless another is named.
pub const PINNED_CUDA: &str = "13.4.92";
/// A libnvvm that accepts rustc's data layout, which 13.4 does not.
pub const PINNED_NVVM: &str = "13.0.88";

/// The user's choices of tools.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub ptxas: Option<PathBuf>,
    pub python: Option<PathBuf>,
    pub triton_tileir_python: Option<PathBuf>,
    pub compile_limit: Option<Duration>,
}

pub struct Toolchain {
    pub cache: PathBuf,
    pub choices: Choices,
    ptxas: Once<ptxas::Ptxas>,
    rustc: Once<rustc::Rustc>,
    python: Once<python::Python>,
}

impl Toolchain {
    pub fn new(mut choices: Choices) -> Result<Self> {
        let named =
            std::env::var_os("TILESPILL_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let cache = named.or_else(|| Some(dirs::cache_dir()?.join("tilespill")));
        let cache = cache
            .ok_or_else(|| Error::tool("a cache folder", "there is no home folder", "set TILESPILL_CACHE"))?;
        // Compilers run in folders of their own, where a relative path would mean something else.
        for path in
            [&mut choices.ptxas, &mut choices.python, &mut choices.triton_tileir_python].into_iter().flatten()
        {
            if path.components().count() > 1 {
                *path = std::path::absolute(&path).at("find", path)?;
            }
        }
        let cache = std::path::absolute(&cache).at("find", &cache)?;
        Ok(Self { cache, choices, ptxas: Once::default(), rustc: Once::default(), python: Once::default() })
    }

    #[cfg(test)]
    pub fn for_tests() -> &'static Self {
        static SHARED: OnceLock<Toolchain> = OnceLock::new();
        SHARED.get_or_init(|| Self::new(Choices::default()).unwrap())
    }

    /// How long one compiler call may take.
    pub fn compile_limit(&self) -> Duration {
        self.choices.compile_limit.unwrap_or(Duration::from_secs(300))
    }

    pub fn store(&self) -> store::Store {
        store::Store::new(self.builds_folder())
    }

    pub fn builds_folder(&self) -> PathBuf {
        self.cache.join("builds")
    }

    pub fn tools_folder(&self) -> PathBuf {
        self.cache.join("tools")
    }

    pub fn nvdisasm(&self) -> Result<PathBuf> {
        Ok(self.pypi("nvidia-cuda-nvdisasm", PINNED_CUDA)?.join("nvidia/cu13/bin/nvdisasm"))
    }

    pub fn libnvvm(&self) -> Result<PathBuf> {
        Ok(self.pypi("nvidia-nvvm", PINNED_NVVM)?.join("nvidia/cu13/lib/libnvvm.so.4"))
    }

    /// The version of each tool that has been used so far.
    pub fn versions(&self) -> BTreeMap<String, String> {
        let mut versions = self.ptxas.ready(|ptxas| ptxas.version.clone());
        versions.extend(self.rustc.ready(|rustc| rustc.version.clone()));
        versions.extend(self.python.ready(|python| python.version.clone()));
        versions
    }

    /// `text` without the folders of this machine, fit to be stored in a run.
    pub fn scrub(&self, text: &str) -> String {
        let scratch = std::env::temp_dir().join("tilespill-");
        let text = text
            .replace(&*self.cache.to_string_lossy(), "<cache>")
            .replace(&*scratch.to_string_lossy(), "<scratch>");
        let folders = [(std::env::current_dir().ok(), "."), (dirs::home_dir(), "~")];
        folders.into_iter().fold(text, |text, (folder, name)| {
            match folder.filter(|folder| folder != Path::new("/")) {
                Some(folder) => text.replace(&format!("{}/", folder.display()), &format!("{name}/")),
                None => text,
            }
        })
    }
}

/// Tools by name, each looked for once. A failure is remembered too, so it is not paid for again.
struct Once<T>(Mutex<BTreeMap<String, Slot<T>>>);

type Slot<T> = Arc<OnceLock<Result<Arc<T>>>>;

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Once<T> {
    fn get(&self, name: &str, find: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let slot = Arc::clone(lock(&self.0).entry(name.into()).or_default());
        slot.get_or_init(|| find().map(Arc::new)).as_ref().cloned().map_err(Error::again)
    }

    fn ready(&self, version: impl Fn(&T) -> String) -> BTreeMap<String, String> {
        lock(&self.0)
            .iter()
            .filter_map(|(name, slot)| Some((name.clone(), version(slot.get()?.as_ref().ok()?))))
            .collect()
    }
}
