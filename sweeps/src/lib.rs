//! TileSpill's built-in sweep files. This crate is internal: its items may change in any release.

#![warn(missing_docs)]

macro_rules! embed {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../", $name, ".toml")))),*] };
}

/// Each built-in's name and text.
pub const ALL: &[(&str, &str)] = embed!(
    "quick",
    "unroll",
    "tile",
    "reduction",
    "matmul",
    "specialised",
    "tensor-cores",
    "holds",
    "limits",
    "speed",
    "cost",
    "backend",
    "configs",
    "occupancy",
    "onset",
    "access",
    "num-ctas",
    "math-mode",
    "lowering",
    "unseen",
    "rewrite",
    "bench"
);
