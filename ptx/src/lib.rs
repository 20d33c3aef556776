//! PTX as text: targets, a typed builder, hand-built motifs, directive edits and broken-PTX cases.
//!
//! This crate is internal to TileSpill: its items may change in any release.

#![warn(missing_docs)]

mod arch;
pub mod builder;
pub mod cases;
pub mod edit;
pub mod locations;
pub mod memory;
pub mod motifs;
pub mod rounding;
pub mod scan;
pub mod setmaxnreg;
pub mod statement;
pub mod unroll;
mod values;

pub use arch::{Arch, ParseError, PtxVersion, Suffix};

/// The small kernels that the launcher itself needs, to fill and compare buffers and to time a launch.
pub const SUPPORT_KERNELS: &str = include_str!("support.ptx");

/// A regular expression, compiled on first use.
#[macro_export]
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<$crate::Regex> =
            std::sync::LazyLock::new(|| $crate::Regex::new($text).expect("a valid pattern"));
        &*PATTERN
    }};
}

#[doc(hidden)]
pub use regex::Regex;
