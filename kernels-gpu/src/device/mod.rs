//! The motifs as GPU code. Each is a const-generic function; the host generates the few lines
//! that instantiate one as a kernel entry.

mod gpu;
#[cfg(not(no_async_copy))]
pub mod matmul;
pub mod reduction;
#[cfg(not(no_async_copy))]
mod tensor_cores;
pub mod tile;
pub mod unroll;
