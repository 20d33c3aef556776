//! Each front end's best clean point, against the baseline that was measured in turn with it.

use crate::names::{FrontendColumn, baseline_name, frontend_rank, label, variant};
use crate::quantities::{RateUnit, Throughput, duration, range};
use crate::study::evidence::Evidence;
use crate::study::section::{Appendix, StudySection};
use std::collections::{BTreeMap, BTreeSet};
use tilespill_core::text::{list, percent};
use tilespill_core::{Table, table::markdown_text};
use tilespill_motifs::params::Value;
use tilespill_store::{Row, Timing, onset};

const PAGE: &str = "speed.md";

/// The rows among which one is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Category<'a> {
    motif: &'a str,
    /// A motif that memory bounds should reach its limit at every size, so each size stands alone.
    size: Option<u32>,
    /// Other sides, loops of other lengths, and another instruction make another problem.
    problem: [Option<&'a Value>; 8],
    frontend_rank: usize,
}

#[derive(Clone, Copy)]
struct CleanPoint<'a> {
    row: &'a Row,
    timing: &'a Timing,
    baseline: &'a str,
    share_of_limit: f64,
}

impl<'a> CleanPoint<'a> {
    /// `None` unless the row is known to be clean, and was timed beside a limit.
    fn of(row: &'a Row) -> Option<Self> {
        if onset::is_past_onset(row) != Some(false) {
            return None;
        }
        let timing = row.timing.known()?;
        let baseline = baseline_name(timing.limit.as_ref()?);
        Some(Self { row, timing, baseline, share_of_limit: timing.limit_fraction.value()? })
    }

    fn category(self) -> Category<'a> {
        let unit = Throughput::of(self.row).map(|throughput| throughput.unit);
        let is_memory_bound = unit == Some(RateUnit::TerabytesPerSecond);
        Category {
            motif: &self.row.point.motif,
            size: is_memory_bound.then_some(self.row.size()),
            problem: ["instruction", "m", "n", "k", "trips", "sequence", "heads", "head_dim"]
                .map(|axis| self.row.point.params.0.get(axis)),
            frontend_rank: frontend_rank(&self.row.point.frontend),
        }
    }

    /// Its motif, and its instruction where that is not the default: "matmul instruction=wgmma".
    fn kernel(self) -> String {
        let mut point = self.row.point.clone();
        point.params.0.retain(|axis, _| axis == "instruction");
        label(&[&point.motif, &variant(&point)])
    }

    fn column(self) -> FrontendColumn {
        FrontendColumn::new(&self.row.point.frontend, "")
    }

    fn cells(self) -> [String; 6] {
        let point = &self.row.point;
        let rate = match Throughput::of(self.row) {
            Some(throughput) => throughput.to_string(),
            None => duration(self.timing.median_us),
        };
        [
            point.motif.clone(),
            point.frontend.clone(),
            label(&[&format!("size={}", self.row.size()), &variant(point)]),
            rate,
            self.baseline.into(),
            format!("{:.1}%", 100.0 * self.share_of_limit),
        ]
    }
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let runs = evidence.bearing_on(&["speed"]);
    let mut winners = BTreeMap::<Category<'_>, CleanPoint<'_>>::new();
    for point in runs.iter().flat_map(|run| &run.rows).filter_map(CleanPoint::of) {
        let best = winners.entry(point.category()).or_insert(point);
        if point.share_of_limit > best.share_of_limit {
            *best = point;
        }
    }
    let winners = Vec::from_iter(winners.into_values());
    if winners.is_empty() {
        return None;
    }
    let mut by_kernel = ByKernel::new();
    for &winner in &winners {
        by_kernel.entry((winner.baseline, winner.kernel())).or_default().push(winner);
    }

    let mut section =
        StudySection::new("Are the motifs fast before they spill?", answer(&by_kernel), summary(&by_kernel));
    section.notes.push(format!(
        "Each figure is the rate of a front end's best point without spills, as a share of a baseline that was timed in turn with it. \
         A range covers several problem sizes. [Each problem]({PAGE}) is on a page of its own."
    ));
    section.appendix = Some(Appendix { file_name: PAGE, markdown: page(&winners) });
    Some(section)
}

/// The best points, by their baseline and their kernel.
type ByKernel<'a> = BTreeMap<(&'a str, String), Vec<CleanPoint<'a>>>;

fn shares<'a>(points: impl IntoIterator<Item = &'a CleanPoint<'a>>) -> String {
    range(points.into_iter().map(|point| point.share_of_limit), percent)
}

fn answer(by_kernel: &ByKernel<'_>) -> String {
    let mut by_baseline = BTreeMap::<&str, Vec<String>>::new();
    for ((baseline, kernel), points) in by_kernel {
        by_baseline.entry(baseline).or_default().push(format!("{kernel} reaches {}", shares(points)));
    }
    let sentence =
        |(baseline, reaches): (&str, Vec<String>)| format!("Against {baseline}, {}.", list(&reaches));
    markdown_text(&Vec::from_iter(by_baseline.into_iter().map(sentence)).join(" "))
}

fn summary(by_kernel: &ByKernel<'_>) -> Table {
    let columns = BTreeSet::from_iter(by_kernel.values().flatten().map(|point| point.column()));
    let headings = columns.iter().map(|column| column.heading.as_str());
    let mut table = Table::new(["motif", "baseline"].into_iter().chain(headings));
    for ((baseline, kernel), points) in by_kernel {
        let cells =
            columns.iter().map(|column| shares(points.iter().filter(|point| point.column() == *column)));
        table.add([kernel.clone(), baseline.to_string()].into_iter().chain(cells));
    }
    table
}

fn page(winners: &[CleanPoint<'_>]) -> String {
    let mut table = Table::new(["motif", "front end", "best point", "rate", "baseline", "share of it"]);
    for winner in winners {
        table.add(winner.cells());
    }
    format!(
        "# The best point of each problem\n\n\
         These are the points behind [the study's answer](README.md#are-the-motifs-fast-before-they-spill).\n\n{}",
        table.markdown()
    )
}
