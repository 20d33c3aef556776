//! The tables of a report.

pub mod circumstances;
pub mod onsets;
pub mod programs;
pub mod side_by_side;
