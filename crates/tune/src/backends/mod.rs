//! A captured program's Triton kernels through both back ends: Triton's own to PTX, and the lowering to Tile IR.

mod build;
mod operator;
mod timing;

pub use build::build;
pub use operator::operators;
pub use timing::{BackendsOptions, time};
