//! Where each front end starts to spill, and where its time starts to suffer.

use crate::names::{FrontendColumn, label, variant};
use crate::study::drawing::{Strip, strips};
use crate::study::{evidence::Evidence, section::StudySection};
use crate::tables::onsets::{bracket_in_live_values, bracket_in_sizes, of_attempted_series};
use std::collections::{BTreeMap, BTreeSet};
use tilespill_core::text::{count, or_dash, percent};
use tilespill_core::{Assembler, Table, occupancy::MAX_REGISTERS, statistics::Median, table::markdown_text};
use tilespill_ptx::Arch;
use tilespill_store::onset::{Onset, SUFFERS};
use tilespill_store::{Point, Run};
use tilespill_suite::frontend;

/// Onsets that lie closer than this share differ by only a few values.
const FEW: f64 = 0.05;

/// What the onsets of one line of the table have in common: the same computation, for one architecture.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Computation {
    motif: String,
    constants: String,
    arch: Arch,
}

/// For each front end, its onset under each setting of its own axes.
type OnsetsByFrontend = BTreeMap<FrontendColumn, BTreeMap<String, Bracket>>;

/// An onset in the unit in which front ends compare.
struct Bracket {
    clean: Option<u32>,
    spilling: Option<u32>,
    slower: Option<u32>,
    is_timed: bool,
    text: String,
}

impl Bracket {
    /// A user's kernel has no count of live values, and its size is one constant in every front end.
    fn of(onset: &Onset) -> Self {
        let (clean, spilling, slower, mut text) = if tilespill_motifs::find(&onset.series.motif).is_some() {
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
        Self { clean, spilling, slower, is_timed: onset.timed_past_onset, text }
    }
}

/// How far apart the earliest and the latest onset of a line's front ends lie.
#[derive(Clone, Copy)]
struct Gap {
    least: u32,
    /// `None` if some bracket is open.
    most: Option<u32>,
    /// The least that the latest onset can be.
    latest: u32,
}

impl Gap {
    /// `None` with one front end, or if the brackets say nothing of it.
    fn of(line: &OnsetsByFrontend) -> Option<Self> {
        let mut gaps = Vec::new();
        for (one, its) in line {
            for theirs in line.iter().filter(|(other, _)| *other != one).map(|(_, theirs)| theirs) {
                for later in its.values() {
                    gaps.extend(theirs.values().map(|earlier| Self::between(earlier, later)));
                }
            }
        }
        let widest = *gaps.iter().max_by_key(|gap| gap.least)?;
        let most = gaps.iter().try_fold(0, |most, gap| Some(gap.most?.max(most)));
        (widest.least > 0 || most.is_some()).then_some(Self { most, ..widest })
    }

    fn between(earlier: &Bracket, later: &Bracket) -> Self {
        let latest = later.clean.map_or(1, |clean| clean.saturating_add(1));
        let least = earlier.spilling.map_or(0, |spilling| latest.saturating_sub(spilling));
        let most = later
            .spilling
            .zip(earlier.clean)
            .map(|(spilling, clean)| spilling.saturating_sub(clean).saturating_sub(1));
        Self { least, most, latest }
    }

    fn share(self, values: u32) -> f64 {
        f64::from(values) / f64::from(self.latest)
    }

    fn is_wide(self) -> bool {
        self.share(self.least) >= FEW
    }

    fn is_narrow(self) -> bool {
        self.most.is_some_and(|most| self.share(most) < FEW)
    }

    fn in_words(line: &OnsetsByFrontend) -> String {
        match Self::of(line) {
            _ if line.len() == 1 => "-".into(),
            Some(Self { least, most: Some(most), .. }) if least == most => least.to_string(),
            Some(Self { least, most: Some(most), .. }) => format!("{least} to {most}"),
            Some(Self { least, .. }) => format!("{least} or more"),
            None => "unknown".into(),
        }
    }
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let lines = by_subject(&evidence.bearing_on(&["onset"]));
    if lines.is_empty() {
        return None;
    }
    let columns: BTreeSet<&FrontendColumn> = lines.values().flat_map(BTreeMap::keys).collect();
    let headings = columns.iter().map(|column| column.heading.as_str());
    let mut table = Table::new(["motif", "arch"].into_iter().chain(headings).chain(["apart by"]));
    for (subject, line) in &lines {
        let mut cells = vec![label(&[&subject.motif, &subject.constants]), subject.arch.to_string()];
        cells.extend(columns.iter().map(|column| or_dash(line.get(column).map(cell))));
        cells.push(Gap::in_words(line));
        table.add(cells);
    }

    let mut section = StudySection::new("Where do spills start?", answer(&lines), table);
    let title =
        "From the last clean size to the first that spills (tick), and the first that is slower (dot)";
    section.figure =
        strips("onsets", title, "live values a thread", MAX_REGISTERS.into(), timed_brackets(&lines));
    section.notes.push(format!(
        "The unit is the values that a thread keeps alive, or for your own kernels their size. (a, b] is clean at a and spills at b. \
         \"Slower at\" is the first size from there on at which an operation takes {} longer than at a. † marks a series that is not \
         monotonic: some larger size is clean again. Most shapes in Triton and Tile IR are powers of two, so their brackets are wide. \
         The last column is how many values lie between the earliest onset and the latest, as far as the brackets show.",
        percent(SUFFERS - 1.0)
    ));
    Some(section)
}

fn answer(lines: &BTreeMap<Computation, OnsetsByFrontend>) -> String {
    let gaps: Vec<(&Computation, Gap)> =
        lines.iter().filter_map(|(subject, line)| Some((subject, Gap::of(line)?))).collect();
    let narrow: Vec<_> = gaps.iter().copied().filter(|(_, gap)| gap.is_narrow()).collect();
    let wide: Vec<_> = gaps.iter().copied().filter(|(_, gap)| gap.is_wide()).collect();
    let mut sentences = Vec::new();
    if let Some(most) = narrow.iter().filter_map(|(_, gap)| gap.most).max() {
        let values = count(most as usize, "value");
        sentences.push(format!("The front ends agree to within {values} in {}.", places(&narrow)));
    }
    for of_a_motif in wide.chunk_by(|one, other| one.0.motif == other.0.motif) {
        let share = of_a_motif.iter().map(|(_, gap)| gap.share(gap.least)).fold(0.0, f64::max);
        sentences.push(format!(
            "In {}, one starts to spill as much as {} below another.",
            places(of_a_motif),
            percent(share)
        ));
    }
    if sentences.is_empty() {
        sentences.push("These sizes do not show how far apart any two front ends start to spill.".into());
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

/// "unroll on sm_90 and sm_100"
fn places(gaps: &[(&Computation, Gap)]) -> String {
    let mut places = Vec::new();
    for of_a_motif in gaps.chunk_by(|one, other| one.0.motif == other.0.motif) {
        let archs: BTreeSet<Arch> = of_a_motif.iter().map(|(subject, _)| subject.arch).collect();
        let archs = Vec::from_iter(archs.iter().map(Arch::to_string)).join(", ");
        places.push(format!("{} on {archs}", markdown_text(&of_a_motif[0].0.motif)));
    }
    places.join(", and in ")
}

fn timed_brackets(lines: &BTreeMap<Computation, OnsetsByFrontend>) -> Vec<Strip> {
    let mut strips = Vec::new();
    for (subject, line) in
        lines.iter().filter(|(subject, _)| tilespill_motifs::find(&subject.motif).is_some())
    {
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

fn by_subject(runs: &[&Run]) -> BTreeMap<Computation, OnsetsByFrontend> {
    let mut lines = BTreeMap::<Computation, OnsetsByFrontend>::new();
    for onset in runs.iter().flat_map(|run| of_attempted_series(&run.rows)) {
        let series = &onset.series;
        let [computation, build] = split(series);
        let subject =
            Computation { motif: series.motif.clone(), constants: variant(&computation), arch: series.arch };
        let column = FrontendColumn::new(&series.frontend, "");
        let brackets = lines.entry(subject).or_default().entry(column).or_default();
        brackets.insert(variant(&build), Bracket::of(&onset));
    }
    lines
}

/// The series with only what says what it computes, and with only what says how it is built.
fn split(series: &Point) -> [Point; 2] {
    let axes = frontend::find(&series.frontend).map_or(&[][..], |frontend| frontend.axes);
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
