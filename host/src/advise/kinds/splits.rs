//! Other `setmaxnreg` splits, of those that are proved to fit the block.

use crate::advise::variant::{Subject, Variant};
use tilespill_ptx::setmaxnreg::{Fit, LEAST, MOST, STEP};

/// For each count that the giving warps could keep, the most that the taking ones can then have.
pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    let kernel = subject.kernel;
    let (Some(split), Some(at_entry)) = (&kernel.split, kernel.figures.registers.value()) else {
        return Vec::new();
    };
    let Some(current) = split.low_and_high() else { return Vec::new() };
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
    splits.into_iter().map(|counts| Variant { split: Some(counts), ..subject.tuning.into() }).collect()
}
