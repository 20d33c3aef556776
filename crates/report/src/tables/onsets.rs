//! The table of onsets: a line for each series.

use crate::named_run::NamedRun;
use crate::names::{frontend_rank, in_numeric_order, label, variant};
use tilespill_core::{Table, text::or_dash};
use tilespill_store::Row;
use tilespill_store::onset::{self, Onset, State};

pub const FILE_STEM: &str = "onsets";
/// What marks each onset of a run that may lack rows.
pub const INCOMPLETE: &str = "incomplete run";

const HEADER: [&str; 9] = [
    "motif",
    "arch",
    "front end",
    "variant",
    "last clean",
    "onset",
    "in live values",
    "note",
    "first slower",
];

/// The onsets of the series that have anything to say: those of which some size was built, or failed.
pub fn of_attempted_series(rows: &[Row]) -> Vec<Onset> {
    let mut onsets = Vec::new();
    for (series, rows) in onset::by_series(rows) {
        if rows.iter().any(|row| row.is_ok() || row.status.is_failure()) {
            onsets.push(Onset::of(series, &rows));
        }
    }
    onsets
}

pub fn bracket_in_sizes(onset: &Onset) -> String {
    bracket(onset.state, onset.last_clean, onset.onset)
}

pub fn bracket_in_live_values(onset: &Onset) -> String {
    bracket(onset.state, onset.last_clean_live_values, onset.onset_live_values)
}

/// Between the last clean value and the first that spills, or a dash if the series has no such values.
fn bracket(state: State, clean: Option<u32>, spilling: Option<u32>) -> String {
    match (state, clean, spilling) {
        // A larger size may have more threads too, and so no more values in each.
        (State::Found, Some(clean), Some(spilling)) if clean < spilling => format!("({clean}, {spilling}]"),
        (State::None, Some(clean), _) => format!("> {clean}"),
        (State::BelowRange, _, Some(spilling)) => format!("≤ {spilling}"),
        (State::Unknown, ..) => "unknown".into(),
        _ => "-".into(),
    }
}

/// `value` is the first slower size, in some unit.
pub fn first_slower(onset: &Onset, value: Option<u32>) -> String {
    if onset.timed_past_onset && onset.first_slower.is_none() { "none".into() } else { or_dash(value) }
}

pub fn table(runs: &[NamedRun<'_>]) -> Table {
    let mut all = Vec::new();
    for named in runs {
        for onset in of_attempted_series(&named.run.rows) {
            all.push((onset, named));
        }
    }
    all.sort_by_cached_key(|(Onset { series, .. }, _)| {
        (
            series.motif.clone(),
            series.arch,
            frontend_rank(&series.frontend),
            in_numeric_order(&variant(series)),
        )
    });

    let mut table = Table::new(HEADER);
    for (onset, named) in all {
        table.add([
            onset.series.motif.clone(),
            onset.series.arch.to_string(),
            onset.series.frontend.clone(),
            label(&[&variant(&onset.series), &named.name]),
            or_dash(onset.last_clean),
            or_dash(onset.onset),
            bracket_in_live_values(&onset),
            note(&onset, named),
            first_slower(&onset, onset.first_slower),
        ]);
    }
    table
}

fn note(onset: &Onset, named: &NamedRun<'_>) -> String {
    let is_incomplete = named.why_incomplete.is_some();
    let mut remarks = Vec::new();
    if is_incomplete {
        remarks.push(INCOMPLETE);
    }
    match onset.state {
        State::Unknown => remarks.extend(onset.why_unknown.as_deref()),
        // The sizes that spill may be just the ones that are missing.
        State::None if is_incomplete => remarks.push("the sizes that it holds are clean"),
        State::None => remarks.push("no size spills"),
        State::BelowRange if onset.monotonic && !onset.local_array => remarks.push("the least size spills"),
        State::BelowRange | State::Found => {}
    }
    if onset.local_array {
        remarks.push("an array lives in local memory inside a loop");
    }
    if !onset.monotonic {
        remarks.push("not monotonic: a larger size is clean");
    }
    remarks.join("; ")
}
