//! Which variants help, and which is best.
//!
//! Costs are those of a whole block, so twice the warps with half the spills in each thread gain nothing.

use super::{cliff, track_record::is_known_to_win};
use crate::variants::{change::BuildStep, rounding::Rounding, subject::Subject, variant::BuiltVariant};
use std::cmp::Reverse;
use tilespill_core::Kernel;

/// A change must remove this share of the cost to count, and so must each one that is added to it.
const LEAST_SAVING: f64 = 0.05;
const MOST_OVER_THE_BEST_LAUNCH: f64 = 2.0;
const MOST_KEPT: usize = 4;
/// Of those, so that changes to the source are shown too.
const MOST_REWRITES: usize = 2;
/// An SM with fewer threads than this hides the latency of memory poorly.
const ENOUGH_THREADS: u32 = 512;

/// How the user means to make a change. Those that can be made so come first.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Delivery {
    /// In the kernel's source, and in how that is built.
    #[default]
    Source,
    /// In a PTX file that takes the place of theirs.
    PtxFile,
}

impl Delivery {
    pub fn allows(self, trial: &BuiltVariant, subject: &Subject<'_>) -> bool {
        match self {
            // The user has asked for those.
            _ if trial.variant.is_a_rewrite() => true,
            Self::Source => trial.variant.can_be_written(subject),
            Self::PtxFile => {
                trial.variant.is_all_in(BuildStep::Ptx) && subject.rounding() != Rounding::Unknown
            }
        }
    }
}

pub fn is_clearly_less(cost: f64, other: f64) -> bool {
    cost < (1.0 - LEAST_SAVING) * other
}

/// Spills that are not known cannot be shown to be fewer, and a new notice may mean slower code.
pub fn can_be_judged(before: &Kernel, after: &Kernel) -> bool {
    after.figures.spill_stores().is_known() && after.notices.len() <= before.notices.len()
}

/// A smaller block that leaves an SM short of threads has paid only against a frame of at least a quarter of
/// the size of the registers.
fn shrinks_for_too_little(before: &Kernel, after: &Kernel) -> bool {
    let is_smaller = after.figures.threads.least() < before.figures.threads.least();
    let leaves_too_few = after.figures.threads_per_sm().is_some_and(|threads| threads < ENOUGH_THREADS);
    // Each register holds four bytes.
    let quarter_of_registers = before.figures.registers.least();
    is_smaller && leaves_too_few && before.figures.stack_bytes.least() < quarter_of_registers
}

/// A loop that ptxas unrolls less has fewer accesses to an array, and makes more trips.
fn keeps_its_array(before: &Kernel, after: &Kernel) -> bool {
    let frame = |kernel: &Kernel| kernel.figures.whole_stack().least();
    let is_same_block = before.figures.threads == after.figures.threads;
    after.figures.has_array_in_loop().is_true() && is_same_block && frame(after) >= frame(before)
}

pub fn helps(subject: &Subject<'_>, trial: &BuiltVariant) -> bool {
    let (before, after) = (subject.kernel, &trial.kernel);
    let now_launches = before.figures.launches.is_false();
    let is_free = trial.cost <= subject.cost();
    let more_warps_fit =
        cliff::more_warps_fit(before, after) && (is_free || cliff::is_regained(before, after));
    let is_misleading = shrinks_for_too_little(before, after) || keeps_its_array(before, after);
    let costs_less = is_clearly_less(trial.cost, subject.cost());
    can_be_judged(before, after) && (now_launches || ((costs_less || more_warps_fit) && !is_misleading))
}

/// Least cost; then the same results, nothing to beware of, most warps, and the fewest changes.
pub fn order(trial: &BuiltVariant) -> impl Ord + use<> {
    let BuiltVariant { variant, kernel, cost, .. } = trial;
    let handicap = (1.0 - LEAST_SAVING).powi(variant.changes() as i32);
    (
        (cost / handicap).ceil() as u64,
        variant.reorders_sums(),
        variant.caveats().len(),
        Reverse(kernel.figures.threads_per_sm()),
        variant.changes(),
    )
}

/// First the best of those that are known to win. Then the best that `route` allows, and after them the best of the others, if it is
/// clearly better still.
pub fn best_first(
    subject: &Subject<'_>,
    mut trials: Vec<BuiltVariant>,
    delivery: Delivery,
) -> Vec<BuiltVariant> {
    trials.retain(|trial| helps(subject, trial));
    // Any build that launches helps one that does not, however much it spills.
    if subject.kernel.figures.launches.is_false() {
        let allowed = trials.iter().filter(|trial| delivery.allows(trial, subject));
        let least = allowed.map(|trial| trial.cost).fold(f64::INFINITY, f64::min);
        trials.retain(|trial| trial.cost <= MOST_OVER_THE_BEST_LAUNCH * least);
    }
    trials.sort_by_cached_key(|trial| (!delivery.allows(trial, subject), order(trial)));
    let leader = trials.iter().position(|trial| is_known_to_win(subject, trial));
    // With no such leader, a change that has nothing to beware of is the first to time.
    let first = leader.or_else(|| {
        trials.iter().position(|trial| delivery.allows(trial, subject) && trial.variant.caveats().is_empty())
    });
    let mut shown = Vec::from_iter(first.map(|place| trials.remove(place)));
    let (allowed, others): (Vec<BuiltVariant>, Vec<BuiltVariant>) =
        trials.into_iter().partition(|trial| delivery.allows(trial, subject));
    // A user who has asked for rewrites sees the best of them.
    let (rewrites, allowed): (Vec<_>, Vec<_>) = allowed.into_iter().partition(|it| it.variant.is_a_rewrite());
    extend_with_distinct(&mut shown, rewrites);
    extend_with_distinct(&mut shown, allowed);
    if shown.iter().any(|trial| delivery.allows(trial, subject)) {
        let is_better_still =
            |other: &BuiltVariant| shown.iter().all(|trial| is_clearly_less(other.cost, trial.cost));
        let better_still = others.into_iter().next().filter(is_better_still);
        shown.truncate(MOST_KEPT - usize::from(better_still.is_some()));
        shown.extend(better_still);
    } else {
        extend_with_distinct(&mut shown, others);
    }
    shown
}

/// They give the same figures, or one is the other with a change that does next to nothing.
fn says_the_same(one: &BuiltVariant, other: &BuiltVariant) -> bool {
    let is_nested = one.variant.includes(&other.variant) || other.variant.includes(&one.variant);
    let costs_the_same = !is_clearly_less(one.cost, other.cost) && !is_clearly_less(other.cost, one.cost);
    let [figures, others] = [one, other].map(|trial| &trial.kernel.figures);
    figures == others || (is_nested && costs_the_same && figures.threads_per_sm() == others.threads_per_sm())
}

fn extend_with_distinct(shown: &mut Vec<BuiltVariant>, more: Vec<BuiltVariant>) {
    for trial in more {
        let rewrites = shown.iter().chain([&trial]).filter(|it| it.variant.is_a_rewrite()).count();
        if shown.len() < MOST_KEPT
            && rewrites <= MOST_REWRITES
            && !shown.iter().any(|earlier| says_the_same(earlier, &trial))
        {
            shown.push(trial);
        }
    }
}
