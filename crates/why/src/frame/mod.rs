//! What lies in a kernel's local memory, and how each part of it can be ended.

mod cause;
mod objects;
mod pointers;

use crate::{Analyser, SourceLine, code};
use cause::Cause;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use tilespill_cubin::{Kernel, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Spill,
    Array,
    ParameterCopy,
    Call,
    /// For a function that the compiler calls unasked.
    Helper,
    Unknown,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub kind: Kind,
    /// In each thread.
    pub bytes: u32,
    /// Of the variable or the function. `None` unless it is sure.
    pub name: Option<String>,
    #[serde(flatten)]
    pub at: SourceLine,
    /// A loop goes through it.
    pub in_loop: bool,
    /// Why it is in memory.
    pub cause: String,
    pub cure: String,
}

impl Part {
    /// For a frame whose code was not followed.
    pub fn unknown(bytes: u32, why: &str) -> Self {
        Cause::Unknown(why.into()).part(bytes, Default::default())
    }

    /// For a frame that is known to hold nothing else.
    pub fn of_spills(bytes: u32, in_loop: bool) -> Self {
        Self { in_loop, ..Cause::Spills.part(bytes, Default::default()) }
    }
}

/// Whether it takes no more than the marks of the spills to tell what its frame holds.
pub fn holds_only_spills(kernel: &Kernel<'_>) -> bool {
    let spills_to_local =
        || kernel.bodies().flat_map(|body| body.spills.iter().flatten()).any(|it| it.space == Space::Local);
    let has_other_accesses = || kernel.bodies().any(|body| !body.other_local_accesses().is_empty());
    let is_empty = kernel.call_stack_bytes == 0 && !kernel.recursive;
    !kernel.externs.iter().any(|name| cause::is_a_hidden_helper(name))
        && (is_empty || (spills_to_local() && !has_other_accesses()))
}

pub(crate) fn parts(kernel: &Kernel<'_>, analyser: &Analyser<'_>) -> Vec<Part> {
    let mut parts = match code::functions(kernel) {
        Ok(functions) => objects::of(kernel, &functions, analyser),
        Err(why) => vec![Part::unknown(kernel.call_stack_bytes, &why)],
    };
    parts.sort_by_key(|part| Reverse(part.bytes));
    parts
}
