//! SARIF 2.1.0, by which code scanners show spills at their source lines.

mod changes;
mod kernels;
mod log;
mod place;

pub use changes::of_diff;
pub use kernels::of_kernels;
