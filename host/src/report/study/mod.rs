//! The study: a verdict on each hypothesis, made from the rows of the built-in sweeps and of the user's own.

mod changes;
mod effect;
mod folder;
mod onsets;
mod prediction;
mod render;
mod speed;
mod twins;

pub use folder::{check_destination, is_study, run_folders, write};
