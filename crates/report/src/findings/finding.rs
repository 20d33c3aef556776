//! A rule, and what the rows say of it.

use super::pairs::{self, RowPair};
use super::rules::{Claim, Rule};
use super::tally::{Conclusion, LEAST_KERNELS, Tally};
use tilespill_core::text::count;
use tilespill_store::Run;

pub struct Finding<'a> {
    pub rule: &'static Rule,
    pub pairs: Vec<RowPair<'a>>,
    pub tally: Tally<'a>,
}

impl<'a> Finding<'a> {
    /// `None` if the runs hold no pair that tests the rule.
    pub(super) fn of(rule: &'static Rule, runs: &[&'a Run]) -> Option<Self> {
        let pairs = (rule.pairs)(runs);
        (!pairs.is_empty()).then(|| Self { rule, tally: Tally::of(&pairs), pairs })
    }

    /// Only then may its advice be shown.
    pub fn is_supported(&self) -> bool {
        match self.rule.claim {
            Claim::Gain => self.tally.verdict() == Conclusion::Faster,
            Claim::LittleGain => self.tally.matters_little(),
        }
    }

    /// For one that is supported.
    pub fn in_a_sentence(&self) -> String {
        let Self { rule, tally, .. } = self;
        let kernels = count(tally.kernels(), "kernel");
        format!(
            "If you see {}, {}. The gain was {} over {kernels}.",
            rule.see,
            rule.advice,
            tally.gain_in_words()
        )
    }

    pub fn why_unsupported(&self) -> String {
        match (self.tally.verdict(), self.rule.claim) {
            (Conclusion::TooFew, _) => {
                format!(
                    "{} timed, and a finding needs {LEAST_KERNELS}",
                    count(self.tally.kernels(), "kernel")
                )
            }
            (_, Claim::Gain) => "a gain was expected, and is not shown".into(),
            (_, Claim::LittleGain) => "a small effect was expected, and is not shown".into(),
        }
    }

    /// Of the kernels that were compiled and not run, "3 of 4" that spill less with the change.
    pub fn compiled_in_words(&self) -> String {
        let compiled =
            pairs::distinct(self.pairs.iter().copied().filter(|pair| !pair.before.timing.is_known()));
        let spill_less = compiled.iter().filter(|pair| pair.local_spills_fall()).count();
        if compiled.is_empty() { "-".into() } else { format!("{spill_less} of {}", compiled.len()) }
    }
}
