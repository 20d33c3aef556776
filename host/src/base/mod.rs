//! What every other module stands on: errors, files, child processes and wording.

pub mod error;
pub mod files;
pub mod process;
pub mod text;
