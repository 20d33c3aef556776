//! What users store: run folders and their rows, and the number and the migrations of every format.
//!
//! This crate is internal to TileSpill: its items may change in any release.

mod artifacts;
pub mod captured;
pub mod confirm;
mod describe;
pub mod environment;
mod flat;
mod folder;
pub mod formats;
pub mod journal;
mod manifest;
pub mod merge;
pub mod onset;
mod point;
pub mod predict;
pub mod pricing;
mod row;
mod snapshot;
mod superseded;
mod timing;
pub mod tuned;

pub use artifacts::{BUFFER, FOLDER as ARTIFACTS};
pub use folder::Folder;
pub use manifest::{CAPTURE_STAGE, MANIFEST, Manifest, Shard};
pub use point::{COMMAND_FRONTEND, Point};
pub use row::{Row, Status};
pub use snapshot::Run;
pub use timing::{Comparison, FEW_WAVES, Samples, Timing};
