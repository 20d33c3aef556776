//! The study's figures. Their axes are logarithmic, since they show ratios and powers of two.

mod canvas;
mod points;
mod strips;

pub use points::{Series, lines, scatter};
pub use strips::{Strip, strips};
