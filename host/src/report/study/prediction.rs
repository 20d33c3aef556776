//! Predicted against executed spill instructions, on each distinct spilling point that was profiled.

use crate::base::table::Table;
use crate::report::names::{label, variant};
use crate::report::quantities::compact;
use crate::run::{Row, Run};
use crate::tool_output::metrics;
use serde::Serialize;
use std::collections::BTreeMap;

/// The motifs that every front end has, on which the headline figure is taken.
const FAMILIES: [&str; 3] = ["unroll", "tile", "reduction"];
/// A prediction is close if it is off by no more than this share.
const TOLERANCE: f64 = 0.01;

#[derive(Serialize)]
pub struct Prediction {
    /// With `all`, of the [`FAMILIES`] alone.
    close: usize,
    all: usize,
    table: String,
    misses: Option<String>,
}

#[derive(Default)]
struct Score {
    close: usize,
    all: usize,
}

/// A spilling row with the count of spill instructions that the profiler saw.
struct PredictionTrial<'a> {
    row: &'a Row,
    executed: f64,
}

impl Prediction {
    pub fn of(runs: &[&Run]) -> Self {
        let mut scores = BTreeMap::<(&str, &str), Score>::new();
        let mut misses = Table::new(["point", "predicted", "executed"]);
        for trial in trials(runs) {
            let point = &trial.row.point;
            let score = scores.entry((&point.motif, &point.frontend)).or_default();
            score.all += 1;
            if trial.is_close() {
                score.close += 1;
            } else {
                misses.add(trial.cells());
            }
        }

        let mut table = Table::new(["motif", "front end", "within 1%", "spilling points"]);
        let mut of_families = Score::default();
        for ((motif, frontend), score) in scores {
            table.add([motif, frontend, &score.close.to_string(), &score.all.to_string()]);
            if FAMILIES.contains(&motif) {
                of_families.close += score.close;
                of_families.all += score.all;
            }
        }
        let misses = if misses.is_empty() { None } else { Some(misses.markdown()) };
        Self { close: of_families.close, all: of_families.all, table: table.markdown(), misses }
    }
}

/// A point that several runs hold counts once.
fn trials<'a>(runs: &[&'a Run]) -> Vec<PredictionTrial<'a>> {
    let mut by_point = BTreeMap::new();
    for row in runs.iter().flat_map(|run| &run.rows) {
        let Some(executed) = row.metric(metrics::SPILLS) else { continue };
        if row.is_ok() && row.figures.spills().is_true() {
            by_point.insert(row.order(), PredictionTrial { row, executed });
        }
    }
    by_point.into_values().collect()
}

impl PredictionTrial<'_> {
    /// No prediction at all is a miss.
    fn is_close(&self) -> bool {
        let Some(predicted) = self.row.predicted_spill_instructions.value() else { return false };
        (predicted as f64 - self.executed).abs() <= TOLERANCE * self.executed
    }

    fn cells(&self) -> [String; 3] {
        let point = &self.row.point;
        let name = label(&[&point.motif, &point.frontend, &self.row.size().to_string(), &variant(point)]);
        let predicted = match self.row.predicted_spill_instructions.require() {
            Ok(&count) => compact(count as f64),
            Err(why) => why.into(),
        };
        [name, predicted, compact(self.executed)]
    }
}
