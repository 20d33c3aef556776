//! Checks of the machine and its toolchain, rather than of a kernel.

pub mod doctor;
pub mod jit_check;
