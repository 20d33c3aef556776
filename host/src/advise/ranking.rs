//! Which variants are safe, which help, and which is best.

use super::variant::Variant;
use crate::inspect::record::{Callee, Inspected};
use std::cmp::Reverse;
use tilespill_ptx::setmaxnreg::{Fit, STEP};

/// The trips that a loop is taken to make, since a cubin does not say.
const ASSUMED_TRIPS: f64 = 32.0;
/// A change must remove this share of the cost to count.
const LEAST_SAVING: f64 = 0.1;
const MOST_KEPT: usize = 4;

/// A variant, and the kernel that it gave.
pub type Trial = (Variant, Inspected);

/// Bytes of spills and of arrays in loops, weighted by how often they are likely to run.
fn cost(kernel: &Inspected) -> f64 {
    let mut cost = f64::from(Callee::total(&kernel.callees).bytes());
    for (&depth, traffic) in &kernel.memory_by_depth {
        cost += traffic.weighted_bytes() * ASSUMED_TRIPS.powi(depth as i32);
    }
    cost
}

/// A variant must launch, and a `setmaxnreg` kernel must keep the registers that its split needs:
/// with fewer, a warpgroup waits for ever, and ptxas does not object.
fn is_safe(before: &Inspected, after: &Inspected) -> bool {
    let was_specialised = before.figures.warp_specialised.is_true();
    if after.figures.launches.is_false() {
        return false;
    }
    if !after.figures.warp_specialised.is_true() {
        return !was_specialised;
    }
    let Some(registers) = after.figures.registers.value() else { return false };
    if after.split.as_ref().is_some_and(|split| split.fit(registers) == Fit::Fits) {
        return true;
    }
    // Without a proof, the same split with the same registers is as safe as the user's own build.
    let allocated = |count: u32| count.next_multiple_of(STEP);
    let has_same_registers = before.figures.registers.value().map(allocated) == Some(allocated(registers));
    was_specialised && has_same_registers && after.split == before.split
}

fn helps(before: &Inspected, after: &Inspected) -> bool {
    // Spills that are not known cannot be shown to be fewer.
    if !after.figures.spill_stores().is_known() || after.notices.len() > before.notices.len() {
        return false;
    }
    let now_launches = before.figures.launches.is_false();
    let costs_less = cost(after) < (1.0 - LEAST_SAVING) * cost(before);
    let more_warps_fit = match (before.figures.occupancy.value(), after.figures.occupancy.value()) {
        (Some(old), Some(new)) => new > old && cost(after) <= cost(before),
        _ => false,
    };
    now_launches || costs_less || more_warps_fit
}

pub fn best_first(before: &Inspected, mut trials: Vec<Trial>) -> Vec<Trial> {
    trials.retain(|(_, after)| is_safe(before, after) && helps(before, after));
    // Fewest spills, then most warps, then the smallest edit.
    trials.sort_by_key(|(variant, after)| {
        (cost(after) as u64, Reverse(after.figures.blocks_per_sm.most()), variant.tuning.smem_spilling)
    });
    trials.dedup_by(|(_, later), (_, earlier)| later.figures == earlier.figures);
    trials.truncate(MOST_KEPT);
    trials
}
