//! The environment variables that can change generated code, or its timing.

use std::collections::BTreeMap;

/// How the names of those that steer a compiler begin. Cached builds are keyed on them.
const OF_COMPILERS: &[&str] = &[
    "CUDA_TILE_",
    "DISABLE_FAST_REDUCTION",
    "DISABLE_LLVM_",
    "DISABLE_MMA_",
    "DISABLE_PTXAS_",
    "ENABLE_TILE",
    "LLVM_",
    "NVCC_",
    "NVPTX_",
    "PTXAS_",
    "TILEIR_",
    "TILE_IR_",
    "TRITON_",
];

/// The same for those that steer the driver.
const OF_THE_DRIVER: &[&str] = &[
    "CUDA_AUTO_BOOST",
    "CUDA_CACHE_DISABLE",
    "CUDA_DISABLE_",
    "CUDA_FORCE_",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_VISIBLE_DEVICES",
    "NVIDIA_TF32_OVERRIDE",
];

/// Those that are set, and steer a compiler.
pub fn of_compilers() -> BTreeMap<String, String> {
    starting_with(OF_COMPILERS)
}

/// All that are set, for a run's record.
pub fn all() -> BTreeMap<String, String> {
    starting_with(&[OF_COMPILERS, OF_THE_DRIVER].concat())
}

fn starting_with(prefixes: &[&str]) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            found.insert(name.into_owned(), value.to_string_lossy().into_owned());
        }
    }
    found
}
