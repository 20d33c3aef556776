//! Compares two builds kernel by kernel, for a gate in CI.

mod identity;
mod judge;
mod judgement;
mod memory;
mod outcome;
mod pairing;
mod per_block;
pub mod view;
mod warps;

use crate::inspect::reading::{Reading, Skipped};
use crate::inspect::{rebuilt::AgainstCached, record::Inspected};
use crate::prices::Prices;
use judgement::Judgement;
use std::collections::HashSet;

pub use judgement::Thresholds;
pub use outcome::{Change, Diff, Status};

pub fn compare(old: Reading, new: Reading, allowed: Thresholds, prices: &Prices) -> Diff {
    let mut diff = Diff::new(unread_on_either_side(old.skipped, new.skipped));
    let rebuilt = old.kernels.iter().chain(&new.kernels).filter(|kernel| kernel.rebuilt.is_some());
    diff.notes = rebuilt.flat_map(|kernel| kernel.notes.clone()).collect();
    for (old, new) in pairing::pair(old.kernels, new.kernels) {
        let judgement = new.as_ref().map(|new| judge::judge(old.as_ref(), new, allowed)).unwrap_or_default();
        let status = match (&old, &new) {
            _ if !judgement.regressions.is_empty() => Status::Regressed,
            _ if !judgement.doubts.is_empty() => Status::Unknown,
            (Some(old), Some(new)) if identity::is_unchanged(old, new) => {
                diff.unchanged += 1;
                continue;
            }
            (Some(_), Some(_)) => Status::Changed,
            (None, _) => Status::Added,
            (_, None) => Status::Removed,
        };
        diff.add(Change::new(status, judgement, old, new, prices));
    }
    diff.kernels.sort_by(|one, other| {
        one.status.cmp(&other.status).then(other.added_cycles().total_cmp(&one.added_cycles()))
    });
    let priced = diff.kernels.iter().filter(|change| change.added_cycles() != 0.0);
    diff.notes.extend(Vec::from_iter(priced.filter_map(|change| prices.note_for(change.arch))));
    diff
}

/// Says of each other build of a cache entry whether it is worse than the one that the cache was written with.
pub fn compare_with_cached(kernels: &mut [Inspected], prices: &Prices) {
    for kernel in kernels.iter_mut().filter(|kernel| !kernel.is_the_cached_build()) {
        let Some(cached) = &kernel.cached else { continue };
        let Judgement { regressions, doubts, .. } =
            judge::judge(Some(cached), kernel, Thresholds::strict(prices));
        let is_settled = !regressions.is_empty() || doubts.is_empty();
        let worse = is_settled.then_some(!regressions.is_empty());
        kernel.against_cached = Some(AgainstCached { worse, regressions, doubts });
    }
}

/// The parts that were skipped, but for those that are the same on both sides.
fn unread_on_either_side(mut old: Vec<Skipped>, mut new: Vec<Skipped>) -> Vec<Skipped> {
    let digests = |side: &[Skipped]| -> HashSet<String> {
        side.iter().filter_map(|part| part.digest.clone()).collect()
    };
    let in_old = digests(&old);
    let in_new = digests(&new);
    new.retain(|part| part.digest.as_ref().is_none_or(|digest| !in_old.contains(digest)));
    old.retain(|part| part.digest.as_ref().is_none_or(|digest| !in_new.contains(digest)));
    new.extend(old);
    new
}
