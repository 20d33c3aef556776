//! TileSpill's lowering of Triton's TTIR to CUDA Tile IR bytecode, which NVIDIA's tileiras assembles.
//!
//! `parse` reads the text into the typed operations of `ir`. `lower` has a rule for each of these, and
//! writes Tile IR through `emit`.
//!
//! This crate is internal to TileSpill: its items may change in any release.
//!
//! The layouts in shared memory are tileiras's choice, and can outweigh the rules. The lowered `tile` at size
//! 16 with pointers has its operands copied asynchronously, where cuTile's passes them through registers. On
//! an H100, Nsight Compute counts the same instructions in both, but 1.6 billion bank conflicts in shared
//! loads against 0.3 million.

#![warn(missing_docs)]

mod emit;
mod error;
mod ir;
mod lower;
mod options;
pub mod outline;
mod parse;
pub mod reach;
#[cfg(test)]
mod tests;

use cutile_ir::bytecode::{BytecodeVersion, write_bytecode_version};
pub use error::Error;
pub use options::{Flush, Options, Padding, Rule};

/// tileiras 13.4 and later read it. The writer's default is newer.
const BYTECODE_VERSION: BytecodeVersion = BytecodeVersion::V13_4;

/// A kernel as Tile IR.
pub struct Lowered {
    /// The kernel's name.
    pub symbol: String,
    /// What tileiras reads.
    pub bytecode: Vec<u8>,
    /// Where the code is right, but holds more than Triton's own would.
    pub warnings: Vec<String>,
}

/// Lowers the one kernel of a TTIR module.
pub fn lower(ttir: &str, options: &Options) -> Result<Lowered, Error> {
    let (module, warnings) = lower::kernel(&parse::module(ttir)?, options)?;
    let bytecode = write_bytecode_version(&module, BYTECODE_VERSION)?;
    Ok(Lowered { symbol: module.name, bytecode, warnings })
}
