//! What the questions on whole programs share.

use super::records::ProgramKernel;
use crate::tables::section::short_name;
use std::collections::BTreeSet;
use tilespill_ptx::scan::threads_in;

pub fn geometric_mean(gains: impl ExactSizeIterator<Item = f64>) -> Option<f64> {
    let count = gains.len();
    (count > 0).then(|| (gains.map(f64::ln).sum::<f64>() / count as f64).exp())
}

/// The share of the time that a gain saves.
pub fn fall(gain: f64) -> String {
    format!("{:.1}%", 100.0 * (1.0 - 1.0 / gain))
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
