//! What every other crate stands on: errors, files and child processes; the toolchain and the builder; the kernel
//! record and the model of what spills cost.
//!
//! This crate is internal to TileSpill: its items may change in any release.

pub mod build;
pub mod cost;
pub mod error;
pub mod events;
mod figure;
pub mod figures;
pub mod files;
pub mod gpu_info;
pub mod kernel;
pub mod occupancy;
pub mod prices;
pub mod process;
pub mod ptx_text;
mod scratch;
mod skipped;
pub mod statistics;
pub mod stored;
pub mod sync;
pub mod table;
pub mod text;
pub mod tile_bytecode;
pub mod tool_output;
pub mod toolchain;
pub mod triton;
pub mod triton_cache;
pub mod workload;

pub use build::{Assembler, Failure};
pub use error::{Error, Result};
pub use figure::Figure;
pub use figures::Figures;
pub use figures::launchable::Stated;
pub use gpu_info::GpuInfo;
pub use kernel::Kernel;
pub use prices::Prices;
pub use scratch::Scratch;
pub use skipped::Skipped;
pub use table::Table;
pub use tilespill_ptx::pattern;
pub use toolchain::Toolchain;
