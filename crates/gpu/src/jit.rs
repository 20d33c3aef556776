//! The driver's own compiler, and the cubin that it makes.
//!
//! The linker API would hand over a cubin, but it compiles for separate linking (`-c`), which gives
//! other code and forbids shared-memory spilling. So the PTX is loaded as any program loads it. CUPTI hands
//! over the cubin. Without CUPTI it is taken from the JIT cache, which is a private folder here, and
//! whose format NVIDIA does not publish.

use crate::{cupti, device::JitOutput, driver::Stream, module::LoadedModule};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use tilespill_core::text::last_lines;
use tilespill_core::toolchain::ptxas::{FUTURE_PTX, major_release, max_ptx_in};
use tilespill_cubin::{Cubin, is_cubin};
use tilespill_ptx::{PtxVersion, scan::Module};
use tilespill_record::LoadedCubins;

/// The variable that names the cache. The parent sets it for the process that calls [`compile`].
pub const CACHE_VARIABLE: &str = "CUDA_CACHE_PATH";

pub(super) fn max_ptx(stream: &Stream) -> Option<PtxVersion> {
    let (_, refusal) = LoadedModule::from_ptx(stream, FUTURE_PTX);
    max_ptx_in(&refusal)
}

/// The compiled modules in a JIT cache.
pub fn cache_entries(cache: &Path) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(cache).min_depth(2).into_iter().flatten();
    files.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

/// CUPTI may stay attached to the process, which should therefore time nothing afterwards.
/// `cuda` is the driver's release.
pub(super) fn compile(stream: &Stream, cuda: &str, ptx: &str) -> Result<JitOutput, String> {
    let cache = PathBuf::from(std::env::var_os(CACHE_VARIABLE).ok_or("the JIT has no private cache")?);
    // An entry left from before would be mistaken for this one, or be used and leave no log.
    for entry in cache_entries(&cache) {
        let _ = std::fs::remove_file(entry);
    }
    let watched = watch_loading(cuda);
    let (loaded, log) = LoadedModule::from_ptx(stream, ptx);
    let module = loaded.map_err(|error| format!("{error}: {}", last_lines(&log, 3)))?;
    let kernels: Vec<String> = Module::new(ptx).entries().into_iter().map(|entry| entry.name).collect();
    // A driver that loads lazily puts nothing on the GPU until a kernel is asked for.
    if let Some(first) = kernels.first() {
        module.function(first).map_err(|error| error.to_string())?;
    }
    let mut candidates = watched.map(LoadedCubins::take).unwrap_or_default();
    candidates.extend(cache_entries(&cache).iter().filter_map(|entry| cubin_in(entry)));
    // The driver loads modules of its own too.
    let cubin = candidates.into_iter().find(|cubin| holds_all(cubin, &kernels));
    Ok(JitOutput { cubin, log })
}

/// `None` where no CUPTI is installed, or another tool has it.
fn watch_loading(cuda: &str) -> Option<&'static LoadedCubins> {
    static WATCHED: OnceLock<Option<LoadedCubins>> = OnceLock::new();
    let watch = || {
        let library = match std::env::var_os(cupti::VARIABLE) {
            Some(named) => named.into(),
            None => cupti::installed(major_release(cuda)?)?,
        };
        LoadedCubins::watch(&library.to_string_lossy()).ok()
    };
    WATCHED.get_or_init(watch).as_ref()
}

fn holds_all(cubin: &[u8], kernels: &[String]) -> bool {
    Cubin::parse(cubin).is_ok_and(|cubin| kernels.iter().all(|name| cubin.kernel(name).is_some()))
}

/// An entry holds a header, the PTX and then the cubin.
fn cubin_in(entry: &Path) -> Option<Vec<u8>> {
    let mut bytes = std::fs::read(entry).ok()?;
    let start = (0..bytes.len()).find(|&at| is_cubin(&bytes[at..]))?;
    Some(bytes.split_off(start))
}
