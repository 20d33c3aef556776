//! Other `setmaxnreg` splits, of those that are proved to fit the block.

use crate::advise::language::{Language, Step};
use crate::advise::recipe::Recipe;
use crate::advise::variant::{Change, Stage, Subject, Variant};
use tilespill_core::assemble::Failure;
use tilespill_ptx::setmaxnreg::{self, Fit, LEAST, MOST, STEP};

/// For each count that the giving warps could keep, the most that the taking ones can then have.
pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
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
    splits.into_iter().map(|counts| Variant::of(OtherSplit { current, counts })).collect()
}

/// The counts of `setmaxnreg.dec` and `setmaxnreg.inc`.
struct OtherSplit {
    current: (u32, u32),
    counts: (u32, u32),
}

impl Change for OtherSplit {
    fn setting(&self) -> &'static str {
        "split"
    }

    fn stage(&self) -> Stage {
        Stage::Ptx
    }

    fn apply(&self, recipe: &mut Recipe, subject: &Subject<'_>) -> Result<(), Failure> {
        let assembly = recipe.assembly_mut()?;
        let (low, high) = self.counts;
        assembly.ptx = setmaxnreg::with_counts(&assembly.ptx, &subject.kernel.name, low, high);
        Ok(())
    }

    fn steps(&self, _: &Subject<'_>, language: Language) -> Vec<Step> {
        let Self { current: (old_low, old_high), counts: (low, high) } = self;
        let words =
            format!("split the registers {low}/{high} with `setmaxnreg`, in place of {old_low}/{old_high}");
        match language {
            Language::Ptx | Language::Cuda => vec![Step::Write(words)],
            Language::Triton | Language::TileIr => vec![Step::OutOfReach(words)],
        }
    }
}
