//! How far rewriting the PTX moves the motifs' onsets, and what it gains past them.

use crate::findings::tally::Tally;
use crate::names::frontend_rank;
use crate::quantities::range_of_gains;
use crate::study::{changes, evidence::Evidence, section::StudySection};
use crate::tables::onsets::bracket_in_sizes;
use std::collections::{BTreeMap, BTreeSet};
use tilespill_core::{Table, text::or_dash};
use tilespill_motifs::params::REWRITE;
use tilespill_ptx::Arch;
use tilespill_store::onset::{self, Onset};

/// By architecture: the onset as it is built, and rewritten.
type Onsets = BTreeMap<Arch, [Option<Onset>; 2]>;

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let runs = Vec::from_iter(evidence.sweeps.iter().copied().filter(|run| run.manifest.name == "rewrite"));
    let mut pairs = changes::switching_on(&runs, REWRITE);
    pairs.retain(|pair| pair.before.figures.spills().is_true());
    if pairs.is_empty() {
        return None;
    }
    let mut lines = BTreeMap::<(String, usize, String), Onsets>::new();
    for (series, rows) in onset::by_series(runs.iter().flat_map(|run| &run.rows)) {
        let line = (series.motif.clone(), frontend_rank(&series.frontend), series.frontend.clone());
        let both = lines.entry(line).or_default().entry(series.arch).or_default();
        both[usize::from(series.params.flag(REWRITE))] = Some(Onset::of(series.clone(), &rows));
    }

    let archs: BTreeSet<Arch> = lines.values().flat_map(|onsets| onsets.keys().copied()).collect();
    let onset_headings = archs.iter().map(|arch| format!("onset on {arch}"));
    let mut table = Table::new(
        ["motif", "front end"].map(String::from).into_iter().chain(onset_headings).chain(["gain".into()]),
    );
    for ((motif, _, frontend), onsets) in &lines {
        let mut own = pairs.clone();
        own.retain(|pair| (&pair.before.point.motif, &pair.before.point.frontend) == (motif, frontend));
        let cells = archs.iter().map(|arch| or_dash(onsets.get(arch).and_then(in_words)));
        table.add(
            [motif.clone(), frontend.clone()]
                .into_iter()
                .chain(cells)
                .chain([range_of_gains(Tally::of(&own).gains())]),
        );
    }

    let sizes =
        |both: &[Option<Onset>; 2]| both.each_ref().map(|onset| onset.as_ref().and_then(|it| it.onset));
    let spilling =
        Vec::from_iter(lines.values().flat_map(Onsets::values).map(sizes).filter(|it| it[0].is_some()));
    let later = spilling.iter().filter(|[before, after]| after.is_none() || after > before).count();
    let mut answer = format!("A rewrite puts off the onset in {later} of {} series.", spilling.len());
    let tally = Tally::of(&pairs);
    if tally.kernels() > 0 {
        let [faster, slower] = tally.faster_and_slower();
        answer += &format!(
            " Of {} timed kernels that spill, {faster} got faster and {slower} slower. The gains are {}, with a median of {}.",
            tally.kernels(),
            range_of_gains(tally.gains()),
            tally.gain_in_words()
        );
    }
    let mut section = StudySection::new("How far does rewriting the PTX move the onsets?", answer, table);
    section.notes.push(
        "Onsets are in each motif's own sizes, as built and then rewritten. A sweep takes the rewrite that spills least, with the \
         registers and the resident blocks that the kernel had. Unlike `tune`, it does not time its choice first."
            .into(),
    );
    Some(section)
}

fn in_words(both: &[Option<Onset>; 2]) -> Option<String> {
    let [before, after] = both.each_ref().map(|onset| onset.as_ref().map(bracket_in_sizes));
    let (before, after) = before.zip(after)?;
    Some(if before == after { before } else { format!("{before} → {after}") })
}
