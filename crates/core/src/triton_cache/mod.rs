//! Triton's cache, which Inductor uses too: its entries, and building them again from their TTIR.
//!
//! Only files that Triton wrote are read. The kernels' Python source is never run or imported.

mod cached_ptxas;
pub mod config;
pub mod entry;
pub mod options;
pub mod rebuilder;
pub mod release;
mod spelling;
mod tell_apart;

pub use tell_apart::tell_apart;
