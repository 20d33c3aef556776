//! A row's timing, and how two compare.

use serde::{Deserialize, Serialize};
use tilespill_core::stored::{HasFigures, Visit};
use tilespill_core::{Figure, statistics::Median};

/// With fewer waves than this, the last one's idle SMs can pass for a cost of spilling.
pub const FEW_WAVES: f64 = 3.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub device: String,
    pub median_us: f64,
    /// With `high_us`, a 95% interval of the median.
    pub low_us: f64,
    pub high_us: f64,
    pub samples: usize,
    pub gflops: Figure<f64>,
    pub gbytes_per_s: Figure<f64>,
    pub max_error: f64,
    pub clock_mhz: Option<f64>,
    /// How many times over the grid fills the GPU.
    pub waves: Option<f64>,
    /// Rows with the same group were sampled in turn, so their times may be compared.
    pub group: String,
    pub limit: Option<String>,
    /// Its rate as a share of the limit's, measured in the same group.
    pub limit_fraction: Figure<f64>,
}

impl HasFigures for Timing {
    fn each_figure(&mut self, visit: &mut Visit<'_>) {
        visit("timing.gflops", &mut self.gflops);
        visit("timing.gbytes_per_s", &mut self.gbytes_per_s);
        visit("timing.limit_fraction", &mut self.limit_fraction);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    /// How many times faster the second is.
    pub gain: f64,
    /// Whether the difference is more than noise.
    pub is_real: bool,
}

impl Timing {
    /// The time for one operation where both count theirs, since their work may differ, and else the time.
    /// `None` if the two were not sampled in turn.
    pub fn compared_with(&self, after: &Self) -> Option<Comparison> {
        if self.group != after.group {
            return None;
        }
        let [before, after] = match (self.time_per_operation(), after.time_per_operation()) {
            (Some(before), Some(after)) => [before, after],
            _ => [self.median(), after.median()],
        };
        Some(Comparison { gain: before.value / after.value, is_real: before.differs_from(after) })
    }

    fn median(&self) -> Median {
        Median { value: self.median_us, low: self.low_us, high: self.high_us }
    }

    fn time_per_operation(&self) -> Option<Median> {
        let gflops = self.gflops.value().filter(|&gflops| gflops > 0.0)?;
        Some(self.median().scaled(1.0 / (gflops * self.median_us)))
    }
}

/// One line of `samples.jsonl`: the times behind a row's median, in the order taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Samples {
    pub id: String,
    pub us: Vec<f32>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn timing(us: f64, half_width: f64, gflops: Option<f64>, group: &str) -> Timing {
        let stored = json!({
            "device": "G", "median_us": us, "low_us": us - half_width, "high_us": us + half_width, "samples": 30,
            "gflops": gflops, "gbytes_per_s": null, "max_error": 0, "group": group, "limit_fraction": null,
        });
        serde_json::from_value(stored).unwrap()
    }

    #[test]
    fn two_timings_compare_with_no_flop_count() {
        let before = timing(100.0, 0.5, None, "a");
        let against = |us, half_width, group| before.compared_with(&timing(us, half_width, None, group));
        assert_eq!(against(50.0, 0.5, "a"), Some(Comparison { gain: 2.0, is_real: true }));
        assert!(!against(101.5, 0.1, "a").unwrap().is_real);
        assert!(!against(110.0, 10.0, "a").unwrap().is_real);
        assert_eq!(against(50.0, 0.5, "b"), None);
    }

    #[test]
    fn twice_the_work_in_twice_the_time_is_no_difference() {
        let found = timing(100.0, 0.1, Some(8.0), "a").compared_with(&timing(200.0, 0.1, Some(8.0), "a"));
        assert_eq!(found, Some(Comparison { gain: 1.0, is_real: false }));
    }
}
