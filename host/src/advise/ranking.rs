//! Which variants are safe, which help, and which is best.

use super::variant::{Stage, Subject, Trial};
use crate::inspect::record::{Callee, Inspected};
use std::cmp::Reverse;
use tilespill_ptx::setmaxnreg::{Fit, STEP};

/// The trips that a loop is taken to make, since a cubin does not say.
const ASSUMED_TRIPS: f64 = 32.0;
/// A change must remove this share of the cost to count, and so must each one that is added to it.
const LEAST_SAVING: f64 = 0.05;
const MOST_KEPT: usize = 4;
/// An SM with fewer threads than this hides the latency of memory poorly.
const ENOUGH_THREADS: u32 = 512;

/// How the user means to make a change. Those that can be made so come first.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// In the kernel's source, and in how that is built.
    Source,
    /// In a PTX file that takes the place of theirs.
    PtxFile,
}

impl Route {
    pub fn allows(self, trial: &Trial, subject: &Subject<'_>) -> bool {
        match self {
            Self::Source => trial.variant.can_be_written(subject),
            Self::PtxFile => trial.variant.is_all_in(Stage::Ptx),
        }
    }
}

/// A block's bytes of spills and of arrays in loops, weighted by how often they are likely to run.
/// A block does the same work however many threads it has.
pub fn cost(kernel: &Inspected) -> f64 {
    let mut of_a_thread = f64::from(Callee::total(&kernel.callees).bytes());
    for (&depth, traffic) in &kernel.memory_by_depth {
        of_a_thread += traffic.weighted_bytes() * ASSUMED_TRIPS.powi(depth as i32);
    }
    of_a_thread * f64::from(kernel.figures.threads.value().unwrap_or(1))
}

pub fn costs_clearly_less(one: &Inspected, other: &Inspected) -> bool {
    cost(one) < (1.0 - LEAST_SAVING) * cost(other)
}

/// A variant must launch, and a `setmaxnreg` kernel must keep the registers that its split needs:
/// with fewer, a warpgroup waits for ever, and ptxas does not object.
pub fn is_safe(before: &Inspected, trial: &Trial) -> bool {
    let after = &trial.kernel;
    let was_specialised = before.figures.warp_specialised.is_true();
    if after.figures.launches.is_false() {
        return false;
    }
    // The compiler chose the split and the registers to go together.
    if trial.variant.is_all_in(Stage::Compiler) {
        return true;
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

/// Spills that are not known cannot be shown to be fewer, and a new notice may mean slower code.
pub fn can_be_judged(before: &Inspected, after: &Inspected) -> bool {
    after.figures.spill_stores().is_known() && after.notices.len() <= before.notices.len()
}

fn threads_an_sm(kernel: &Inspected) -> Option<u32> {
    Some(kernel.figures.blocks_per_sm.most()? * kernel.figures.threads.value()?)
}

/// A smaller block that leaves an SM short of threads has paid only against a frame of at least a quarter of
/// the size of the registers.
fn shrinks_for_too_little(before: &Inspected, after: &Inspected) -> bool {
    let is_smaller = after.figures.threads.least() < before.figures.threads.least();
    let leaves_too_few = threads_an_sm(after).is_some_and(|threads| threads < ENOUGH_THREADS);
    // Each register holds four bytes.
    let quarter_of_registers = before.figures.registers.least();
    is_smaller && leaves_too_few && before.figures.stack_bytes.least() < quarter_of_registers
}

/// A loop that ptxas unrolls less has fewer accesses to an array, and makes more trips.
fn keeps_its_array(before: &Inspected, after: &Inspected) -> bool {
    let frame = |kernel: &Inspected| kernel.figures.whole_stack().least();
    let is_same_block = before.figures.threads == after.figures.threads;
    after.figures.has_array_in_loop().is_true() && is_same_block && frame(after) >= frame(before)
}

pub fn helps(before: &Inspected, after: &Inspected) -> bool {
    let now_launches = before.figures.launches.is_false();
    let more_warps_fit = match (before.figures.occupancy.value(), after.figures.occupancy.value()) {
        (Some(old), Some(new)) => new > old && cost(after) <= cost(before),
        _ => false,
    };
    let is_misleading = shrinks_for_too_little(before, after) || keeps_its_array(before, after);
    let costs_less = costs_clearly_less(after, before) && !is_misleading;
    can_be_judged(before, after) && (now_launches || costs_less || more_warps_fit)
}

/// Least cost; then the same results, nothing to beware of, most warps, and the fewest changes.
pub fn order(trial: &Trial) -> impl Ord + use<> {
    let Trial { variant, kernel, .. } = trial;
    let handicap = (1.0 - LEAST_SAVING).powi(variant.changes() as i32);
    (
        (cost(kernel) / handicap) as u64,
        variant.reorders_sums(),
        variant.caveats().len(),
        Reverse(threads_an_sm(kernel)),
        variant.changes(),
    )
}

/// The best that `route` allows. After them comes the best of the others, if it is clearly better still.
pub fn best_first(subject: &Subject<'_>, mut trials: Vec<Trial>, route: Route) -> Vec<Trial> {
    trials.retain(|trial| helps(subject.kernel, &trial.kernel));
    trials.sort_by_cached_key(|trial| (!route.allows(trial, subject), order(trial)));
    trials.dedup_by(|later, earlier| later.kernel.figures == earlier.kernel.figures);
    let allowed = trials.partition_point(|trial| route.allows(trial, subject));
    if allowed > 0 {
        let best_other = trials.split_off(allowed).into_iter().next();
        let better_still = best_other.filter(|other| costs_clearly_less(&other.kernel, &trials[0].kernel));
        trials.truncate(MOST_KEPT - usize::from(better_still.is_some()));
        trials.extend(better_still);
    }
    trials.truncate(MOST_KEPT);
    trials
}
