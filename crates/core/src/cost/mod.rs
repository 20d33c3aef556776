//! What spills cost in time: a model of an SM, whose constants are fitted to microkernels.

pub mod assumed;
pub mod executed;
pub mod fit;
pub mod model;
pub mod reuse;
pub mod slowdown;
pub mod spill_cost;
