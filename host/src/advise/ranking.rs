//! Which variants are safe, which help, and which is best.

use super::variant::{Stage, Subject, Trial};
use crate::inspect::record::Inspected;
use std::cmp::Reverse;
use tilespill_ptx::setmaxnreg::{Fit, STEP};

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

pub fn is_clearly_less(cost: f64, other: f64) -> bool {
    cost < (1.0 - LEAST_SAVING) * other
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

pub fn helps(subject: &Subject<'_>, trial: &Trial) -> bool {
    let (before, after) = (subject.kernel, &trial.kernel);
    let now_launches = before.figures.launches.is_false();
    let more_warps_fit = match (before.figures.occupancy.value(), after.figures.occupancy.value()) {
        (Some(old), Some(new)) => new > old && trial.cost <= subject.cost(),
        _ => false,
    };
    let is_misleading = shrinks_for_too_little(before, after) || keeps_its_array(before, after);
    let costs_less = is_clearly_less(trial.cost, subject.cost()) && !is_misleading;
    can_be_judged(before, after) && (now_launches || costs_less || more_warps_fit)
}

/// Least cost; then the same results, nothing to beware of, most warps, and the fewest changes.
pub fn order(trial: &Trial) -> impl Ord + use<> {
    let Trial { variant, kernel, cost, .. } = trial;
    let handicap = (1.0 - LEAST_SAVING).powi(variant.changes() as i32);
    (
        (cost / handicap).ceil() as u64,
        variant.reorders_sums(),
        variant.caveats().len(),
        Reverse(threads_an_sm(kernel)),
        variant.changes(),
    )
}

/// The best that `route` allows. After them comes the best of the others, if it is clearly better still.
pub fn best_first(subject: &Subject<'_>, mut trials: Vec<Trial>, route: Route) -> Vec<Trial> {
    trials.retain(|trial| helps(subject, trial));
    trials.sort_by_cached_key(|trial| (!route.allows(trial, subject), order(trial)));
    trials.dedup_by(|later, earlier| later.kernel.figures == earlier.kernel.figures);
    let allowed = trials.partition_point(|trial| route.allows(trial, subject));
    if allowed > 0 {
        let best_other = trials.split_off(allowed).into_iter().next();
        let better_still = best_other.filter(|other| is_clearly_less(other.cost, trials[0].cost));
        trials.truncate(MOST_KEPT - usize::from(better_still.is_some()));
        trials.extend(better_still);
    }
    trials.truncate(MOST_KEPT);
    trials
}
