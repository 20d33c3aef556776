//! The variants of one kernel, unranked, for a caller that can time them.

use super::advice::Advice;
use super::advisor::Advisor;
use super::inputs;
use super::original::Original;
use super::ranking::Route;
use super::search::Search;
use super::variant::{Reach, Subject};
use crate::base::error::{Error, Result};
use crate::inspect::input::Options;
use std::path::Path;

pub struct Workshop<'a> {
    advisor: &'a Advisor<'a>,
    original: &'a Original,
    subject: Subject<'a>,
    /// The same kernel, as `advise` sees it.
    untimed: Subject<'a>,
}

impl Advisor<'_> {
    /// Builds the kernel with this symbol again as the user runs it, and then lets `work` vary it.
    pub fn with_workshop<T>(
        &self,
        path: &Path,
        symbol: &str,
        options: &Options,
        reach: Reach,
        work: impl FnOnce(&Workshop<'_>) -> Result<T>,
    ) -> Result<T> {
        let lacks_it = || {
            Error::input(path.display(), format!("it has no kernel {symbol}"), "capture the program again")
        };
        let part = inputs::read(path, options, self.tools)?.pop().ok_or_else(lacks_it)?;
        let input = part.map_err(|skipped| Error::input(skipped.source, skipped.why, skipped.fix))?;
        let original = self.reproduce(&input, options)?;
        let subject = |reach| {
            let subjects = self.subjects(&input, &original, reach);
            subjects.into_iter().find(|subject| subject.kernel.name == symbol).ok_or_else(lacks_it)
        };
        let (subject, untimed) = (subject(reach)?, subject(Reach::Readable)?);
        work(&Workshop { advisor: self, original: &original, subject, untimed })
    }
}

impl Workshop<'_> {
    /// Each kind's variants, and the pairs that spill less than their parts. Also why any were not built.
    pub fn variants(&self) -> Result<(Vec<Advice>, Vec<String>)> {
        let Search { trials, missing, .. } = Search::of(&self.subject, Route::Source)?;
        Ok((trials.into_iter().map(|trial| Advice::new(&self.subject, trial)).collect(), missing))
    }

    /// `leader`, with each partner's changes added.
    pub fn pairs(&self, leader: &Advice, partners: &[&Advice]) -> Result<Vec<Advice>> {
        let mut pairs: Vec<_> =
            partners.iter().map(|partner| ((), leader.variant.and(&partner.variant))).collect();
        pairs.retain(|(_, pair)| pair.changes() > leader.variant.changes());
        let built = Search::default().build(&self.subject, pairs)?;
        Ok(built.into_iter().map(|(_, trial)| Advice::new(&self.subject, trial)).collect())
    }

    /// What `advise` tells the user to do. `None` if that is nothing.
    pub fn first_choice(&self) -> Result<Option<Advice>> {
        let advised = self.advisor.on_kernel(&self.untimed, self.original)?;
        Ok(advised.advice.into_iter().next().filter(|_| !advised.leave_it))
    }

    /// Of the machine code that all changes start from.
    pub fn digest_unchanged(&self) -> Option<&str> {
        self.subject.kernel.digest.as_deref()
    }
}
