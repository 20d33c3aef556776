//! How near some predictions came.

use tilespill_core::{statistics::Median, text::percent};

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
