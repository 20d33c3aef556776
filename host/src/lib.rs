//! TileSpill measures register pressure and spills in GPU kernels.
//!
//! Most of it is the `tilespill` command. The library reads a cubin's figures, with no GPU and no
//! toolkit, and lends its launcher to benchmark harnesses in [`mod@bench`].
//!
//! ```no_run
//! for kernel in tilespill::read_cubin("kernel.cubin")? {
//!     match kernel.spill_store_bytes {
//!         Some(bytes) => println!("{}: {} registers, {bytes} bytes spilled", kernel.name, kernel.registers),
//!         None => println!("{}: its ptxas was too old to mark spills", kernel.name),
//!     }
//! }
//! # Ok::<(), tilespill::Error>(())
//! ```

mod advise;
mod assemble;
mod base;
pub mod bench;
mod check;
#[doc(hidden)]
pub mod cli;
mod cubin;
mod diagnose;
mod diff;
mod explain;
mod figures;
mod frontend;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod gpu;
mod inspect;
mod measure;
mod motif;
mod occupancy;
mod profile;
mod report;
mod run;
mod sweep;
mod toolchain;

pub use base::error::{Error, Result};

/// One kernel of a cubin. Sizes are in bytes, as `ptxas -v` defines them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KernelFigures {
    /// The symbol, as in the binary.
    pub name: String,
    /// Registers for each thread.
    pub registers: u32,
    /// The frame: spills, local arrays and call arguments.
    pub stack_bytes: u32,
    /// Spill stores to local memory. `None`, like the three below, if the cubin does not mark its spills.
    pub spill_store_bytes: Option<u32>,
    /// Spill loads from local memory.
    pub spill_load_bytes: Option<u32>,
    /// Spill stores to shared memory.
    pub shared_spill_store_bytes: Option<u32>,
    /// Spill loads from shared memory.
    pub shared_spill_load_bytes: Option<u32>,
}

/// The kernels of a cubin file.
pub fn read_cubin(path: impl AsRef<std::path::Path>) -> Result<Vec<KernelFigures>> {
    let path = path.as_ref();
    let kernels = inspect::kernels_of_cubin(
        &base::files::read(path)?,
        &path.display().to_string(),
        &inspect::Options::default(),
    )?;
    let figures = |inspect::Kernel { name, figures, .. }| {
        Some(KernelFigures {
            name,
            registers: figures.registers?,
            stack_bytes: figures.stack_bytes?,
            spill_store_bytes: figures.spill_store_bytes,
            spill_load_bytes: figures.spill_load_bytes,
            shared_spill_store_bytes: figures.shared_spill_store_bytes,
            shared_spill_load_bytes: figures.shared_spill_load_bytes,
        })
    };
    Ok(kernels.into_iter().filter_map(figures).collect())
}
