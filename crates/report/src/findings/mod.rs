//! "If you see X, do Y, and gain Z", for each rule that the rows bear out.

mod finding;
pub mod pairs;
mod rules;
pub mod tables;
pub mod tally;

pub use finding::Finding;
use tilespill_store::Run;

/// Each rule that the rows put to the test, supported or not.
pub fn all<'a>(runs: &[&'a Run]) -> Vec<Finding<'a>> {
    rules::ALL.iter().filter_map(|rule| Finding::of(rule, runs)).collect()
}
