//! Predicted against executed spill instructions, on each distinct spilling kernel that was profiled.

use crate::study::section::StudySection;
use crate::{findings::pairs::Counted, names::point_name, quantities::compact};
use crate::{named_run::folder_name, study::evidence::Evidence};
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
    /// `None` if it spills in a loop whose trips are not known.
    predicted: Option<f64>,
}

impl<'a> CountedRow<'a> {
    fn of(row: &'a Row, counted: &mut Counted<'a>) -> Option<Self> {
        let executed = row.metric(metrics::SPILLS).filter(|_| row.figures.spills().is_true())?;
        let predicted = row.predicted_spill_instructions.value().or_else(|| of_captured_launch(row));
        counted.add(row).then_some(Self { row, executed, predicted: predicted.map(|count| count as f64) })
    }

    /// Its error and both counts in words, if the prediction is not close.
    fn miss(&self) -> Option<(f64, String)> {
        let predicted = self.predicted?;
        let error = (predicted - self.executed).abs() / self.executed.max(1.0);
        let name = point_name(&self.row.point);
        (error > TOLERANCE)
            .then(|| (error, format!("{name}: {}, {}", compact(predicted), compact(self.executed))))
    }
}

/// A captured kernel's size is its number of blocks.
fn of_captured_launch(row: &Row) -> Option<u64> {
    let of_a_warp = row.assumed_traffic.filter(|traffic| !traffic.is_nominal())?.executed.moves();
    Some(of_a_warp * u64::from(row.figures.threads.value()?.div_ceil(32)) * u64::from(row.size()))
}

/// By motif or by program.
type Groups<'a> = BTreeMap<String, Vec<CountedRow<'a>>>;

#[derive(Default)]
struct Totals {
    kernels: usize,
    close: usize,
    uncounted: usize,
}

fn add_to(table: &mut Table, groups: &Groups<'_>) -> Totals {
    let mut totals = Totals::default();
    for (name, kernels) in groups {
        let uncounted = kernels.iter().filter(|kernel| kernel.predicted.is_none()).count();
        let misses = Vec::from_iter(kernels.iter().filter_map(CountedRow::miss));
        let close = kernels.len() - uncounted - misses.len();
        let worst = misses.into_iter().max_by(|one, other| one.0.total_cmp(&other.0));
        let numbers = [kernels.len(), close, uncounted].map(|number| number.to_string());
        table.add([&[name.clone()][..], &numbers, &[or_dash(worst.map(|(_, in_words)| in_words))]].concat());
        totals.kernels += kernels.len();
        totals.close += close;
        totals.uncounted += uncounted;
    }
    totals
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let mut counted = Counted::default();
    let (mut by_motif, mut by_program) = (Groups::new(), Groups::new());
    let of_motifs = evidence.rows().filter(|row| !row.point.is_users_code());
    for kernel in of_motifs.filter_map(|row| CountedRow::of(row, &mut counted)) {
        by_motif.entry(kernel.row.point.motif.clone()).or_default().push(kernel);
    }
    for run in &evidence.programs {
        for kernel in run.rows.iter().filter_map(|row| CountedRow::of(row, &mut counted)) {
            by_program.entry(folder_name(run)).or_default().push(kernel);
        }
    }

    let mut table = Table::new([
        "motif or program",
        "kernels",
        "within 1%",
        "trips unknown",
        "the worst miss: predicted, executed",
    ]);
    let [motifs, programs] = [by_motif, by_program].map(|groups| add_to(&mut table, &groups));
    if motifs.kernels == 0 {
        return None;
    }
    let mut answer = format!(
        "The count of executed spills that TileSpill predicts from the cubin is within 1% of Nsight Compute's on {} of {}.",
        motifs.close,
        count(motifs.kernels, "profiled kernel")
    );
    let mut note = "The rules for counting were worked out on `unroll`, `tile` and `reduction`, and on `matmul` and `attention` in \
                    Triton and Tile IR, so those scores are **in-sample**."
        .to_string();
    if programs.kernels > 0 {
        answer += &format!(
            " Of {} from real programs, it is on {}, and {} have a loop whose trips are not known.",
            programs.kernels, programs.close, programs.uncounted
        );
        note +=
            " The real programs are **held out**. Their trips follow from the captured arguments and grid.";
    }
    let mut section = StudySection::new("Are the spills counted right?", answer, table);
    section.notes.push(note);
    Some(section)
}
