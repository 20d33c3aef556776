//! The front ends side by side: a line for each size, and a column for each front end.

use super::onsets::{self, INCOMPLETE};
use crate::base::table::Table;
use crate::report::named_run::NamedRun;
use crate::report::names::{FrontendColumn, variant};
use crate::report::quantities::duration;
use crate::run::{Point, Row, Status};
use std::collections::{BTreeMap, BTreeSet};
use tilespill_ptx::Arch;

pub const FILE_STEM: &str = "cross-check";

const KEY: &str = "Registers / bytes of spill stores / measured time, if run. \
    * is warp-specialised: its register count misleads.";
const ARRAY_KEY: &str = "\"+ array\" is the bytes that loops load and store of an array in local memory, \
    which is as bad as a spill.";

pub struct SideBySide {
    pub table: Table,
    /// How to read its cells.
    pub key: String,
}

/// The first cells of a line, in the order in which lines sort.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Heading {
    motif: String,
    arch: Arch,
    variant: String,
    subject: SizeOrOnset,
}

/// Sizes sort before the onset, which closes each group of lines.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SizeOrOnset {
    Size(u32),
    Onset,
}

#[derive(Default)]
struct Grid {
    columns: BTreeSet<FrontendColumn>,
    lines: BTreeMap<Heading, BTreeMap<FrontendColumn, String>>,
}

pub fn of(runs: &[NamedRun<'_>]) -> SideBySide {
    let mut grid = Grid::default();
    let mut shows_an_array = false;
    for named in runs {
        for row in &named.run.rows {
            if let Some(text) = cell(row) {
                grid.set(named, &row.point, SizeOrOnset::Size(row.size()), text);
            }
            shows_an_array |= row.is_ok() && is_array_worth_showing(row);
        }
        for onset in onsets::of_attempted_series(&named.run.rows) {
            let mut text = onsets::bracket_in_sizes(&onset);
            if named.why_incomplete.is_some() {
                text += &format!(" ({INCOMPLETE})");
            }
            grid.set(named, &onset.series, SizeOrOnset::Onset, text);
        }
    }
    let key = if shows_an_array { format!("{KEY} {ARRAY_KEY}") } else { KEY.into() };
    SideBySide { table: grid.into_table(), key }
}

/// `None` for a point that does not exist, or is not built yet.
fn cell(row: &Row) -> Option<String> {
    match row.status {
        Status::Ok => Some(figures_cell(row)),
        Status::Unsupported if row.figures.launches.is_false() => Some("cannot launch".into()),
        status if status.is_failure() => Some(status.to_string()),
        _ => None,
    }
}

fn figures_cell(row: &Row) -> String {
    let figures = &row.figures;
    let mark = if figures.warp_specialised.is_true() { "*" } else { "" };
    let mut text = format!("{}{mark} / {}", figures.registers, figures.spill_stores());
    if is_array_worth_showing(row) {
        text += &format!(" + array {}", figures.loop_array_bytes);
    }
    if let Some(timing) = row.timing.known() {
        text += &format!(" / {}", duration(timing.median_us));
    }
    text
}

/// An array that is there, or one that may be there in a row which would otherwise look clean.
fn is_array_worth_showing(row: &Row) -> bool {
    let has_array = row.figures.has_array_in_loop();
    has_array.is_true() || (!has_array.is_known() && row.figures.spills().is_false())
}

impl Grid {
    fn set(&mut self, named: &NamedRun<'_>, point: &Point, subject: SizeOrOnset, text: String) {
        let column = FrontendColumn::new(&point.frontend, &named.name);
        let heading =
            Heading { motif: point.motif.clone(), arch: point.arch, variant: variant(point), subject };
        self.columns.insert(column.clone());
        self.lines.entry(heading).or_default().insert(column, text);
    }

    fn into_table(self) -> Table {
        let mut header = vec!["motif", "arch", "variant", "size"];
        header.extend(self.columns.iter().map(|column| column.heading.as_str()));
        let mut table = Table::new(header);
        for (heading, mut cells) in self.lines {
            let subject = match heading.subject {
                SizeOrOnset::Size(size) => size.to_string(),
                SizeOrOnset::Onset => "onset".into(),
            };
            let mut line = vec![heading.motif, heading.arch.to_string(), heading.variant, subject];
            for column in &self.columns {
                line.push(cells.remove(column).unwrap_or_default());
            }
            table.add(line);
        }
        table
    }
}
