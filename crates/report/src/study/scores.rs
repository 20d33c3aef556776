//! How near some predictions came, and how some changes fared.

use crate::quantities::range_of_gains;
use tilespill_core::statistics::Median;
use tilespill_core::text::{or_dash, percent};
use tilespill_store::Comparison;

pub struct Prediction {
    pub name: String,
    pub predicted: f64,
    pub measured: f64,
}

impl Prediction {
    /// As a share of the measured figure.
    pub fn error(&self) -> f64 {
        (self.predicted / self.measured - 1.0).abs()
    }
}

/// From the best prediction to the worst. There is at least one.
pub struct Score(Vec<Prediction>);

impl Score {
    pub const HEADER: [&str; 4] =
        ["kernels", "median error", "nine in ten within", "the worst: predicted, measured"];

    pub fn of(predictions: impl IntoIterator<Item = Prediction>) -> Option<Self> {
        let mut predictions = Vec::from_iter(predictions);
        predictions.sort_by(|one, other| one.error().total_cmp(&other.error()));
        (!predictions.is_empty()).then_some(Self(predictions))
    }

    pub fn kernels(&self) -> usize {
        self.0.len()
    }

    pub fn median_error(&self) -> f64 {
        let errors: Vec<f64> = self.0.iter().map(Prediction::error).collect();
        Median::of(&errors).map_or(f64::NAN, |median| median.value)
    }

    /// Measured, then predicted.
    pub fn points(&self) -> Vec<[f64; 2]> {
        self.0.iter().map(|prediction| [prediction.measured, prediction.predicted]).collect()
    }

    /// Under [`Self::HEADER`].
    pub fn cells(&self) -> [String; 4] {
        let ninth_decile = &self.0[(9 * self.kernels()).div_ceil(10) - 1];
        let Prediction { name, predicted, measured } = &self.0[self.kernels() - 1];
        [
            self.kernels().to_string(),
            percent(self.median_error()),
            percent(ninth_decile.error()),
            format!("{name}: {predicted:.2}×, {measured:.2}×"),
        ]
    }
}

/// How some changes fared against their originals.
pub struct Gains {
    /// Each that was timed, with whether the difference is real.
    pub timed: Vec<Comparison>,
    pub untimed: usize,
}

impl FromIterator<Option<Comparison>> for Gains {
    fn from_iter<I: IntoIterator<Item = Option<Comparison>>>(changes: I) -> Self {
        let all = Vec::from_iter(changes);
        let timed = Vec::from_iter(all.iter().flatten().copied());
        Self { untimed: all.len() - timed.len(), timed }
    }
}

impl Gains {
    pub const HEADER: [&str; 5] = ["faster", "the same", "slower", "not timed", "median gain (range)"];

    /// Those that are faster, the same and slower.
    pub fn counts(&self) -> [usize; 3] {
        ["faster", "the same", "slower"]
            .map(|word| self.timed.iter().filter(|it| in_a_word(it) == word).count())
    }

    pub fn median(&self) -> Option<f64> {
        Some(Median::of(&Vec::from_iter(self.timed.iter().map(|it| it.gain)))?.value)
    }

    pub fn range_in_words(&self) -> String {
        range_of_gains(self.timed.iter().map(|it| it.gain))
    }

    /// Under [`Self::HEADER`].
    pub fn cells(&self) -> Vec<String> {
        let spread = self.median().map(|median| format!("{median:.2}× ({})", self.range_in_words()));
        let counts = self.counts().into_iter().chain([self.untimed]).map(|count| count.to_string());
        counts.chain([or_dash(spread)]).collect()
    }
}

pub fn in_a_word(comparison: &Comparison) -> &'static str {
    match comparison {
        Comparison { is_real: false, .. } => "the same",
        Comparison { gain: ..1.0, .. } => "slower",
        _ => "faster",
    }
}

/// "1.25×", or a dash.
pub fn times(gain: Option<f64>) -> String {
    or_dash(gain.map(|gain| format!("{gain:.2}×")))
}
