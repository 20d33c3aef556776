//! The driver's own compiler, and the cubin that it makes.
//!
//! The linker API would hand over a cubin, but it compiles for separate linking (`-c`), which gives
//! other code and forbids shared-memory spilling. So the PTX is loaded as any program loads it,
//! and the cubin is taken from the JIT cache, which is a private folder here.

use super::{driver::Stream, module::LoadedModule};
use crate::base::text::last_lines;
use crate::toolchain::ptxas::{FUTURE_PTX, max_ptx_in};
use std::path::{Path, PathBuf};
use tilespill_cubin::is_cubin;
use tilespill_ptx::PtxVersion;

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

/// The driver's cubin and log.
pub(super) fn compile(stream: &Stream, ptx: &str) -> Result<(Vec<u8>, String), String> {
    let cache = PathBuf::from(std::env::var_os(CACHE_VARIABLE).ok_or("the JIT has no private cache")?);
    // An entry left from before would be mistaken for this one, or be used and leave no log.
    for entry in cache_entries(&cache) {
        let _ = std::fs::remove_file(entry);
    }
    let (loaded, log) = LoadedModule::from_ptx(stream, ptx);
    loaded.map_err(|error| format!("{error}: {}", last_lines(&log, 3)))?;
    match cache_entries(&cache).iter().find_map(|entry| cubin_in(entry)) {
        Some(cubin) => Ok((cubin, log)),
        None => Err("the driver compiled it, but its JIT cache holds no cubin in a form known here".into()),
    }
}

/// An entry holds a header, the PTX and then the cubin.
fn cubin_in(entry: &Path) -> Option<Vec<u8>> {
    let mut bytes = std::fs::read(entry).ok()?;
    let start = (0..bytes.len()).find(|&at| is_cubin(&bytes[at..]))?;
    Some(bytes.split_off(start))
}
