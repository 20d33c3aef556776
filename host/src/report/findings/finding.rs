//! A rule in words, with the evidence for it.

use super::{pairs::RowPair, rules::Rule, tally::Tally};
use crate::report::names::variant;
use crate::run::{Row, Run};
use serde::Serialize;

#[derive(Serialize)]
pub struct Finding {
    pub headline: String,
    pub evidence: Vec<String>,
}

impl Finding {
    /// `None` if the runs hold no pair that tests the rule.
    pub(super) fn of(rule: &Rule, runs: &[&Run]) -> Option<Self> {
        let pairs = (rule.pairs)(runs);
        let first = *pairs.first()?;
        let tally = Tally::of(&pairs);
        let example = typical(&tally).unwrap_or(first);

        let mut evidence = Vec::new();
        if !tally.timed.is_empty() {
            evidence.push(format!("{} timed pairs: {tally}.", tally.timed.len()));
        }
        evidence.push(example.describe());
        if let Some(worst) = tally.timed.first().filter(|worst| worst.is_slower()) {
            evidence.push(format!("The worst case. {}", worst.pair.describe()));
        }
        for pair in on_other_architectures(&pairs, example.before) {
            evidence.push(pair.describe());
        }
        let gain = gain_in_words(&tally).unwrap_or("The gain in time was not measured.".into());
        Some(Self { headline: format!("If you see {}, {}. {gain}", rule.see, rule.advice), evidence })
    }
}

/// The median pair, not the best; among the profiled ones, if there are any.
fn typical<'a>(tally: &Tally<'a>) -> Option<RowPair<'a>> {
    let mut by_gain: Vec<RowPair<'a>> = tally.timed.iter().map(|timed| timed.pair).collect();
    if by_gain.iter().any(RowPair::is_profiled) {
        by_gain.retain(RowPair::is_profiled);
    }
    by_gain.get(by_gain.len() / 2).copied()
}

fn gain_in_words(tally: &Tally<'_>) -> Option<String> {
    let median = tally.median_gain()?;
    let least = tally.timed.first()?.comparison.gain;
    let most = tally.timed.last()?.comparison.gain;
    Some(format!("Gain: {median:.2}× (from {least:.2}× to {most:.2}×)."))
}

/// For each generation of GPU that was only compiled for, the pair that is most like the example.
fn on_other_architectures<'a>(pairs: &[RowPair<'a>], example: &Row) -> Vec<RowPair<'a>> {
    let mut others = pairs.to_vec();
    others.retain(|pair| pair.before.point.arch != example.point.arch && pair.comparison().is_none());
    others.sort_by_cached_key(|pair| (pair.before.point.arch, Distance::between(pair.before, example)));
    others.dedup_by_key(|pair| pair.before.point.arch.sm / 10);
    others
}

/// How unlike two rows are. An earlier field outweighs all later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    other_motif: bool,
    other_frontend: bool,
    other_variant: bool,
    in_size: u32,
}

impl Distance {
    fn between(one: &Row, other: &Row) -> Self {
        Self {
            other_motif: one.point.motif != other.point.motif,
            other_frontend: one.point.frontend != other.point.frontend,
            other_variant: variant(&one.point) != variant(&other.point),
            in_size: one.size().abs_diff(other.size()),
        }
    }
}
