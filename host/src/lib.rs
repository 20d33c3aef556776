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

#![warn(missing_docs)]

pub mod bench;
use tilespill_core::{Figures, files, kernel};

#[doc(hidden)]
pub mod cli;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;

pub use tilespill_core::{Error, Result};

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
    /// Spill stores to local memory. Like the three below, `None` if the cubin does not show them.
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
    let source = path.display().to_string();
    let bytes = files::read(path)?;
    let cubin = kernel::read::parse(&bytes, &source)?;
    let mut kernels = Vec::new();
    for kernel in &cubin.kernels {
        let figures = Figures::of(kernel, cubin.target, Default::default());
        let registers = figures
            .registers
            .require()
            .map_err(|why| Error::input(&source, why, "copy or build it again"))?;
        kernels.push(KernelFigures {
            name: kernel.name.into(),
            registers: *registers,
            stack_bytes: kernel.frame_bytes,
            spill_store_bytes: figures.spill_store_bytes.value(),
            spill_load_bytes: figures.spill_load_bytes.value(),
            shared_spill_store_bytes: figures.shared_spill_store_bytes.value(),
            shared_spill_load_bytes: figures.shared_spill_load_bytes.value(),
        });
    }
    Ok(kernels)
}
