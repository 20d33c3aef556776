//! The median, and an interval for it that assumes nothing about the distribution.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Median {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Median {
    /// With its 95% interval from order statistics. There must be a sample.
    pub fn of(samples: &[f64]) -> Self {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let n = sorted.len();
        // The count below the true median is binomial, with a deviation of √n / 2.
        let outside = ((n as f64 - 1.96 * (n as f64).sqrt()) / 2.0 - 0.5).max(0.0) as usize;
        Self {
            value: (sorted[(n - 1) / 2] + sorted[n / 2]) / 2.0,
            low: sorted[outside],
            high: sorted[n - 1 - outside],
        }
    }

    /// The interval's width as a share of the median.
    pub fn spread(self) -> f64 {
        (self.high - self.low) / self.value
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
        let ranks = |n: u32| Median::of(&(1..=n).rev().map(f64::from).collect::<Vec<_>>());
        assert_eq!(ranks(30), Median { value: 15.5, low: 10.0, high: 21.0 });
        assert_eq!(ranks(100), Median { value: 50.5, low: 40.0, high: 61.0 });
        assert_eq!(ranks(1), Median { value: 1.0, low: 1.0, high: 1.0 });
    }
}
