//! Where each front end starts to spill on each architecture, and where its time starts to suffer.

use crate::limits::untimed_archs;
use crate::names::{FrontendColumn, label, variant};
use crate::study::bracket::{Bracket, FEW, Gap, range_in_words};
use crate::study::drawing::{BracketLine, brackets};
use crate::study::{evidence::Evidence, section::StudySection};
use crate::tables::onsets::{bracket_in_live_values, bracket_in_sizes, of_attempted_series};
use std::collections::{BTreeMap, BTreeSet};
use tilespill_core::text::{count, list, or_dash, percent};
use tilespill_core::{Assembler, Table, table::markdown_text};
use tilespill_ptx::Arch;
use tilespill_store::onset::{Onset, SUFFERS};
use tilespill_store::{Point, Run};
use tilespill_suite::frontend;

/// One series, on whichever architecture.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kernel {
    /// Its motif, with the constants that say what it computes.
    computation: String,
    frontend: FrontendColumn,
    /// The settings of its front end's own axes.
    build: String,
    /// A user's kernel has no count of live values, and its size is one constant in every front end.
    counts_live_values: bool,
}

type Onsets = BTreeMap<Kernel, BTreeMap<Arch, Onset>>;

/// The onsets of one computation on one architecture, which make a line of the table.
type Lines<'a> = BTreeMap<(&'a str, Arch), Vec<(&'a Kernel, &'a Onset)>>;

impl Kernel {
    fn of(series: &Point) -> Self {
        let [computation, build] = split(series);
        Self {
            computation: label(&[&series.motif, &variant(&computation)]),
            frontend: FrontendColumn::new(&series.frontend, ""),
            build: variant(&build),
            counts_live_values: tilespill_motifs::find(&series.motif).is_some(),
        }
    }

    /// In the unit in which front ends compare.
    fn bracket(&self, onset: &Onset) -> Bracket {
        if self.counts_live_values { Bracket::in_live_values(onset) } else { Bracket::in_sizes(onset) }
    }

    fn unit(&self) -> &'static str {
        if self.counts_live_values { "live values" } else { "in size" }
    }

    fn cell(&self, onset: &Onset) -> String {
        let (mut text, slower) = if self.counts_live_values {
            (bracket_in_live_values(onset), onset.first_slower_live_values)
        } else {
            (bracket_in_sizes(onset), onset.first_slower)
        };
        if !onset.monotonic {
            text += "†";
        }
        if onset.timed_past_onset {
            text += &slower.map_or(", never slower".into(), |slower| format!(", slower at {slower}"));
        }
        label(&[&self.build, &text])
    }
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let runs = evidence.bearing_on(&["onset"]);
    let onsets = by_kernel(&runs);
    if onsets.is_empty() {
        return None;
    }
    let mut lines = Lines::new();
    for (kernel, on_archs) in &onsets {
        for (&arch, onset) in on_archs {
            lines.entry((&kernel.computation, arch)).or_default().push((kernel, onset));
        }
    }

    let mut section =
        StudySection::new("Where do spills start?", answer(&onsets, &lines), table(&onsets, &lines));
    section.figure = brackets(
        "onsets",
        "Where spills start, by motif, front end and architecture",
        "live values a thread",
        &bracket_lines(&onsets),
        &untimed_archs(runs.iter().flat_map(|run| &run.rows)),
    );
    section.notes.push(format!(
        "Onsets are in live values a thread, or for your own kernels in their size. (a, b] means no spills at a, and spills at b. \
         \"Slower at\" is the first size from b on at which an operation takes {} longer than at a. † means that some larger size \
         is free of spills again. Most shapes in Triton and Tile IR are powers of two, so their brackets are wide. \
         \"Apart by\" is the distance from the earliest onset in a line to the latest, as far as the brackets show it.",
        percent(SUFFERS - 1.0)
    ));
    Some(section)
}

fn by_kernel(runs: &[&Run]) -> Onsets {
    let mut onsets = Onsets::new();
    for onset in runs.iter().flat_map(|run| of_attempted_series(&run.rows)) {
        onsets.entry(Kernel::of(&onset.series)).or_default().insert(onset.series.arch, onset);
    }
    onsets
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

fn table(onsets: &Onsets, lines: &Lines<'_>) -> Table {
    let columns = BTreeSet::from_iter(onsets.keys().map(|kernel| &kernel.frontend));
    let headings = columns.iter().map(|column| column.heading.as_str());
    let mut table = Table::new(["motif", "arch"].into_iter().chain(headings).chain(["apart by"]));
    for (&(computation, arch), line) in lines {
        let mut cells = vec![computation.into(), arch.to_string()];
        for &column in &columns {
            let of_column = line.iter().filter(|(kernel, _)| kernel.frontend == *column);
            let each = Vec::from_iter(of_column.map(|(kernel, onset)| kernel.cell(onset)));
            cells.push(or_dash((!each.is_empty()).then(|| each.join("; "))));
        }
        cells.push(or_dash(
            across_frontends(line).map(|spread| spread.gap.map_or("unknown".into(), Gap::in_words)),
        ));
        table.add(cells);
    }
    table
}

fn bracket_lines(onsets: &Onsets) -> Vec<BracketLine> {
    let line = |(kernel, on_archs): (&Kernel, &BTreeMap<Arch, Onset>)| BracketLine {
        group: kernel.computation.clone(),
        name: label(&[&kernel.frontend.heading, &kernel.build]),
        brackets: on_archs.iter().map(|(&arch, onset)| (arch, kernel.bracket(onset))).collect(),
    };
    onsets.iter().filter(|(kernel, _)| kernel.counts_live_values).map(line).collect()
}

/// Onsets that differ in one thing: the front end, or the architecture.
struct Spread {
    /// What they share, in Markdown.
    place: String,
    unit: &'static str,
    gap: Option<Gap>,
}

/// `None` if the line has only one.
fn across_frontends(line: &[(&Kernel, &Onset)]) -> Option<Spread> {
    let (first, onset) = line.first()?;
    let brackets =
        Vec::from_iter(line.iter().map(|(kernel, onset)| (&kernel.frontend, kernel.bracket(onset))));
    line.iter().any(|(kernel, _)| kernel.frontend != first.frontend).then(|| Spread {
        place: markdown_text(&label(&[&first.computation, "on", &onset.series.arch.to_string()])),
        unit: first.unit(),
        gap: Gap::among(&brackets),
    })
}

/// `None` if the kernel was built for only one.
fn across_archs(kernel: &Kernel, on_archs: &BTreeMap<Arch, Onset>) -> Option<Spread> {
    let brackets = Vec::from_iter(on_archs.iter().map(|(arch, onset)| (arch, kernel.bracket(onset))));
    (brackets.len() > 1).then(|| Spread {
        place: markdown_text(&label(&[&kernel.computation, "from", &kernel.frontend.heading, &kernel.build])),
        unit: kernel.unit(),
        gap: Gap::among(&brackets),
    })
}

fn answer(onsets: &Onsets, lines: &Lines<'_>) -> String {
    let of_archs =
        Vec::from_iter(onsets.iter().filter_map(|(kernel, on_archs)| across_archs(kernel, on_archs)));
    let of_frontends = Vec::from_iter(lines.values().filter_map(|line| across_frontends(line)));
    let sentences = [
        first_spills(onsets),
        spreads_in_words("architectures", &of_archs),
        spreads_in_words("front ends", &of_frontends),
        slower_at_once(onsets),
    ];
    let sentences = Vec::from_iter(sentences.into_iter().flatten());
    if sentences.is_empty() { "The table has each series' onset.".into() } else { sentences.join("\n\n") }
}

/// For each motif, the least and the greatest number of live values that was the first to spill.
fn first_spills(onsets: &Onsets) -> Option<String> {
    let mut by_motif = BTreeMap::<&str, BTreeSet<u32>>::new();
    for (kernel, on_archs) in onsets.iter().filter(|(kernel, _)| kernel.counts_live_values) {
        for values in on_archs.values().filter_map(|onset| onset.onset_live_values) {
            by_motif.entry(&kernel.computation).or_default().insert(values);
        }
    }
    let range = |(motif, values)| format!("{} for {}", range_in_words(values), markdown_text(motif));
    let ranges = Vec::from_iter(by_motif.into_iter().map(range));
    (!ranges.is_empty())
        .then(|| format!("In live values a thread, the first size that spills is {}.", list(&ranges)))
}

/// `None` if nothing was compared.
fn spreads_in_words(what_differs: &str, spreads: &[Spread]) -> Option<String> {
    let gaps = || spreads.iter().filter_map(|spread| Some((spread.gap?, spread)));
    let narrow = gaps().filter(|(gap, _)| gap.is_narrow()).count();
    let wide = Vec::from_iter(gaps().filter(|(gap, _)| gap.is_wide()));
    let mut words = format!(
        "Across {what_differs}, onsets agree within {} in {narrow} of {}, and differ by more in {}.",
        percent(FEW),
        count(spreads.len(), "comparison"),
        wide.len(),
    );
    let undecided = spreads.len() - narrow - wide.len();
    if undecided > 0 {
        words += &format!(" In {undecided}, the brackets are too wide to tell.");
    }
    if let Some((gap, Spread { place, unit, .. })) = wide.iter().max_by_key(|(gap, _)| gap.least) {
        words += &format!(" The widest gap is in {place}: {} {unit}.", gap.in_words());
    }
    (!spreads.is_empty()).then_some(words)
}

fn slower_at_once(onsets: &Onsets) -> Option<String> {
    let timed =
        Vec::from_iter(onsets.values().flat_map(BTreeMap::values).filter(|onset| onset.timed_past_onset));
    let at_once = timed.iter().filter(|onset| onset.first_slower == onset.onset).count();
    (!timed.is_empty()).then(|| {
        format!(
            "The first size that spills is already {} slower in {at_once} of {} timed series.",
            percent(SUFFERS - 1.0),
            timed.len()
        )
    })
}
