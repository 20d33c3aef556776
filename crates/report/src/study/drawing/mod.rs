//! The study's figures, a kind in each file.

mod brackets;
mod elements;
mod series;
mod slowdown;
mod strips;

pub use brackets::{BracketLine, brackets};
pub use series::{Series, lines, scatter};
pub use slowdown::{SlowdownCurve, slowdown};
pub use strips::{Strip, strips};
