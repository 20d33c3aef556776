//! ptxas's flags, and its other releases.

use crate::variants::{change::Change, subject::Subject, variant::Variant};
use std::sync::Arc;
use tilespill_core::build::flags::{Flag, OPT_LEVEL, REG_ALLOC, USAGE_LEVEL};
use tilespill_core::toolchain::ptxas::Ptxas;

const DEFAULT_OPT_LEVEL: u32 = 3;
const DEFAULT_USAGE_LEVEL: u32 = 5;

/// A lower level has often kept fewer values live at once.
pub fn optimisation(subject: &Subject<'_>) -> Vec<Variant> {
    other_levels(subject, OPT_LEVEL, DEFAULT_OPT_LEVEL, [1, 2, DEFAULT_OPT_LEVEL])
}

pub fn least_optimised() -> Variant {
    Variant::of(Change::Flag(Flag::new(OPT_LEVEL, 1)))
}

/// At its two ends and at its default.
pub fn usage_level(subject: &Subject<'_>) -> Vec<Variant> {
    other_levels(subject, USAGE_LEVEL, DEFAULT_USAGE_LEVEL, [0, DEFAULT_USAGE_LEVEL, 10])
}

fn other_levels(subject: &Subject<'_>, option: &str, default: u32, levels: [u32; 3]) -> Vec<Variant> {
    let Some(assembly) = subject.recipe.assembly() else { return Vec::new() };
    let current = assembly.flags.value(option).unwrap_or(default);
    let others = levels.into_iter().filter(|&level| level != current);
    others.map(|level| Variant::of(Change::Flag(Flag::new(option, level)))).collect()
}

pub fn allocator(subject: &Subject<'_>) -> Vec<Variant> {
    let Some(assembly) = subject.recipe.assembly() else { return Vec::new() };
    let toggled = if assembly.flags.has(REG_ALLOC) {
        Change::WithoutFlag(REG_ALLOC)
    } else {
        Change::Flag(Flag::of_the_allocator())
    };
    Vec::from_iter(with_a_release_that(Ptxas::heeds_the_allocators_flag, Variant::of(toggled), subject))
}

pub fn releases(subject: &Subject<'_>) -> Vec<Variant> {
    subject.other_releases.iter().map(|ptxas| Variant::of(Change::Release(Arc::clone(ptxas)))).collect()
}

/// The variant, with the newest release added if the kernel's own ptxas is not able. `None` if no able one may be tried.
pub fn with_a_release_that(
    is_able: fn(&Ptxas) -> bool,
    variant: Variant,
    subject: &Subject<'_>,
) -> Option<Variant> {
    if is_able(&subject.recipe.assembly()?.ptxas) {
        return Some(variant);
    }
    let newest = subject.other_releases.last().filter(|ptxas| is_able(ptxas))?;
    Some(variant.and(&Variant::of(Change::Release(Arc::clone(newest)))))
}
