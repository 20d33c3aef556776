//! Everything that calls NVIDIA's libraries, and so all of the host's `unsafe`.
//!
//! From the bottom up: checked calls (`driver`); owners (`memory`, `module`); the timer and its own kernels;
//! the `launcher`, which runs workloads; and `isolated`, which keeps a launcher in a child process.
//!
//! This crate is internal to TileSpill: its items may change in any release.

#![allow(unsafe_code)]

mod arguments;
mod cublas;
pub mod cupti;
pub mod device;
pub mod driver;
mod health;
mod identity;
pub mod isolated;
pub mod jit;
pub mod launcher;
mod limits;
mod loading;
mod memory;
mod module;
pub mod nvvm;
mod pool;
pub mod probe;
mod support;
mod timer;
