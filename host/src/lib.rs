//! TileSpill.
mod assemble;
mod base;
#[doc(hidden)]
pub mod bench;
#[doc(hidden)]
pub mod cli;
mod cubin;
mod diagnose;
mod figures;
mod frontend;
mod gpu;
mod measure;
mod motif;
mod occupancy;
mod profile;
mod report;
mod run;
mod sweep;
mod toolchain;

pub use base::error::{Error, Result};
