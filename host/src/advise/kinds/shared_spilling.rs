//! Spilling to shared memory, under the kernel's own bounds and under each of the others.

use super::bounds;
use crate::advise::language::Language;
use crate::advise::variant::{Subject, Variant};
use tilespill_ptx::edit::Tuning;

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    // The pragma is fatal beside dynamic shared memory, and Triton has no way to write it.
    let is_possible = !subject.has_dynamic_shared && subject.language != Language::Triton;
    if !is_possible || subject.tuning.smem_spilling || subject.kernel.spills().is_false() {
        return Vec::new();
    }
    let mut variants = Vec::new();
    for tuning in [subject.tuning].into_iter().chain(bounds::tunings(subject)) {
        // It needs launch bounds.
        if tuning.bounds.threads().is_some() {
            variants.push(Tuning { smem_spilling: true, ..tuning }.into());
        }
    }
    variants
}
