//! What the questions on whole programs share.

use super::records::{Execution, ProgramKernel};
use crate::tables::section::short_name;
use std::collections::BTreeSet;
use tilespill_core::{statistics::LEAST_REAL_DIFFERENCE, text::or_dash};
use tilespill_ptx::scan::threads_in;

pub fn geometric_mean(gains: impl ExactSizeIterator<Item = f64>) -> Option<f64> {
    let count = gains.len();
    (count > 0).then(|| (gains.map(f64::ln).sum::<f64>() / count as f64).exp())
}

/// The share of the time that a gain saves.
pub fn fall(gain: f64) -> String {
    // Adding zero takes the sign off a loss that rounds to nothing.
    format!("{:.1}%", (1000.0 * (1.0 - 1.0 / gain)).round() / 10.0 + 0.0)
}

/// The end of a sentence whose subject is a whole program: "takes 8.5% less time".
pub fn outcome_in_words(alone: &Execution, run: &Execution) -> String {
    let change = run.ms / alone.ms - 1.0;
    let amount = format!("{:.1}% {} time", 100.0 * change.abs(), if change > 0.0 { "more" } else { "less" });
    if change.abs() < LEAST_REAL_DIFFERENCE {
        format!("gains little or nothing ({amount})")
    } else {
        format!("takes {amount}")
    }
}

/// In the order in which the programs first appear.
pub fn by_program<T>(items: &[T], program: fn(&T) -> &str) -> Vec<(&str, Vec<&T>)> {
    let mut seen = BTreeSet::new();
    let names = items.iter().map(program).filter(|name| seen.insert(*name));
    names.map(|name| (name, items.iter().filter(|item| program(item) == name).collect())).collect()
}

/// With its blocks and threads.
pub fn name(kernel: &ProgramKernel) -> String {
    format!("{}, {} × {}", short_name(&kernel.name), kernel.launch.blocks(), threads_in(kernel.launch.block))
}

/// The columns that every table of whole programs begins with.
pub const TIME_HEADINGS: [&str; 5] = ["program", "alone", "under run", "time saved", "expected"];

pub fn time_cells(
    program: &str,
    alone: &Execution,
    run: &Execution,
    expected_gain: Option<f64>,
) -> [String; 5] {
    [
        program.into(),
        format!("{:.0} ms", alone.ms),
        format!("{:.0} ms", run.ms),
        fall(alone.ms / run.ms),
        or_dash(expected_gain.map(fall)),
    ]
}
