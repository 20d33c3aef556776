//! How a set of pairs came out in time, and what may be said of that.

use super::pairs::{self, RowPair};
use crate::quantities::range_of_gains;
use tilespill_core::statistics::{LEAST_REAL_DIFFERENCE, Median};
use tilespill_core::text::count;
use tilespill_store::{Comparison, FEW_WAVES};

/// With fewer kernels than this, a median gets no interval and supports no claim.
pub const LEAST_KERNELS: usize = 10;
/// An interval within this factor of 1 shows that the change matters little.
const LITTLE: f64 = 1.1;

/// The rules that [`Tally`] follows, for reports.
pub fn counting_rule() -> String {
    format!(
        "A gain is a speedup: above 1, the change is faster. Each is the median over distinct kernels, with its 95% interval \
         in brackets if there are at least {LEAST_KERNELS}. Kernels with the same source or the same machine code count once. \
         Grids of fewer than {FEW_WAVES} waves are left out."
    )
}

/// What each [`Conclusion`] means, for reports.
pub fn verdict_rule() -> String {
    let real = 1.0 + LEAST_REAL_DIFFERENCE;
    format!(
        "The verdict is \"faster\" if the interval lies above {real:.2}, and \"slower\" if it lies below {:.2}. Otherwise it is \
         \"the same\" if the interval stays between {:.2} and {LITTLE:.2}, and \"varies\" if not.",
        1.0 / real,
        1.0 / LITTLE
    )
}

/// A pair whose times can be compared.
#[derive(Clone, Copy)]
pub struct TimedPair<'a> {
    pub pair: RowPair<'a>,
    pub comparison: Comparison,
}

/// Where the interval of the median gain lies.
#[derive(Clone, Copy, PartialEq)]
pub enum Conclusion {
    TooFew,
    Faster,
    Slower,
    /// Round 1, and narrow.
    Same,
    /// Round 1, and wide.
    Mixed,
}

pub struct Tally<'a> {
    /// From the least gain to the greatest.
    pub timed: Vec<TimedPair<'a>>,
}

impl<'a> Tally<'a> {
    pub fn of(pairs: &[RowPair<'a>]) -> Self {
        Self::of_any_grid(pairs.iter().copied().filter(RowPair::fills_the_gpu))
    }

    pub fn of_any_grid(pairs: impl IntoIterator<Item = RowPair<'a>>) -> Self {
        let mut timed = Vec::new();
        for pair in pairs::distinct(pairs.into_iter().filter(|pair| pair.comparison().is_some())) {
            timed.extend(pair.comparison().map(|comparison| TimedPair { pair, comparison }));
        }
        timed.sort_by(|a, b| a.comparison.gain.total_cmp(&b.comparison.gain));
        Self { timed }
    }

    pub fn kernels(&self) -> usize {
        self.timed.len()
    }

    /// Real or not, from the least to the greatest.
    pub fn gains(&self) -> Vec<f64> {
        self.timed.iter().map(|timed| timed.comparison.gain).collect()
    }

    pub fn median(&self) -> Option<Median> {
        Median::of(&self.gains())
    }

    /// The median, if it rests on enough kernels.
    pub fn headline(&self) -> Option<Median> {
        self.median().filter(|_| self.kernels() >= LEAST_KERNELS)
    }

    pub fn verdict(&self) -> Conclusion {
        let real = 1.0 + LEAST_REAL_DIFFERENCE;
        match self.headline() {
            None => Conclusion::TooFew,
            Some(gain) if gain.low >= real => Conclusion::Faster,
            Some(gain) if gain.high <= 1.0 / real => Conclusion::Slower,
            Some(_) if self.matters_little() => Conclusion::Same,
            Some(_) => Conclusion::Mixed,
        }
    }

    pub fn matters_little(&self) -> bool {
        self.headline().is_some_and(|gain| gain.low >= 1.0 / LITTLE && gain.high <= LITTLE)
    }

    /// How many are really faster, and how many really slower.
    pub fn faster_and_slower(&self) -> [usize; 2] {
        let real = || self.timed.iter().filter(|timed| timed.comparison.is_real);
        let faster = real().filter(|timed| timed.comparison.gain > 1.0).count();
        [faster, real().count() - faster]
    }

    /// "1.25× (1.10 to 1.40)", or with too few kernels "1.25×".
    pub fn gain_in_words(&self) -> String {
        match (self.headline(), self.median()) {
            (Some(Median { value, low, high }), _) => format!("{value:.2}× ({low:.2} to {high:.2})"),
            (None, Some(median)) => format!("{:.2}×", median.value),
            (None, None) => "-".into(),
        }
    }

    pub fn range_in_words(&self) -> String {
        if self.kernels() > 1 { range_of_gains(self.gains()) } else { "-".into() }
    }

    /// The end of a sentence whose subject is the changed build. It has the range, since a median can hide a wide one.
    pub fn outcome_in_words(&self) -> String {
        let kernels = count(self.kernels(), "kernel");
        let words = match self.verdict() {
            Conclusion::TooFew if self.timed.is_empty() => {
                return "was not timed on a grid that fills the GPU".into();
            }
            Conclusion::TooFew => return format!("was timed on only {kernels}, too few for a verdict"),
            Conclusion::Faster => "is typically faster",
            Conclusion::Slower => "is typically slower",
            Conclusion::Same => "is typically about as fast",
            Conclusion::Mixed => "varies from kernel to kernel",
        };
        format!(
            "{words}. Its gains on {kernels} are {}, with a median of {}",
            self.range_in_words(),
            self.gain_in_words()
        )
    }
}
