//! The study: questions that the rows of the built-in sweeps, of the user's own and of programs can answer.

mod bracket;
mod changes;
mod drawing;
mod evidence;
mod folder;
mod programs;
mod questions;
mod records;
mod render;
mod scores;
mod section;
mod twins;

pub use folder::{check_destination, is_study, run_folders, write};
