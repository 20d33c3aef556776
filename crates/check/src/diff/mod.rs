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

use crate::inspect::reading::{CachedBuilds, Reading};
use crate::inspect::short_configs::ShortConfigs;
use judgement::Judgement;
use lost::NewSide;
use namesakes::Pair;
use pairing::Homes;
use std::collections::HashSet;
use std::sync::Arc;
use tilespill_core::{Kernel, Prices, Result, Skipped};
use tilespill_ptx::Arch;
use tilespill_store::formats::listing::AgainstCached;

pub use judgement::Thresholds;
pub use outcome::{ChangeStatus, Diff, KernelChange};

const NO_FIGURES: &str =
    "kernels that the baseline has only for other GPUs are judged as new; save it with the same --arch";

/// The GPUs that the user named for each side.
#[derive(Clone, Copy, Default)]
pub struct NamedGpus<'a> {
    pub old: &'a [Arch],
    pub new: &'a [Arch],
    /// Both sides are one input, and the new one has GPUs of its own.
    pub is_against_itself: bool,
}

/// `read_all` gives the kernels of the new side for any GPU. It is called only if some may have lost their code for one that was named.
pub fn compare(
    old: Reading,
    new: Reading,
    gpus: NamedGpus<'_>,
    read_all: impl FnOnce() -> Result<Vec<Kernel>>,
    allowed: Thresholds,
    prices: &Prices,
) -> Result<Diff> {
    let mut diff = Diff::new(unread_on_either_side(old.skipped, new.skipped));
    let rebuilt = old.kernels.iter().chain(&new.kernels).filter(|kernel| kernel.rebuilt.is_some());
    diff.notes = rebuilt.flat_map(|kernel| kernel.notes.clone()).collect();
    diff.configs = ShortConfigs::among(old.kernels.iter().chain(&new.kernels));
    let [mut old_kernels, new_kernels] = [old.kernels, new.kernels].map(place::with_copies);
    let homes = if gpus.is_against_itself {
        Homes::across_gpus(&mut old_kernels, gpus.new)
    } else {
        Homes::default()
    };
    let mut pairs = pairing::pair(old_kernels, new_kernels, &homes);
    let mut new_side = NewSide::named(gpus.old, gpus.new, new.hides_code);
    if !gpus.new.is_empty() && (!new.not_loadable.is_empty() || pairs.iter().any(|pair| pair.new.is_none())) {
        new_side.learn(&pairs, place::with_copies(read_all()?));
        pairs.extend(new_side.lost_though_not_removed(&pairs, &old.without_figures));
    }

    for Pair { old: before, new: after, rivals } in pairs {
        let judgement = match (&before, &after) {
            (_, Some(after)) => judge::among_rivals(before.as_ref(), &rivals, after, allowed),
            (Some(removed), None) => new_side.judge(removed),
            (None, None) => continue,
        };
        let is_known_elsewhere = |added: &Kernel| old.without_figures.iter().any(|it| it.name == added.name);
        if before.is_none() && after.as_ref().is_some_and(is_known_elsewhere) {
            diff.notes.insert(NO_FIGURES.into());
        }
        match status_of(&judgement, before.as_ref(), after.as_ref(), prices) {
            Some(status) => diff.add(KernelChange::new(status, judgement, before, after, prices)),
            None => diff.unchanged += 1,
        }
    }
    diff.kernels.sort_by(|one, other| {
        one.status.cmp(&other.status).then(other.added_cycles().total_cmp(&one.added_cycles()))
    });
    let priced = diff.kernels.iter().filter(|change| change.added_cycles() != 0.0);
    diff.notes.extend(Vec::from_iter(priced.filter_map(|change| prices.note_for(change.arch))));
    Ok(diff)
}

/// `None` if there is nothing to show.
fn status_of(
    judgement: &Judgement,
    old: Option<&Kernel>,
    new: Option<&Kernel>,
    prices: &Prices,
) -> Option<ChangeStatus> {
    Some(match (old, new) {
        _ if !judgement.regressions.is_empty() => ChangeStatus::Regressed,
        _ if !judgement.doubts.is_empty() => ChangeStatus::Unknown,
        (Some(old), Some(new)) if identity::is_unchanged(old, new) => return None,
        (Some(old), Some(new)) if judge::has_improved(old, new, prices) => ChangeStatus::Improved,
        (Some(_), Some(_)) => ChangeStatus::Changed,
        (None, _) => ChangeStatus::Added,
        (_, None) => ChangeStatus::Removed,
    })
}

/// For another build of a cache entry, whether it is worse than the one that the cache was written with.
pub fn against_cached(kernel: &Kernel, cached: &CachedBuilds, prices: &Prices) -> Option<AgainstCached> {
    let is_another_build = |cached: &&Arc<Kernel>| kernel.rebuilt.is_some() || cached.source != kernel.source;
    let cached = cached.get(&kernel.source).filter(is_another_build)?;
    let Judgement { regressions, doubts, .. } =
        judge::judge(Some(cached), kernel, Thresholds::strict(prices));
    let is_settled = !regressions.is_empty() || doubts.is_empty();
    Some(AgainstCached { worse: is_settled.then_some(!regressions.is_empty()), regressions, doubts })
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
