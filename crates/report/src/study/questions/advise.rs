//! What `advise` said of the suite's spilling points, against the timer.

use crate::names::{label, variant};
use crate::study::evidence::Evidence;
use crate::study::records::{ADVICE, AdvisedPoint, TimedChange};
use crate::study::scores::{Gains, in_a_word, times};
use crate::study::section::{Appendix, StudySection};
use std::collections::BTreeSet;
use tilespill_core::{Assembler, Table, table::markdown_text, text::count};
use tilespill_ptx::Arch;
use tilespill_store::{Comparison, Point, Status};

const PAGE: &str = "advice.md";

/// `None` unless both builds gave right results and were timed in turn.
fn compare(change: &TimedChange) -> Option<Comparison> {
    let (before, after) = (change.before.timing.as_ref()?, change.after.timing.as_ref()?);
    let is_real = before.median().differs_from(after.median());
    (before.group == after.group)
        .then(|| Comparison { gain: before.median().value / after.median().value, is_real })
}

fn first_choice(point: &AdvisedPoint) -> Option<&TimedChange> {
    point.changes.first().filter(|first| first.recommended && !point.leave_it)
}

fn gains_of(points: &[&AdvisedPoint]) -> Gains {
    points.iter().filter_map(|point| first_choice(point)).map(compare).collect()
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let points = Vec::from_iter(&evidence.records.advised);
    if points.is_empty() {
        return None;
    }
    let (held_out, in_sample): (Vec<_>, Vec<_>) = points.iter().partition(|point| point.held_out);
    let gains = gains_of(&held_out);
    let [faster, _, slower] = gains.counts();
    let answer = format!(
        "Its first choice was timed on {}. It was faster on {faster} and slower on {slower}. The gains are {}, with a median of {}.",
        count(gains.timed.len(), "held-out point"),
        gains.range_in_words(),
        times(gains.median()),
    );

    let mut table = summary_table();
    for (kind, points) in [("in-sample", in_sample), ("held out", held_out)] {
        table.add(summary(kind, &points));
        add_by(&mut table, &points, |point| label(&[&format!("{kind}:"), &point.frontend]));
    }
    let mut section = StudySection::new("Does `advise` make kernels faster?", answer, table);
    section.notes.push(format!(
        "A first choice is the change that `advise` recommends from the cubin alone. Its rules were chosen on the timings of the \
         **in-sample** points, and of Liger-Kernel's norms and activations. The **held-out** points have other sizes, caps and hints, \
         but the same motifs. [Each point]({PAGE}) is on a page of its own."
    ));
    section.appendix = Some(Appendix { file_name: PAGE, markdown: page(&points) });
    Some(section)
}

fn summary_table() -> Table {
    Table::new(["points", "all", "told to leave it", "no first choice"].into_iter().chain(Gains::HEADER))
}

fn summary(name: &str, points: &[&AdvisedPoint]) -> Vec<String> {
    let left = points.iter().filter(|point| point.leave_it).count();
    let without_choice = points.iter().filter(|point| first_choice(point).is_none()).count() - left;
    let counts = [points.len(), left, without_choice].map(|count| count.to_string());
    [&[name.into()], &counts[..], &gains_of(points).cells()].concat()
}

/// A line for the points of each name.
fn add_by(table: &mut Table, points: &[&AdvisedPoint], name_of: impl Fn(&AdvisedPoint) -> String) {
    for name in BTreeSet::from_iter(points.iter().map(|point| name_of(point))) {
        table.add(summary(
            &name,
            &Vec::from_iter(points.iter().copied().filter(|point| name_of(point) == name)),
        ));
    }
}

fn page(points: &[&AdvisedPoint]) -> String {
    let timings = points.iter().flat_map(|point| &point.changes).flat_map(|change| &change.before.timing);
    let devices = BTreeSet::from_iter(timings.map(|timing| timing.device.as_str()));
    let mut by_motif = summary_table();
    add_by(&mut by_motif, points, |point| point.motif.clone());
    let offered = points.iter().filter(|point| !point.leave_it).filter_map(|point| point.changes.first());
    let [faster, same, slower] =
        Gains::from_iter(offered.filter(|change| !change.recommended).map(compare)).counts();

    let header =
        |change| Table::new(["front end", "point", "spill stores, bytes", change, "gain", "verdict"]);
    let (mut left, mut chosen) = (header("fastest change shown"), header("first choice"));
    let gain = |change: &&TimedChange| compare(change).map_or(0.0, |it| it.gain);
    for point in points {
        if point.leave_it {
            left.add(line(
                point,
                point.changes.iter().max_by(|one, other| gain(one).total_cmp(&gain(other))),
            ));
        } else if let Some(first) = first_choice(point) {
            chosen.add(line(point, Some(first)));
        }
    }
    format!(
        "# What `advise` said of each point\n\n\
         These are the points behind [the study's answer](README.md#does-advise-make-kernels-faster), from [their rows]({ADVICE}): {} \
         that spill on sm_90, on the {}. `advise` was given what a user of each front end has: PTX, an entry of Triton's cache, or \
         cuTile's bytecode. Its starting point had the very code of the point's own cubin in {} of them. Each build was checked against \
         the motif's formula, and then timed in turn with the original.\n\n{}\n\
         Where it only called changes worth timing, the first of them was faster on {faster} points, the same on {same} and slower on {slower}.\n\n\
         † below marks a change that the point's compiler has no setting for.\n\n\
         ## Where it said \"leave it\"\n\nEach of these was timed against every change that `advise` showed for it.\n\n{}\n\
         ## Its first choices\n\n{}",
        points.len(),
        markdown_text(&Vec::from_iter(devices).join(" and the ")),
        points.iter().filter(|point| point.reproduced).count(),
        by_motif.markdown(),
        left.markdown(),
        chosen.markdown(),
    )
}

fn line(advised: &AdvisedPoint, change: Option<&TimedChange>) -> Vec<String> {
    let AdvisedPoint { motif, frontend, params, .. } = advised;
    let point = Point {
        motif: motif.clone(),
        frontend: frontend.clone(),
        arch: Arch::plain(90),
        assembler: Assembler::Ptxas(None),
        params: params.clone(),
    };
    let name = label(&[
        motif,
        &params.size().to_string(),
        &variant(&point),
        if advised.held_out { "(held out)" } else { "" },
    ]);
    let outcome = change.map_or(["none helped", "-", "-"].map(String::from), |change| {
        let comparison = compare(change);
        let failure =
            [change.before.status, change.after.status].into_iter().find(|&status| status != Status::Ok);
        let untimed = failure.map_or("not timed".into(), |status| status.to_string());
        [
            label(&[&change.change.replace('`', ""), if change.can_be_written { "" } else { "†" }]),
            times(comparison.map(|it| it.gain)),
            comparison.map_or(untimed, |it| in_a_word(&it).into()),
        ]
    });
    [[frontend.clone(), name, advised.spill_store_bytes.to_string()], outcome].concat()
}
