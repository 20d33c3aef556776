//! Reads what NVIDIA's tools print.

pub mod ncu;
pub mod report;
