//! TileSpill's lowering of Triton's TTIR to CUDA Tile IR bytecode, which NVIDIA's tileiras assembles.
//!
//! This crate is internal to TileSpill: its items may change in any release.

mod error;
mod options;

pub use error::Error;
pub use options::{Flush, Options, Rule};

/// A kernel as Tile IR.
pub struct Lowered {
    /// The kernel's name.
    pub symbol: String,
    /// What tileiras reads.
    pub bytecode: Vec<u8>,
}

/// Lowers the one kernel of a TTIR module.
pub fn lower(_ttir: &str, _options: &Options) -> Result<Lowered, Error> {
    Err(Error::Unsupported {
        operation: "tt.func".into(),
        place: "line 1".into(),
        why: "it has no rule".into(),
    })
}
