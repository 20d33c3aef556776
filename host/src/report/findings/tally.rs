//! How a set of pairs came out in time.

use super::pairs::RowPair;
use crate::base::statistics::Median;
use crate::run::Comparison;
use std::fmt;

/// A pair whose times can be compared.
#[derive(Clone, Copy)]
pub struct TimedPair<'a> {
    pub pair: RowPair<'a>,
    pub comparison: Comparison,
}

impl TimedPair<'_> {
    pub fn is_faster(&self) -> bool {
        self.comparison.is_real && self.comparison.gain > 1.0
    }

    pub fn is_slower(&self) -> bool {
        self.comparison.is_real && self.comparison.gain < 1.0
    }
}

pub struct Tally<'a> {
    /// From the least gain to the greatest.
    pub timed: Vec<TimedPair<'a>>,
}

impl<'a> Tally<'a> {
    pub fn of(pairs: &[RowPair<'a>]) -> Self {
        let mut timed = Vec::new();
        for &pair in pairs {
            if let Some(comparison) = pair.comparison() {
                timed.push(TimedPair { pair, comparison });
            }
        }
        timed.sort_by(|a, b| a.comparison.gain.total_cmp(&b.comparison.gain));
        Self { timed }
    }

    /// The pairs that are really faster, the largest gain first.
    pub fn faster(&self) -> impl Iterator<Item = RowPair<'a>> {
        self.timed.iter().rev().filter(|timed| timed.is_faster()).map(|timed| timed.pair)
    }

    /// The pairs that are really slower, the largest loss first.
    pub fn slower(&self) -> impl Iterator<Item = RowPair<'a>> {
        self.timed.iter().filter(|timed| timed.is_slower()).map(|timed| timed.pair)
    }

    /// Of all the gains, real or not.
    pub fn median_gain(&self) -> Option<f64> {
        let gains: Vec<f64> = self.timed.iter().map(|timed| timed.comparison.gain).collect();
        Some(Median::of(&gains)?.value)
    }
}

impl fmt::Display for Tally<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(median) = self.median_gain() else { return f.write_str("not run") };
        let faster = self.faster().count();
        let slower = self.slower().count();
        let same = self.timed.len() - faster - slower;
        write!(f, "{faster} faster, {same} the same, {slower} slower; median {median:.2}×")
    }
}
