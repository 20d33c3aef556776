//! Where each front end starts to spill, and where its time starts to suffer.

use crate::assemble::Assembler;
use crate::base::statistics::Median;
use crate::base::table::{Table, markdown_text};
use crate::base::text::{count, or_dash, percent};
use crate::occupancy::MAX_REGISTERS;
use crate::report::names::{FrontendColumn, label, variant};
use crate::report::study::drawing::{Strip, strips};
use crate::report::study::{evidence::Evidence, section::Section};
use crate::report::tables::onsets::{bracket_in_live_values, bracket_in_sizes, of_attempted_series};
use crate::run::onset::{Onset, SUFFERS, State};
use crate::run::{Point, Run};
use crate::{frontend, motif};
use std::collections::{BTreeMap, BTreeSet};
use tilespill_ptx::Arch;

/// Onsets that lie closer than this share differ by only a few values.
const FEW: f64 = 0.05;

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
    slower: Option<u32>,
    is_in_doubt: bool,
    is_timed: bool,
    text: String,
}

impl Bracket {
    /// A user's kernel has no count of live values, and its size is one constant in every front end.
    fn of(onset: &Onset) -> Self {
        let (clean, spilling, slower, mut text) = if motif::find(&onset.series.motif).is_some() {
            (
                onset.last_clean_live_values,
                onset.onset_live_values,
                onset.first_slower_live_values,
                bracket_in_live_values(onset),
            )
        } else {
            (onset.last_clean, onset.onset, onset.first_slower, bracket_in_sizes(onset))
        };
        if !onset.monotonic {
            text += "†";
        }
        if onset.timed_past_onset {
            text += &slower.map_or(", never slower".into(), |slower| format!(", slower at {slower}"));
        }
        let is_in_doubt = onset.state == State::Unknown || (clean.is_none() && spilling.is_none());
        Self { clean, spilling, slower, is_in_doubt, is_timed: onset.timed_past_onset, text }
    }
}

/// The least by which the onsets of two front ends are seen to differ.
#[derive(Clone, Copy)]
struct Gap {
    values: u32,
    /// Of the later onset.
    share: f64,
}

impl Gap {
    /// `None` unless one front end is clean at a value at which another spills.
    fn of(line: &Line) -> Option<Self> {
        let all: Vec<_> = line
            .iter()
            .flat_map(|(frontend, brackets)| brackets.values().map(move |it| (frontend, it)))
            .collect();
        let mut gaps = Vec::new();
        for (one, later) in &all {
            for (_, earlier) in all.iter().filter(|(other, _)| other != one) {
                if let (Some(clean), Some(spilling)) = (later.clean, earlier.spilling)
                    && clean >= spilling
                {
                    let values = clean - spilling + 1;
                    gaps.push(Self { values, share: f64::from(values) / (f64::from(clean) + 1.0) });
                }
            }
        }
        gaps.into_iter().max_by_key(|gap| gap.values)
    }

    fn in_words(line: &Line) -> String {
        match Self::of(line) {
            Some(gap) => format!("{} ({})", gap.values, percent(gap.share)),
            None if line.len() == 1 => "-".into(),
            None if line.values().flat_map(BTreeMap::values).any(|bracket| bracket.is_in_doubt) => {
                "unknown".into()
            }
            None => "not resolved".into(),
        }
    }
}

pub fn ask(evidence: &Evidence<'_>) -> Option<Section> {
    let lines = by_subject(&evidence.bearing_on(&["onset"]));
    if lines.is_empty() {
        return None;
    }
    let columns: BTreeSet<&FrontendColumn> = lines.values().flat_map(BTreeMap::keys).collect();
    let headings = columns.iter().map(|column| column.heading.as_str());
    let mut table = Table::new(["motif", "arch"].into_iter().chain(headings).chain(["apart by at least"]));
    for (subject, line) in &lines {
        let mut cells = vec![label(&[&subject.motif, &subject.constants]), subject.arch.to_string()];
        cells.extend(columns.iter().map(|column| or_dash(line.get(column).map(cell))));
        cells.push(Gap::in_words(line));
        table.add(cells);
    }

    let mut section = Section::new("Where do spills start?", answer(&lines), table);
    let title =
        "From the last clean size to the first that spills (tick), and the first that is slower (dot)";
    section.figure =
        strips("onsets", title, "live values a thread", MAX_REGISTERS.into(), timed_brackets(&lines));
    section.notes.push(format!(
        "The unit is the values that a thread keeps alive, or for your own kernels their size. (a, b] is clean at a and spills at b. \
         \"Slower at\" is the first size from there on at which an operation takes {} longer than at a. † marks a series that is not \
         monotonic: some larger size is clean again. Most shapes in Triton and Tile IR are powers of two, so their brackets are wide.",
        percent(SUFFERS - 1.0)
    ));
    Some(section)
}

fn answer(lines: &BTreeMap<Subject, Line>) -> String {
    let mut by_motif = BTreeMap::<&str, Vec<&Line>>::new();
    for (subject, line) in lines.iter().filter(|(_, line)| line.len() > 1) {
        by_motif.entry(&subject.motif).or_default().push(line);
    }
    let mut sentences = Vec::new();
    for (motif, lines) in by_motif {
        let gaps: Vec<Gap> = lines.iter().filter_map(|line| Gap::of(line)).collect();
        let widest = gaps.iter().copied().max_by(|one, other| one.share.total_cmp(&other.share));
        let words = match widest {
            None => "no difference between the front ends is shown".into(),
            Some(gap) if gap.share < FEW => {
                format!("the front ends are seen to differ by only {}", count(gap.values as usize, "value"))
            }
            Some(gap) => {
                let wide = gaps.iter().filter(|gap| gap.share >= FEW).count();
                format!(
                    "the front ends differ by more than a few values in {wide} of {}, by up to {}",
                    count(lines.len(), "line"),
                    percent(gap.share)
                )
            }
        };
        sentences.push(format!("In {}, {words}.", markdown_text(motif)));
    }
    if sentences.is_empty() {
        sentences.push("No motif was built in two front ends.".into());
    }
    let brackets = lines.values().flat_map(BTreeMap::values).flat_map(BTreeMap::values);
    let timed: Vec<&Bracket> = brackets.filter(|bracket| bracket.is_timed).collect();
    if !timed.is_empty() {
        let at_once = timed.iter().filter(|bracket| bracket.slower == bracket.spilling).count();
        sentences.push(format!(
            "Time suffers at the first size that spills in {at_once} of {} timed series.",
            timed.len()
        ));
    }
    sentences.join(" ")
}

fn timed_brackets(lines: &BTreeMap<Subject, Line>) -> Vec<Strip> {
    let mut strips = Vec::new();
    for (subject, line) in lines.iter().filter(|(subject, _)| motif::find(&subject.motif).is_some()) {
        for (column, brackets) in line {
            for (build, bracket) in brackets.iter().filter(|(_, bracket)| bracket.is_timed) {
                let bar = bracket.clean.zip(bracket.spilling);
                strips.push(Strip {
                    name: label(&[
                        &subject.motif,
                        &subject.constants,
                        &subject.arch.to_string(),
                        &column.heading,
                        build,
                    ]),
                    dots: Vec::from_iter(bracket.slower.map(f64::from)),
                    bar: bar.map(|(clean, spilling)| Median {
                        low: clean.into(),
                        value: spilling.into(),
                        high: spilling.into(),
                    }),
                });
            }
        }
    }
    strips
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
