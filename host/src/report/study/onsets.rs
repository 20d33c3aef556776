//! Whether the onset depends on the front end.

use crate::assemble::Assembler;
use crate::base::table::{Table, markdown_text};
use crate::base::text::or_dash;
use crate::report::names::{FrontendColumn, label, variant};
use crate::report::tables::onsets::{bracket_in_live_values, bracket_in_sizes, of_attempted_series};
use crate::run::onset::{Onset, State};
use crate::run::{Point, Run};
use crate::{frontend, motif};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use tilespill_ptx::Arch;

#[derive(Serialize)]
pub struct OnsetVerdicts {
    table: String,
    by_motif: BTreeMap<String, ArchsOfMotif>,
}

/// The architectures on which a motif's front ends differ, and those on which that is not known.
#[derive(Default, Serialize)]
struct ArchsOfMotif {
    differing: BTreeSet<Arch>,
    unknown: BTreeSet<Arch>,
    /// Whether any architecture has it in two front ends.
    compared: bool,
}

/// What the onsets of one line of the table have in common: the same computation, for one architecture.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Subject {
    motif: String,
    constants: String,
    arch: Arch,
}

/// For each front end, its onset under each setting of its own axes.
type Line = BTreeMap<FrontendColumn, BTreeMap<String, Bracket>>;

/// An onset in the unit in which front ends compare.
struct Bracket {
    clean: Option<u32>,
    spilling: Option<u32>,
    is_in_doubt: bool,
    text: String,
}

impl Bracket {
    /// A user's kernel has no count of live values, and its size is one constant in every front end.
    fn of(onset: &Onset) -> Self {
        let (clean, spilling, text) = if motif::find(&onset.series.motif).is_some() {
            (onset.last_clean_live_values, onset.onset_live_values, bracket_in_live_values(onset))
        } else {
            (onset.last_clean, onset.onset, bracket_in_sizes(onset))
        };
        let is_in_doubt = onset.state == State::Unknown || (clean.is_none() && spilling.is_none());
        Self { clean, spilling, is_in_doubt, text }
    }

    fn is_clean_where_it_spills(&self, other: &Self) -> bool {
        let (Some(clean), Some(spilling)) = (self.clean, other.spilling) else { return false };
        clean >= spilling
    }
}

impl OnsetVerdicts {
    pub fn of(runs: &[&Run]) -> Self {
        let lines = by_subject(runs);
        let columns: BTreeSet<&FrontendColumn> = lines.values().flat_map(BTreeMap::keys).collect();
        let mut header = vec!["motif", "arch"];
        header.extend(columns.iter().map(|column| column.heading.as_str()));
        header.push("differ");

        let mut table = Table::new(header);
        let mut by_motif = BTreeMap::<String, ArchsOfMotif>::new();
        for (subject, line) in &lines {
            let archs = by_motif.entry(markdown_text(&subject.motif)).or_default();
            archs.compared |= line.len() > 1;
            let answer = if line.len() == 1 {
                "-"
            } else if frontends_differ(line) {
                archs.differing.insert(subject.arch);
                "yes"
            } else if line.values().flat_map(BTreeMap::values).any(|bracket| bracket.is_in_doubt) {
                archs.unknown.insert(subject.arch);
                "unknown"
            } else {
                "no"
            };
            let mut cells = vec![label(&[&subject.motif, &subject.constants]), subject.arch.to_string()];
            for column in &columns {
                cells.push(or_dash(line.get(column).map(cell)));
            }
            cells.push(answer.into());
            table.add(cells);
        }
        Self { table: table.markdown(), by_motif }
    }
}

fn by_subject(runs: &[&Run]) -> BTreeMap<Subject, Line> {
    let mut lines = BTreeMap::<Subject, Line>::new();
    for onset in runs.iter().flat_map(|run| of_attempted_series(&run.rows)) {
        let series = &onset.series;
        let [computation, build] = split(series);
        let subject =
            Subject { motif: series.motif.clone(), constants: variant(&computation), arch: series.arch };
        let column = FrontendColumn::new(&series.frontend, "");
        let brackets = lines.entry(subject).or_default().entry(column).or_default();
        brackets.insert(variant(&build), Bracket::of(&onset));
    }
    lines
}

/// The series with only what says what it computes, and with only what says how it is built.
fn split(series: &Point) -> [Point; 2] {
    let axes = frontend::find(&series.frontend).map_or(&[][..], |frontend| frontend.axes());
    let steers_the_build = |name: &str| axes.iter().any(|axis| axis.name == name);
    let mut computation = series.through(Assembler::Ptxas(None));
    computation.params.0.retain(|name, _| !steers_the_build(name));
    let mut build = series.clone();
    build.params.0.retain(|name, _| steers_the_build(name));
    [computation, build]
}

fn cell(brackets: &BTreeMap<String, Bracket>) -> String {
    let each: Vec<String> = brackets.iter().map(|(build, bracket)| label(&[build, &bracket.text])).collect();
    each.join("; ")
}

/// Whether one front end is clean at a value at which another spills.
fn frontends_differ(line: &Line) -> bool {
    let mut all = Vec::new();
    for (frontend, brackets) in line {
        all.extend(brackets.values().map(|bracket| (frontend, bracket)));
    }
    all.iter().any(|(one, its)| {
        all.iter().any(|(other, theirs)| one != other && its.is_clean_where_it_spills(theirs))
    })
}
