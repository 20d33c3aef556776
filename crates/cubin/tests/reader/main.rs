//! The reader against NVIDIA's own tools, on real cubins.

mod against_nvdisasm;
mod against_ptxas;
#[path = "../../../suite/tests/common/mod.rs"]
mod common;
mod damaged;
mod operands;
