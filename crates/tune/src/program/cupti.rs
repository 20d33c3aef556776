//! Finds a libcupti for a program that has not loaded one itself.

use std::path::Path;
use tilespill_core::{Toolchain, toolchain::pip};
use tilespill_gpu::cupti::installed;

const FIX: &str = "name a libcupti.so with --cupti; it comes with the CUDA toolkit, under extras/CUPTI/lib64";

/// A release that works with the drivers of one major release of CUDA.
struct Published {
    file: &'static str,
    package: &'static str,
    version: &'static str,
    folder: &'static str,
}

const FOR_CUDA_12: Published = Published {
    file: "libcupti.so.12",
    package: "nvidia-cuda-cupti-cu12",
    version: "12.8.90",
    folder: "nvidia/cuda_cupti/lib",
};
const FOR_CUDA_13: Published = Published {
    file: "libcupti.so.13",
    package: "nvidia-cuda-cupti",
    version: "13.0.85",
    folder: "nvidia/cu13/lib",
};

/// The user's, the loader's, a toolkit's, or else a fetched one. `cuda` is the driver's, such as 13000.
pub fn find(named: Option<&Path>, cuda: u32, tools: &Toolchain) -> Result<String, String> {
    let Published { file, package, version, folder } = if cuda < 13_000 { FOR_CUDA_12 } else { FOR_CUDA_13 };
    let path = match named.map(Path::to_path_buf).or_else(|| installed(cuda / 1000)) {
        Some(path) => path,
        None => {
            let fetched = pip::package(&tools.cache, package, version);
            let missing = |error: tilespill_core::Error| {
                format!("there is no libcupti here; {FIX} ({})", error.one_line())
            };
            fetched.map_err(missing)?.join(folder).join(file)
        }
    };
    Ok(path.to_string_lossy().into_owned())
}
