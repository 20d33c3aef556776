//! Compares two builds kernel by kernel, for a gate in CI.

mod identity;
mod judge;
mod judgement;
mod lost;
mod memory;
mod namesakes;
mod outcome;
mod pairing;
mod per_block;
mod place;
pub mod view;
mod warps;

use crate::base::error::Result;
use crate::inspect::reading::{Reading, Skipped};
use crate::inspect::{rebuilt::AgainstCached, record::Inspected};
use crate::prices::Prices;
use judgement::Judgement;
use std::collections::HashSet;
use tilespill_ptx::Arch;

pub use judgement::Thresholds;
pub use outcome::{Change, Diff, Status};

/// The GPUs that the user named for each side.
#[derive(Clone, Copy, Default)]
pub struct Named<'a> {
    pub old: &'a [Arch],
    pub new: &'a [Arch],
    /// Both sides are one input, and the new one has GPUs of its own.
    pub is_against_itself: bool,
}

/// `read_all` gives the kernels of the new side for any GPU. It is called only if some may have lost their code for one that was named.
pub fn compare(
    old: Reading,
    new: Reading,
    gpus: Named<'_>,
    read_all: impl FnOnce() -> Result<Vec<Inspected>>,
    allowed: Thresholds,
    prices: &Prices,
) -> Result<Diff> {
    let mut diff = Diff::new(unread_on_either_side(old.skipped, new.skipped));
    let rebuilt = old.kernels.iter().chain(&new.kernels).filter(|kernel| kernel.rebuilt.is_some());
    diff.notes = rebuilt.flat_map(|kernel| kernel.notes.clone()).collect();
    let [mut old, mut new] = [old.kernels, new.kernels].map(place::with_copies);
    if gpus.is_against_itself {
        pairing::across_gpus(&mut old, &mut new, gpus.new);
    }
    let compared = if gpus.new.is_empty() { Vec::new() } else { new.clone() };
    let pairs = pairing::pair(old, new);
    let may_have_lost_code = !gpus.new.is_empty() && pairs.iter().any(|pair| pair.new.is_none());
    let all = if may_have_lost_code { place::with_copies(read_all()?) } else { Vec::new() };
    let new_side = lost::NewSide { compared: &compared, all: &all };

    for pair in pairs {
        let judgement = match (&pair.old, &pair.new) {
            (old, Some(new)) => judge::among_rivals(old.as_ref(), &pair.rivals, new, allowed),
            (Some(removed), None) => new_side.judge(removed, gpus.old, gpus.new),
            (None, None) => continue,
        };
        let status = match (&pair.old, &pair.new) {
            _ if !judgement.regressions.is_empty() => Status::Regressed,
            _ if !judgement.doubts.is_empty() => Status::Unknown,
            (Some(old), Some(new)) if identity::is_unchanged(old, new) => {
                diff.unchanged += 1;
                continue;
            }
            (Some(old), Some(new)) if judge::has_improved(old, new, prices) => Status::Improved,
            (Some(_), Some(_)) => Status::Changed,
            (None, _) => Status::Added,
            (_, None) => Status::Removed,
        };
        diff.add(Change::new(status, judgement, pair.old, pair.new, prices));
    }
    diff.kernels.sort_by(|one, other| {
        one.status.cmp(&other.status).then(other.added_cycles().total_cmp(&one.added_cycles()))
    });
    let priced = diff.kernels.iter().filter(|change| change.added_cycles() != 0.0);
    diff.notes.extend(Vec::from_iter(priced.filter_map(|change| prices.note_for(change.arch))));
    Ok(diff)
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
