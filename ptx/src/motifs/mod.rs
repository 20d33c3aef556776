//! The motifs built by hand. Each mirrors its twin in `kernels-gpu/src/device`, name for name.

mod constants;
mod reduction;
mod tile;
pub(crate) mod unroll;

use crate::Arch;

pub use constants::Constants;

/// Writes a motif's PTX, with no launch bounds.
pub type Generator = fn(Arch, &Constants) -> String;

/// The hand-built motifs by name.
pub const ALL: &[(&str, Generator)] =
    &[("unroll", unroll::build), ("tile", tile::build), ("reduction", reduction::build)];
