//! The motifs built by hand. Each but `specialised` and `spill_cost` mirrors its twin in `kernels-gpu/src/device`, name for name.

mod constants;
mod matmul;
mod matmul_parts;
mod reduction;
mod specialised;
mod spill_cost;
mod tile;
pub(crate) mod unroll;

use crate::Arch;

pub use constants::Constants;
pub use matmul_parts::{DEPTH, stage_bytes};
pub use specialised::{CONSUMERS, PRODUCERS};
pub use spill_cost::{CHAINS_IN_REGISTERS, Pattern};

/// Writes a motif's PTX, with no launch bounds.
pub type Generator = fn(Arch, &Constants) -> String;

/// The hand-built motifs by name.
pub const ALL: &[(&str, Generator)] = &[
    ("unroll", unroll::build),
    ("tile", tile::build),
    ("reduction", reduction::build),
    ("matmul", matmul::build),
    ("specialised", specialised::build),
    ("spill_cost", spill_cost::build),
];
