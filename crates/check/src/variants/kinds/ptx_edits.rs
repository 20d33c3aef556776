//! Edits of the PTX other than its bounds: spilling to shared memory, `setmaxnreg` splits and unrolling.
//!
//! Unrolling frees an array only if each loop has a constant trip count and every index follows from the
//! loops' counters. It is done in the PTX, so the user's compiler may give somewhat different figures.

use super::{assembler, bounds};
use crate::variants::subject::{Subject, VariantScope};
use crate::variants::{change::Change, variant::Variant};
use tilespill_core::toolchain::ptxas::Ptxas;
use tilespill_ptx::setmaxnreg::{Fit, LEAST, MOST, STEP};
use tilespill_ptx::{edit, memory};

/// A block has no more static shared memory than this, its spills included.
const MOST_STATIC_BYTES: u32 = 48 * 1024;

pub fn shared_spilling(subject: &Subject<'_>) -> Vec<Variant> {
    // It would be told another size.
    if subject.its_ptx(memory::reads_its_shared_size) {
        return Vec::new();
    }
    let mut variants = Vec::new();
    if !subject.kernel.spills().is_false() {
        variants.extend(with_its_own_bounds(subject));
    }
    // Cheap spills may be a fair price for another block, but only a timer can tell.
    if subject.scope != VariantScope::Readable {
        variants.extend(with_one_block_more(subject));
    }
    variants
        .into_iter()
        .filter_map(|it| assembler::with_a_release_that(Ptxas::can_spill_to_shared, it, subject))
        .collect()
}

fn with_its_own_bounds(subject: &Subject<'_>) -> Option<Variant> {
    // ptxas needs the block size to give each thread its share.
    match subject.tuning.bounds.threads() {
        Some(_) => shared_spilling_alone(subject),
        None => Some(bounds::as_it_is(subject)?.and(&shared_spilling_alone(subject)?)),
    }
}

fn with_one_block_more(subject: &Subject<'_>) -> Option<Variant> {
    Some(bounds::one_block_more(subject)?.and(&shared_spilling_alone(subject)?))
}

fn shared_spilling_alone(subject: &Subject<'_>) -> Option<Variant> {
    let figures = &subject.kernel.figures;
    let dynamic_bytes = figures.dynamic_shared_bytes.value()?;
    let has_room = figures.shared_bytes.least() < MOST_STATIC_BYTES;
    let has_dynamic_shared = subject.its_ptx(memory::uses_dynamic_shared);
    // A program may pass more in a launch that was not seen, unless its compiler sets the amount.
    let is_amount_sure = subject.scope == VariantScope::Readable || subject.compiler_sets_its_launch();
    let is_possible = has_room && !subject.tuning.smem_spilling && (is_amount_sure || !has_dynamic_shared);
    let has_dynamic_shared = has_dynamic_shared && dynamic_bytes > 0;
    is_possible.then(|| Variant::of(Change::SharedSpilling { has_dynamic_shared }))
}

/// For each count that the giving warps could keep, the most that the taking ones can then have, of the
/// splits that are proved to fit the block.
pub fn splits(subject: &Subject<'_>) -> Vec<Variant> {
    let kernel = subject.kernel;
    let (Some(split), Some(at_entry)) = (&kernel.split, kernel.figures.registers.value()) else {
        return Vec::new();
    };
    let (Some(current), Some(_)) = (split.low_and_high(), subject.recipe.assembly()) else {
        return Vec::new();
    };
    if kernel.spills().is_false() && split.fit(at_entry) == Fit::Fits {
        return Vec::new();
    }
    let at_entry = at_entry.next_multiple_of(STEP);
    let mut splits: Vec<(u32, u32)> = Vec::new();
    for low in (LEAST..=at_entry).step_by(STEP as usize) {
        let highs = (at_entry..=MOST).step_by(STEP as usize);
        let Some(high) = highs.filter(|&high| split.with_counts(low, high).fit(at_entry) == Fit::Fits).max()
        else {
            continue;
        };
        // Of two that give the takers as much, the one that leaves the givers more is never worse.
        splits.retain(|&(_, earlier)| earlier != high);
        splits.push((low, high));
    }
    splits.retain(|&counts| counts != current);
    splits.into_iter().map(|(low, high)| Variant::of(Change::Split { low, high })).collect()
}

pub fn outlined_traps(subject: &Subject<'_>) -> Vec<Variant> {
    let may_be_held_back = subject.kernel.figures.warp_specialised.is_true() && subject.kernel.may_spill();
    let has_a_trap =
        subject.its_ptx(|module, entry| edit::with_traps_outlined(module.text, &entry.name).is_some());
    Vec::from_iter((may_be_held_back && has_a_trap).then(|| Variant::of(Change::OutlinedTraps)))
}

/// So that a local array can live in registers.
pub fn unrolling(subject: &Subject<'_>) -> Vec<Variant> {
    let may_have_an_array = !subject.kernel.figures.has_array_in_loop().is_false();
    if may_have_an_array && subject.recipe.assembly().is_some() {
        vec![Variant::of(Change::Unrolling)]
    } else {
        Vec::new()
    }
}
