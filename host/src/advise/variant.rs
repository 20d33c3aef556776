//! A variant: one other way to build a kernel.

use super::language::Language;
use crate::inspect::record::Inspected;
use crate::toolchain::ptxas::Ptxas;
use std::sync::Arc;
use tilespill_ptx::edit::{self, Tuning};
use tilespill_ptx::setmaxnreg;

/// A kernel as it is built now.
pub struct Subject<'a> {
    pub kernel: &'a Inspected,
    pub tuning: Tuning,
    pub language: Language,
    /// Its module declares shared memory whose size is given at launch.
    pub has_dynamic_shared: bool,
    pub other_releases: &'a [Arc<Ptxas>],
}

#[derive(Clone)]
pub struct Variant {
    pub tuning: Tuning,
    /// Other counts for `setmaxnreg.dec` and `setmaxnreg.inc`.
    pub split: Option<(u32, u32)>,
    /// Another ptxas.
    pub release: Option<Arc<Ptxas>>,
}

impl From<Tuning> for Variant {
    fn from(tuning: Tuning) -> Self {
        Self { tuning, split: None, release: None }
    }
}

impl Variant {
    /// `ptx` with the change made to one entry.
    pub fn apply(&self, ptx: &str, entry_name: &str) -> String {
        let tuned = edit::tune(ptx, |entry, _| (entry.name == entry_name).then_some(self.tuning));
        match self.split {
            Some((low, high)) => setmaxnreg::with_counts(&tuned, entry_name, low, high),
            None => tuned,
        }
    }

    /// What to do, in the user's language.
    pub fn in_words(&self, subject: &Subject<'_>, language: Language) -> String {
        let mut steps = language.steps(subject.tuning, self.tuning);
        let current_split = subject.kernel.split.as_ref().and_then(|split| split.low_and_high());
        if let (Some((low, high)), Some((old_low, old_high))) = (self.split, current_split) {
            steps.push(format!(
                "split the registers {low}/{high} with `setmaxnreg`, in place of {old_low}/{old_high}"
            ));
        }
        if let Some(ptxas) = &self.release {
            steps.push(format!("assemble with ptxas {}", ptxas.version));
        }
        steps.join(", and ")
    }
}
