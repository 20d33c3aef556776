//! What every other module stands on: errors, events, figures, files, child processes and wording.

pub mod error;
pub mod events;
pub mod figure;
pub mod files;
pub mod process;
pub mod scratch;
pub mod statistics;
pub mod stored;
pub mod sync;
pub mod table;
pub mod text;
