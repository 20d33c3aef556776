//! The median, an interval for it that assumes nothing about the distribution, and when two differ.

/// Medians closer than this are called the same, however narrow their intervals.
pub const LEAST_REAL_DIFFERENCE: f64 = 0.02;

/// [`Median::differs_from`] in words, for reports.
pub fn significance_rule() -> String {
    format!(
        "A difference in time is called real only if the two points were sampled in turn in one group, \
         their 95% intervals do not overlap, and their medians are at least {}% apart.",
        100.0 * LEAST_REAL_DIFFERENCE
    )
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Median {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Median {
    /// With its 95% interval from order statistics. `None` if there is no sample.
    pub fn of(samples: &[f64]) -> Option<Self> {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len().checked_sub(1)?;
        // The count below the true median is binomial, with a deviation of √n / 2.
        let n = sorted.len() as f64;
        let outside = ((n - 1.96 * n.sqrt()) / 2.0 - 0.5).max(0.0) as usize;
        Some(Self {
            value: (sorted[last / 2] + sorted[sorted.len() / 2]) / 2.0,
            low: sorted[outside],
            high: sorted[last - outside],
        })
    }

    /// The interval's width as a share of the median.
    pub fn spread(self) -> f64 {
        (self.high - self.low) / self.value
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { value: factor * self.value, low: factor * self.low, high: factor * self.high }
    }

    /// Whether the difference is real. The samples of the two must have been taken in turn.
    pub fn differs_from(self, other: Self) -> bool {
        let (lower, higher) = if self.value < other.value { (self, other) } else { (other, self) };
        let intervals_are_apart = lower.high < higher.low;
        let medians_are_apart = higher.value >= (1.0 + LEAST_REAL_DIFFERENCE) * lower.value;
        intervals_are_apart && medians_are_apart
    }
}

/// Six significant digits, which is more than any timer here resolves.
pub fn significant(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_match_the_binomial_table() {
        let ranks = |n: u32| Median::of(&(1..=n).rev().map(f64::from).collect::<Vec<_>>()).unwrap();
        assert_eq!(ranks(30), Median { value: 15.5, low: 10.0, high: 21.0 });
        assert_eq!(ranks(100), Median { value: 50.5, low: 40.0, high: 61.0 });
        assert_eq!(ranks(1), Median { value: 1.0, low: 1.0, high: 1.0 });
    }
}
