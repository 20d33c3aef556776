//! What Rust cannot say about an NVIDIA GPU, as typed functions of about one instruction each.
//!
//! A kernel should mark its functions and large closures `#[inline(always)]`. Otherwise arrays and captured
//! variables go to local memory, and ptxas serialises a `wgmma` around a call.
//!
//! # Convergence
//!
//! A function that "the warp calls together" must be reached by all 32 lanes, at one and the same call, and likewise
//! for a warpgroup or a block. rustc does not know that, and may copy such a call into both arms of a branch. TileSpill's
//! front ends prevent it. Any other build must pass
//! `-Zmir-enable-passes=-JumpThreading -Cllvm-args=-simplifycfg-max-small-block-size=0`.
//!
//! The first of those flags can leave an array in local memory that a `step_by` loop indexes.

// The contract of an `unsafe fn` here is that of the instruction in its body.
#![allow(unsafe_op_in_unsafe_fn)]

pub mod copy;
pub mod math;
pub mod mbarrier;
pub mod mma;
pub mod panel;
pub mod registers;
pub mod ring;
pub mod shared;
pub mod sync;
pub mod tcgen05;
pub mod thread;
pub mod tma;
pub mod warp;
pub mod wgmma;
