//! The driver's own compiler, and the cubin that it makes.
//!
//! The linker API would hand over a cubin, but it compiles for separate linking (`-c`), which gives
//! other code and forbids shared-memory spilling. So the PTX is loaded as any program loads it,
//! and the cubin is taken from the JIT cache, which is a private folder here.

use super::kernel::Module;
use crate::cubin::is_cubin;
use crate::toolchain::ptxas::{FUTURE_PTX, max_ptx_in};
use std::path::{Path, PathBuf};
use tilespill_ptx::PtxVersion;

/// The variable that names the cache. The parent sets it for the process that calls [`compile`].
pub const CACHE_VARIABLE: &str = "CUDA_CACHE_PATH";

pub fn max_ptx() -> Option<PtxVersion> {
    max_ptx_in(&Module::load(FUTURE_PTX.as_bytes()).1)
}

/// The compiled modules in a JIT cache.
pub fn cache_entries(cache: &Path) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(cache).min_depth(2).into_iter().flatten();
    files.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

/// The driver's cubin and log.
pub fn compile(ptx: &[u8]) -> Result<(Vec<u8>, String), String> {
    let cache = PathBuf::from(std::env::var_os(CACHE_VARIABLE).ok_or("the JIT has no private cache")?);
    // An entry left from before would be mistaken for this one, or be used and leave no log.
    cache_entries(&cache).iter().for_each(|entry| _ = std::fs::remove_file(entry));
    let (loaded, log) = Module::load(ptx);
    loaded.map_err(|error| format!("{error}: {}", crate::base::text::last_lines(&log, 3)))?;
    // An entry holds a header, the PTX and then the cubin.
    let cubin = cache_entries(&cache).iter().find_map(|entry| {
        let mut bytes = std::fs::read(entry).ok()?;
        (0..bytes.len()).find(|&at| is_cubin(&bytes[at..])).map(|start| bytes.split_off(start))
    });
    Ok((cubin.ok_or("the driver compiled it, but its JIT cache holds no cubin in a form known here")?, log))
}
