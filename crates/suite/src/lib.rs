//! The suite: front ends, sweeps, and the stages that time and profile their points.
//!
//! This crate is internal to TileSpill: its items may change in any release.

pub mod frontend;
pub mod measure;
pub mod profile;
pub mod sweep;
