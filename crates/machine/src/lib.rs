//! Checks of the machine and its toolchain, rather than of a kernel.
//!
//! This crate is internal to TileSpill: its items may change in any release.

pub mod doctor;
pub mod jit_check;
