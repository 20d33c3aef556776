//! The motifs as GPU code. Each is a const-generic function; the host generates the few lines
//! that instantiate one as a kernel entry.

mod gpu;
pub mod reduction;
pub mod tile;
pub mod unroll;
