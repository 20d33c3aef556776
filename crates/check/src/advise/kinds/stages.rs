//! Triton's `num_stages`. Each stage of a pipelined loop keeps its own addresses live.

use super::triton_option::{self, SetOption};
use crate::advise::variant::{Subject, Variant};

const OPTION: &str = "num_stages";

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    let (Some(stages), Some(assembly)) = (triton_option::current(subject, OPTION), subject.recipe.assembly())
    else {
        return Vec::new();
    };
    // Without asynchronous copies no loop was pipelined, and fewer stages give the same code.
    if !assembly.ptx.contains("cp.async") {
        return Vec::new();
    }
    let fewer = stages.saturating_sub(2).max(1)..stages;
    fewer.rev().map(|value| Variant::of(SetOption { option: OPTION, value })).collect()
}
