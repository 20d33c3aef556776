//! `capture`, `tune` and `run` on a real program, against the stand-in driver in fixtures/stand_in.

mod bad_input;
mod budgets;
mod callbacks;
mod capture;
#[allow(dead_code)]
#[path = "../common/mod.rs"]
mod common;
mod passing_through;
mod rig;
mod stand_in;
mod swap;
mod triton;
mod tune;
