//! The motifs built by hand. Each mirrors its twin in `kernels-gpu/src/device`, name for name.

mod reduction;
mod tile;
mod unroll;

use crate::Arch;
use std::collections::BTreeMap;

/// A motif's compile-time constants by name.
pub type Constants = BTreeMap<&'static str, u32>;
/// Writes a motif's PTX, with no launch bounds.
pub type Generator = fn(Arch, &Constants) -> String;

/// The hand-built motifs by name.
pub const ALL: &[(&str, Generator)] =
    &[("unroll", unroll::build), ("tile", tile::build), ("reduction", reduction::build)];
