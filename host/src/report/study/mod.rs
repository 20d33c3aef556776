//! The study: a verdict on each hypothesis, made from the rows of the built-in sweeps.

mod changes;
mod effect;
mod folder;
mod onsets;
mod prediction;
mod render;
mod speed;

pub use folder::write;
