//! Reads cubins and fatbins in process: resources from their attributes, spills from their marks and code.
//!
//! NVIDIA does not publish these formats. What is relied on here is described in the module that reads it,
//! and tested against ptxas on every supported target and against nvdisasm. A figure that cannot be true is
//! reported as unknown. The items of this crate may change in any release.
//!
//! ```no_run
//! let bytes = std::fs::read("kernel.cubin")?;
//! for kernel in tilespill_cubin::Cubin::parse(&bytes)?.kernels {
//!     match kernel.body.spills {
//!         Ok(spills) => println!("{}: {} spill instructions", kernel.name, spills.len()),
//!         Err(why) => println!("{}: its spills are not known, as {why}", kernel.name),
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod attributes;
mod bytes;
mod contents;
mod elf;
mod extent;
pub mod fatbin;
pub mod flow;
mod header;
pub mod host_file;
mod kernel;
pub mod lines;
mod marks;
mod read;
pub mod sass;
pub mod tensor_memory;
pub mod trips;

pub use contents::{LOADED_SECTIONS, contents};
pub use extent::Extent;
pub use header::is_cubin;
pub use kernel::{Body, Callee, Cubin, DynamicShared, Kernel, Origin, Traffic};
pub use marks::Unmarked;
pub use read::RESERVED_SHARED_BYTES;
pub use sass::Space;
pub use tilespill_ptx::{Arch, Suffix};

/// Why bytes could not be read as device code.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(String);

impl Malformed {
    fn new(problem: impl Into<String>) -> Self {
        Self(problem.into())
    }
}

impl From<object::Error> for Malformed {
    fn from(error: object::Error) -> Self {
        Self(format!("it is cut off or damaged ({error})"))
    }
}
