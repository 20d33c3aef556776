//! Each back end at its best config.

use crate::names::{label, variant};
use crate::quantities::{RateUnit, Throughput};
use crate::study::drawing::{Strip, strips};
use crate::study::section::StudySection;
use crate::{findings::pairs::RowPair, findings::tally::Tally, study::evidence::Evidence};
use std::collections::BTreeMap;
use tilespill_core::Table;
use tilespill_store::{Point, Row};

/// What the configs of a contest all compute, and how they reach memory.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ConfigGroup<'a> {
    motif: &'a str,
    /// The length of a row is part of the problem. Any other size is a tile's, and so part of the config.
    row_length: Option<u32>,
    uses_descriptors: bool,
}

impl<'a> ConfigGroup<'a> {
    fn of(row: &'a Row) -> Option<Self> {
        let is_memory_bound = Throughput::of(row)?.unit == RateUnit::TerabytesPerSecond;
        let uses_descriptors = row.point.params.uses_descriptors();
        Some(Self {
            motif: &row.point.motif,
            row_length: is_memory_bound.then_some(row.size()),
            uses_descriptors,
        })
    }

    fn name(&self) -> String {
        let length = self.row_length.map_or(String::new(), |length| format!("of {length}"));
        label(&[self.motif, &length, if self.uses_descriptors { "with descriptors" } else { "" }])
    }
}

/// For each problem, from the fastest config through PTX to the fastest through Tile IR.
pub fn best_against_best<'a>(evidence: &Evidence<'a>) -> Vec<RowPair<'a>> {
    let runs = evidence.sweeps.iter().filter(|run| run.manifest.name == "configs");
    let rows: Vec<&Row> = runs.flat_map(|run| &run.rows).filter(|row| !row.point.is_users_code()).collect();
    let through_tile_ir = fastest(&rows, "ttir-tileir");
    let pair = |(problem, before): (ConfigGroup<'a>, &'a Row)| {
        Some(RowPair { before, after: through_tile_ir.get(&problem)? })
    };
    fastest(&rows, "triton").into_iter().filter_map(pair).collect()
}

fn fastest<'a>(rows: &[&'a Row], frontend: &str) -> BTreeMap<ConfigGroup<'a>, &'a Row> {
    let rate = |row: &Row| Throughput::of(row).map(|throughput| throughput.rate);
    let mut fastest = BTreeMap::new();
    for &row in rows.iter().filter(|row| row.point.frontend == frontend) {
        let Some(problem) = ConfigGroup::of(row) else { continue };
        let best = fastest.entry(problem).or_insert(row);
        if rate(row) > rate(best) {
            *best = row;
        }
    }
    fastest
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let pairs = best_against_best(evidence);
    let mut table =
        Table::new(["problem", "best through PTX", "rate", "best through Tile IR", "rate", "gain"]);
    let mut lines = Vec::new();
    for &pair in &pairs {
        let name = ConfigGroup::of(pair.before)?.name();
        let tally = Tally::of(&[pair]);
        let [before, after] = [pair.before, pair.after].map(cells_of);
        table.add([&[name.clone()][..], &before, &after, &[tally.gain_in_words()]].concat());
        lines.push(Strip::of_gains(&name, &tally));
    }
    if table.is_empty() {
        return None;
    }

    let tally = Tally::of(&pairs);
    lines.push(Strip::of_gains("all", &tally));
    let [faster, slower] = tally.faster_and_slower();
    let answer = format!(
        "At its best config, Tile IR {}. It is faster on {faster} of them, and slower on {slower}.",
        tally.outcome_in_words()
    );
    let mut section = StudySection::new("And if each back end has its best config?", answer, table);
    section.figure = strips(
        "configs",
        "The best config through Tile IR against the best through PTX",
        "gain of Tile IR",
        1.0,
        lines,
    );
    section.notes.push(
        "Both sides choose among the same tiles and their own numbers of warps. Tile IR also chooses an occupancy hint. \
         Neither tunes its pipeline stages. The best config is chosen on the samples that are shown, so noise may flatter \
         either side slightly. \\* marks a config that spills."
            .into(),
    );
    Some(section)
}

/// Its config, and its rate.
fn cells_of(row: &Row) -> [String; 2] {
    let params = row.point.params.clone().without("access").without("elements");
    let is_a_tile = ConfigGroup::of(row).is_some_and(|problem| problem.row_length.is_none());
    let size = if is_a_tile { format!("size={}", row.size()) } else { String::new() };
    let config = label(&[&size, &variant(&Point { params, ..row.point.clone() })]);
    let config = if config.is_empty() { "the default".into() } else { config };
    let mark = if row.figures.spills().is_true() { "*" } else { "" };
    [format!("{config}{mark}"), Throughput::of(row).map_or(String::new(), |rate| rate.to_string())]
}
