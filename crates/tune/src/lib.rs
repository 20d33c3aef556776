//! A user's program: capturing its kernels, replaying and tuning them, and running it with the winners.
//!
//! This crate is internal to TileSpill: its items may change in any release.

pub mod backends;
pub mod capture;
pub mod program;
mod prospect;
pub mod replay;
pub mod search;
pub mod swap;
