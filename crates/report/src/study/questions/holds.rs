//! Where each kind of value that `unroll` can hold runs out, and what a step on one costs before and after.

use crate::study::bracket::{Bracket, range_in_words};
use crate::study::drawing::{BracketLine, brackets};
use crate::study::{evidence::Evidence, section::StudySection};
use crate::tables::onsets::bracket_in_sizes;
use crate::{limits::untimed_archs, names::frontend_rank};
use std::collections::{BTreeMap, BTreeSet};
use tilespill_core::{Table, text::list, text::or_dash};
use tilespill_motifs::unroll::{ELEMENTS, HOLDS, TRIPS};
use tilespill_ptx::Arch;
use tilespill_store::onset::{self, Onset};
use tilespill_store::{Point, Row};

/// One kind of value in one front end.
#[derive(Default)]
struct Line {
    onsets: BTreeMap<Arch, Onset>,
    /// At the smallest size, the last clean one and the largest, on the card that timed it.
    costs: [Option<String>; 3],
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    // The series lacks its architecture, so that those of all architectures share a line.
    let mut lines = BTreeMap::<(String, usize, Point), Line>::new();
    let runs = evidence.bearing_on(&["holds"]);
    for run in &runs {
        let sms = run.manifest.gpu().map(|gpu| gpu.sms);
        for (series, rows) in onset::by_series(run.rows.iter().filter(|row| !row.point.is_users_code())) {
            let Some(kind) = series.params.word(HOLDS) else { continue };
            let key = Point { arch: Arch::plain(0), ..series.clone() };
            let line = lines.entry((kind.into(), frontend_rank(&series.frontend), key)).or_default();
            let onset = Onset::of(series.clone(), &rows);
            if rows.iter().any(|row| row.timing.is_known()) {
                let last_clean = rows.iter().find(|row| Some(row.size()) == onset.last_clean);
                line.costs = [rows.first(), last_clean, rows.last()].map(|row| cost(row?, sms?));
            }
            line.onsets.insert(series.arch, onset);
        }
    }
    if lines.is_empty() {
        return None;
    }

    let archs: BTreeSet<Arch> = lines.values().flat_map(|line| line.onsets.keys().copied()).collect();
    let mut headings = vec!["holds".to_owned(), "front end".into()];
    headings.extend(archs.iter().map(|arch| format!("onset on {arch}")));
    headings.extend(
        ["cycles at the smallest size", "at the last clean size", "at the largest"].map(String::from),
    );
    let mut table = Table::new(headings);
    let mut onsets = BTreeMap::<&str, BTreeSet<u32>>::new();
    for ((kind, _, series), line) in &lines {
        let mut cells = vec![kind.clone(), series.frontend.clone()];
        cells.extend(archs.iter().map(|arch| or_dash(line.onsets.get(arch).map(bracket_in_sizes))));
        cells.extend(line.costs.iter().map(|cost| or_dash(cost.as_ref())));
        table.add(cells);
        for size in line.onsets.values().filter_map(|onset| onset.onset) {
            onsets.entry(kind).or_default().insert(size);
        }
    }
    let mut section = StudySection::new("Where do other kinds of value run out?", answer(&onsets), table);
    let drawn = lines.iter().map(|((kind, _, series), line)| BracketLine {
        group: kind.clone(),
        name: series.frontend.clone(),
        brackets: line.onsets.iter().map(|(&arch, onset)| (arch, Bracket::in_sizes(onset))).collect(),
    });
    section.figure = brackets(
        "holds",
        "Where spills start, by kind of value, front end and architecture",
        "values a thread",
        &Vec::from_iter(drawn),
        &untimed_archs(runs.iter().flat_map(|run| &run.rows)),
    );
    section.notes.push(
        "Sizes count the values in a thread of `unroll`. \"0.50 at 64\" means that, with 64 values, one warp's step on one value takes \
         0.50 cycles of an SM."
            .into(),
    );
    Some(section)
}

fn cost(row: &Row, sms: u32) -> Option<String> {
    let (timing, params) = (row.timing.known()?, &row.point.params);
    let warps = params.number(ELEMENTS) / 32;
    let steps: f64 = [warps, params.size(), params.number(TRIPS)].map(f64::from).iter().product();
    Some(format!("{:.2} at {}", timing.median_us * timing.clock_mhz? * f64::from(sms) / steps, params.size()))
}

fn answer(onsets: &BTreeMap<&str, BTreeSet<u32>>) -> String {
    let range = |(kind, sizes): (&&str, &BTreeSet<u32>)| {
        format!("{} for `{kind}`", range_in_words(sizes.iter().copied()))
    };
    match Vec::from_iter(onsets.iter().map(range)) {
        ranges if ranges.is_empty() => "None of these sizes spills to memory.".into(),
        ranges => format!("In values a thread, the first size that spills to memory is {}.", list(&ranges)),
    }
}
