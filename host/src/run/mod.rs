//! Run folders: their rows, their manifest, and what follows from the rows.

mod describe;
pub mod environment;
mod flat;
pub mod folder;
mod journal;
pub mod merge;
pub mod onset;
pub mod predict;
mod row;

pub use folder::{Folder, Manifest, Run, Shard};
pub use row::{Point, Row, Samples, Status, Timing};
