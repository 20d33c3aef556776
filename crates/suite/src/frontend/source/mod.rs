//! A `[source]` as data: what the sweep file says of it, what it declares, and one point of it.

pub mod expression;
pub mod order;
pub mod outline;
mod python;
pub mod signature;
pub mod table;
pub mod workload;
