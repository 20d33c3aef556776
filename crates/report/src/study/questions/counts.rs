//! Predicted against executed spill instructions, on each distinct spilling kernel that was profiled.

use crate::study::section::StudySection;
use crate::{findings::pairs::Counted, names::point_name, quantities::compact, study::evidence::Evidence};
use std::collections::BTreeMap;
use tilespill_core::text::{count, or_dash};
use tilespill_core::{Table, tool_output::metrics};
use tilespill_store::Row;

/// A prediction is close if it is off by no more than this share.
const TOLERANCE: f64 = 0.01;

/// A spilling row with the count of spill instructions that the profiler saw.
struct CountedRow<'a> {
    row: &'a Row,
    executed: f64,
}

impl CountedRow<'_> {
    /// No prediction at all is the worst miss.
    fn error(&self) -> f64 {
        match self.row.predicted_spill_instructions.value() {
            Some(predicted) => (predicted as f64 - self.executed).abs() / self.executed.max(1.0),
            None => f64::INFINITY,
        }
    }

    fn in_words(&self) -> String {
        let predicted =
            or_dash(self.row.predicted_spill_instructions.value().map(|count| compact(count as f64)));
        format!("{}: {predicted}, {}", point_name(&self.row.point), compact(self.executed))
    }
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let mut by_motif = BTreeMap::<&str, Vec<CountedRow<'_>>>::new();
    let mut counted = Counted::default();
    for row in evidence.rows().filter(|row| row.figures.spills().is_true() && !row.point.is_users_code()) {
        if let Some(executed) = row.metric(metrics::SPILLS).filter(|_| counted.add(row)) {
            by_motif.entry(&row.point.motif).or_default().push(CountedRow { row, executed });
        }
    }

    let mut table = Table::new(["motif", "kernels", "within 1%", "the worst miss: predicted, executed"]);
    let (mut all, mut close) = (0, 0);
    for (motif, trials) in &by_motif {
        let misses: Vec<&CountedRow<'_>> = trials.iter().filter(|trial| trial.error() > TOLERANCE).collect();
        let worst = misses.iter().max_by(|one, other| one.error().total_cmp(&other.error()));
        let within = trials.len() - misses.len();
        table.add([
            motif.to_string(),
            trials.len().to_string(),
            within.to_string(),
            or_dash(worst.map(|it| it.in_words())),
        ]);
        all += trials.len();
        close += within;
    }
    if all == 0 {
        return None;
    }
    let answer = format!(
        "The count of executed spills that TileSpill predicts from the cubin is within 1% of Nsight Compute's on {close} of {}.",
        count(all, "profiled kernel")
    );
    let mut section = StudySection::new("Are the spills counted right?", answer, table);
    section.notes.push(
        "The rules for counting were worked out on `unroll`, `tile`, `reduction` and the `matmul` of Triton and Tile IR, so those \
         scores are **in-sample**."
            .into(),
    );
    Some(section)
}
