//! TileSpill's motifs as a person writes them.
//!
//! Built for `nvptx64-nvidia-cuda`, this crate is the Rust kernels. Built for anything else, it
//! exports their source, and that of the CUDA C++, Triton and cuTile twins, for the `tilespill` binary to
//! compile at run time. It is internal to TileSpill: its items may change in any release.

#![warn(missing_docs)]
#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch, core_float_math, f16, stdarch_nvptx))]
#![cfg_attr(target_arch = "nvptx64", feature(core_intrinsics, repr_simd), allow(internal_features))]

#[cfg(target_arch = "nvptx64")]
#[allow(unsafe_code)]
pub mod device;

/// A file's name and text.
pub type SourceFile = (&'static str, &'static str);

macro_rules! embed {
    ($folder:literal: $($name:literal),*) => { &[$(($name, include_str!(concat!($folder, $name)))),*] };
}

/// The files of the `device` module.
pub const RUST_FILES: &[SourceFile] = embed!("device/": "mod.rs", "gpu.rs", "matmul.rs", "reduction.rs", "tensor_cores.rs", "tile.rs", "unroll.rs");

/// Each Rust kernel with its const parameters, in order, named as the motif's constants are.
pub const RUST_KERNELS: &[(&str, &[&str])] = &[
    ("unroll", &["CHAINS", "THREADS", "STEPS"]),
    ("tile", &["ROWS", "COLUMNS", "THREADS", "BLOCK_K", "STAGED", "ROLLED"]),
    ("reduction", &["VECTORS", "THREADS"]),
    ("matmul", &["COLUMNS", "PAIRS", "THREADS", "BLOCK_M", "BLOCK_N", "STAGES"]),
];

/// The CUDA C++ kernels, each named after its motif.
pub const CUDA_FILES: &[SourceFile] = embed!("../cuda/": "matmul.cu", "reduction.cu", "tile.cu", "unroll.cu");

/// The Triton and cuTile kernels and the worker that compiles them.
pub const PYTHON_FILES: &[SourceFile] = embed!(
    "../python/":
    "worker.py", "chains.py", "triton_kernels.py", "triton_compile.py", "cutile_kernels.py", "cutile_compile.py",
    "ttir_compile.py", "source.py", "triton_source.py", "cutile_source.py"
);
