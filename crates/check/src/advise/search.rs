//! Builds each kind's variants, and then joins those that pay.

use super::ranking::{self, Delivery, can_be_judged, is_clearly_less};
use crate::variants::kinds::rewrites::{self, Rewrites};
use crate::variants::subject::{Subject, VariantScope};
use crate::variants::variant::{BuiltVariant, Variant};
use crate::variants::{kinds::KINDS, rounding::Rounding, safety::Hazard};
use rayon::prelude::*;
use std::collections::BTreeSet;
use tilespill_core::{Failure, Result};

/// How often the best variant so far is given one more change.
const ROUNDS: usize = 2;
/// The kinds from which that change may come.
const MOST_PARTNERS: usize = 6;

#[derive(Default)]
pub struct Search {
    /// The variants that were built and are safe.
    pub trials: Vec<BuiltVariant>,
    pub tried: usize,
    /// Why some variants could not be made, as for lack of a tool.
    pub missing: Vec<String>,
    /// What ruled out the variants that would have helped.
    pub hazards: BTreeSet<Hazard>,
}

impl Search {
    pub fn of(subject: &Subject<'_>, delivery: Delivery) -> Result<Self> {
        let tries_all = subject.is_worth_any_change();
        let mut proposed = Vec::new();
        for (index, kind) in KINDS.iter().enumerate().filter(|(_, kind)| tries_all || kind.raises_occupancy) {
            proposed.extend((kind.variants)(subject).into_iter().map(|variant| (index, variant)));
        }
        // The builds below run side by side, and all wait for this.
        let can_keep_its_bits = !subject.holds_rounding || subject.rounding() != Rounding::Unknown;
        if subject.scope == VariantScope::SameBits {
            proposed.retain(|(_, variant)| can_keep_its_bits && !variant.reorders_sums());
        }
        let Rewrites { variants, refusals } = rewrites::of(subject);
        proposed.extend(variants.into_iter().map(|variant| (KINDS.len(), variant)));
        let mut search = Self { missing: refusals, ..Self::default() };
        let singles = search.build(subject, proposed)?;
        let partners = partners(subject, &singles);
        search.trials.extend(singles.into_iter().map(|(_, trial)| trial));
        search.add_pairs(subject, &partners, delivery)?;
        Ok(search)
    }

    /// Each variant has a label, which its trial keeps. One that a compiler refuses gives no trial.
    pub fn build<T: Send>(
        &mut self,
        subject: &Subject<'_>,
        variants: Vec<(T, Variant)>,
    ) -> Result<Vec<(T, BuiltVariant)>> {
        subject.progress.extend(variants.len());
        let build = |(label, variant): (T, Variant)| {
            let outcome = variant.build(subject);
            subject.progress.advance(1);
            (label, outcome)
        };
        let outcomes: Vec<_> = variants.into_par_iter().with_max_len(1).map(build).collect();
        let mut trials = Vec::new();
        for (label, outcome) in outcomes {
            self.tried += usize::from(!matches!(outcome, Err(Failure::Unavailable(_))));
            match outcome {
                Ok(trial) => match Hazard::of(subject, &trial) {
                    None => trials.push((label, trial)),
                    Some(hazard) => self.hazards.extend(ranking::helps(subject, &trial).then_some(hazard)),
                },
                Err(Failure::Fatal(error)) => return Err(error),
                Err(Failure::Unavailable(error)) => self.missing.push(error.one_line()),
                _ => {}
            }
        }
        self.missing.dedup();
        Ok(trials)
    }

    fn add_pairs(
        &mut self,
        subject: &Subject<'_>,
        partners: &[BuiltVariant],
        delivery: Delivery,
    ) -> Result<()> {
        let mut last_cost = f64::INFINITY;
        for _ in 0..ROUNDS {
            let helpful = self.trials.iter().filter(|trial| ranking::helps(subject, trial));
            let best = helpful.min_by_key(|trial| (!delivery.allows(trial, subject), ranking::order(trial)));
            let can_gain = |best: &&BuiltVariant| best.cost > 0.0 && best.cost != last_cost;
            let Some(leader) = best.filter(can_gain).cloned() else { break };
            last_cost = leader.cost;

            let mut pairs: Vec<_> =
                partners.iter().map(|partner| (partner, leader.variant.and(&partner.variant))).collect();
            pairs.retain(|(_, pair)| pair.changes() > leader.variant.changes());
            for (partner, pair) in self.build(subject, pairs)? {
                if [&leader, partner].iter().all(|part| is_clearly_less(pair.cost, part.cost)) {
                    self.trials.push(pair);
                }
            }
        }
        Ok(())
    }
}

/// The best variant of each kind that moves the cost at all: one that costs more alone may pay beside another.
/// `singles` are labelled by their kind.
fn partners(subject: &Subject<'_>, singles: &[(usize, BuiltVariant)]) -> Vec<BuiltVariant> {
    let before = subject.kernel;
    let mut partners = Vec::new();
    for of_a_kind in singles.chunk_by(|one, other| one.0 == other.0) {
        let has_an_effect =
            |trial: &&BuiltVariant| can_be_judged(before, &trial.kernel) && trial.cost != subject.cost();
        let trials = of_a_kind.iter().map(|(_, trial)| trial);
        partners.extend(trials.filter(has_an_effect).min_by_key(|trial| ranking::order(trial)).cloned());
    }
    partners.sort_by_cached_key(ranking::order);
    partners.truncate(MOST_PARTNERS);
    partners
}
