//! Writes Tile IR. Nothing here knows TTIR.

pub mod attributes;
mod builder;
mod numbers;
mod tiles;
pub mod types;

pub use builder::{Body, Builder};
