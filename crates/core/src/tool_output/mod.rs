//! Reads what NVIDIA's tools print.

pub mod metrics;
pub mod ncu;
pub mod ncu_release;
mod numbers;
pub mod pasted;
pub mod ptxas_log;
