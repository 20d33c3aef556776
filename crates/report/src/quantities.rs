//! Times, counts and rates, as a report writes them.

use std::fmt;
use tilespill_core::workload::Limit;
use tilespill_motifs::Problem;
use tilespill_store::Row;

pub fn duration(us: f64) -> String {
    if us < 1000.0 { format!("{us:.1} µs") } else { format!("{:.2} ms", us / 1000.0) }
}

/// Three significant digits and a letter: 1.54M.
pub fn compact(value: f64) -> String {
    let (scale, letter) = match value {
        1e9.. => (1e9, "G"),
        1e6.. => (1e6, "M"),
        1e3.. => (1e3, "k"),
        _ => (1.0, ""),
    };
    let rounded: f64 = format!("{:.2e}", value / scale).parse().unwrap_or(value);
    format!("{rounded}{letter}")
}

/// "0.50× to 2.00×", or a dash if there is none.
pub fn range_of_gains(gains: impl IntoIterator<Item = f64>) -> String {
    range(gains, |gain| format!("{gain:.2}×"))
}

/// From the least to the greatest, one value if the two read the same, or a dash if there is none.
pub fn range(values: impl IntoIterator<Item = f64>, in_words: impl Fn(f64) -> String) -> String {
    let values = Vec::from_iter(values);
    match [f64::min, f64::max].map(|end| values.iter().copied().reduce(end).map(&in_words)) {
        [Some(least), Some(most)] if least == most => least,
        [Some(least), Some(most)] => format!("{least} to {most}"),
        _ => "-".into(),
    }
}

/// The motif's problem, if the row's kernel runs on it. A user's kernel may only share a motif's name.
pub fn problem_of(row: &Row) -> Option<Problem> {
    if row.launch.is_some() { row.point.problem() } else { None }
}

#[derive(Clone, Copy, PartialEq)]
pub enum RateUnit {
    TerabytesPerSecond,
    Teraflops,
}

impl fmt::Display for RateUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TerabytesPerSecond => "TB/s",
            Self::Teraflops => "TFLOP/s",
        })
    }
}

/// A row's rate, in the unit that suits its motif.
#[derive(Clone, Copy)]
pub struct Throughput {
    pub rate: f64,
    pub unit: RateUnit,
}

impl Throughput {
    /// `None` for a row that was not timed, or has no flop count. The latter is shown by its time.
    pub fn of(row: &Row) -> Option<Self> {
        let timing = row.timing.known()?;
        let gflops = timing.gflops.value().filter(|&gflops| gflops > 0.0)?;
        let limit = problem_of(row).and_then(|problem| problem.limit);
        if limit.is_some_and(Limit::is_memory_bandwidth) {
            Some(Self { rate: timing.gbytes_per_s.value()? / 1e3, unit: RateUnit::TerabytesPerSecond })
        } else {
            Some(Self { rate: gflops / 1e3, unit: RateUnit::Teraflops })
        }
    }
}

impl fmt::Display for Throughput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", compact(self.rate), self.unit)
    }
}

/// How many of some rows came how far.
#[derive(Default, serde::Serialize)]
pub struct RowCounts {
    pub points: usize,
    pub built: usize,
    pub timed: usize,
    pub profiled: usize,
    pub failed: usize,
}

impl RowCounts {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut counts = Self::default();
        for row in rows {
            counts.points += 1;
            counts.built += usize::from(row.is_ok());
            counts.timed += usize::from(row.timing.is_known());
            counts.profiled += usize::from(row.profile.is_known());
            counts.failed += usize::from(row.status.is_failure());
        }
        counts
    }
}
