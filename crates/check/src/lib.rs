//! All that looks at users' kernels with no GPU.
//!
//! This crate is internal to TileSpill: its items may change in any release.

pub mod advise;
mod diagnostics;
pub mod diff;
pub mod explain;
pub mod inspect;
pub mod prune;
pub mod sarif;
pub mod variants;
pub mod walk;
pub mod why;
