//! The library that the CUDA driver loads into a program for `tilespill capture`, `tune` and `run`.
//!
//! It only observes and obeys. It tells the `tilespill` process of kernels and modules through a socket, and is
//! told what to record and what to load in their place. It writes no file, prints nothing, and stands aside for good as
//! soon as anything goes wrong.
//!
//! This crate is internal to TileSpill: its items may change in any release.

#![warn(missing_docs)]

#[allow(unsafe_code)]
mod injected;
pub mod protocol;
mod wire;

#[doc(hidden)]
pub use injected::InitializeInjection;
pub use injected::LoadedCubins;
pub use wire::Wire;

/// This crate as a shared library.
#[cfg(not(injected))]
pub const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libtilespill_record.so"));
