//! "If you see X, do Y, and gain Z", for each rule that the rows hold evidence on.

mod finding;
pub mod pairs;
mod rules;
pub mod tally;
pub mod vary;

use crate::run::Run;
pub use finding::Finding;

pub fn all(runs: &[&Run]) -> Vec<Finding> {
    rules::ALL.iter().filter_map(|rule| Finding::of(rule, runs)).collect()
}
