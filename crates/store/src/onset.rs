//! Where each series starts to spill. An array in local memory inside a loop counts as spilling.

use crate::point::Point;
use crate::row::{Row, Status};
use serde::Serialize;
use std::collections::BTreeMap;

/// Time suffers once an operation takes this much longer than at the last clean size.
pub const SUFFERS: f64 = 1.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Found,
    /// No size spills.
    None,
    /// The least size already spills.
    BelowRange,
    Unknown,
}

/// One entry of `onsets.json`.
#[derive(Clone, Debug, Serialize)]
pub struct Onset {
    #[serde(flatten)]
    pub series: Point,
    pub state: State,
    /// The least size that was seen to spill, in the states `found` and `below_range`.
    pub onset: Option<u32>,
    pub last_clean: Option<u32>,
    /// False if some size above the onset is clean.
    pub monotonic: bool,
    pub onset_live_values: Option<u32>,
    pub last_clean_live_values: Option<u32>,
    /// At the onset nothing spills, and an array lives in local memory inside a loop.
    pub local_array: bool,
    /// The least size from the onset on whose time suffers. `None` also if that was not measured.
    pub first_slower: Option<u32>,
    pub first_slower_live_values: Option<u32>,
    /// Whether the sizes from the onset on were timed against the last clean one, as far as that one.
    pub timed_past_onset: bool,
    /// Why the state is `unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_unknown: Option<String>,
}

/// The rows of each series, by size.
pub fn by_series<'a>(rows: impl IntoIterator<Item = &'a Row>) -> BTreeMap<Point, Vec<&'a Row>> {
    let mut series = BTreeMap::<Point, Vec<&Row>>::new();
    for row in rows {
        series.entry(row.point.series()).or_default().push(row);
    }
    for rows in series.values_mut() {
        rows.sort_by_key(|row| row.size());
    }
    series
}

pub fn all(rows: &[Row]) -> Vec<Onset> {
    by_series(rows).into_iter().map(|(series, rows)| Onset::of(series, &rows)).collect()
}

/// Whether the row's values have left the registers, if it was built and shows that.
pub fn is_past_onset(row: &Row) -> Option<bool> {
    if row.is_ok() { row.figures.is_past_onset().value() } else { None }
}

/// Why a row that is neither clean nor spilling might be either. One that cannot exist is no such row.
fn doubt_about(row: &Row) -> Option<String> {
    match row.status {
        Status::Unsupported => None,
        Status::Ok => row.figures.is_past_onset().why().map(|why| format!("at size {}, {why}", row.size())),
        status => Some(format!("size {} is {status}", row.size())),
    }
}

/// `None` if a size before any slower one cannot be compared with `clean`, and `Some(None)` if none is slower.
fn first_slower<'a>(clean: &Row, from_onset: &[&'a Row]) -> Option<Option<&'a Row>> {
    // At two sizes the work differs, and only a count of operations says by how much.
    let timing_of = |row: &Row| row.timing.known().filter(|timing| timing.gflops.is_known()).cloned();
    let clean = timing_of(clean)?;
    for &row in from_onset.iter().filter(|row| row.is_ok()) {
        let comparison = timing_of(row)?.compared_with(&clean)?;
        if comparison.is_real && comparison.gain >= SUFFERS {
            return Some(Some(row));
        }
    }
    Some(None)
}

impl Onset {
    /// `rows` are one series, by size.
    pub fn of(series: Point, rows: &[&Row]) -> Self {
        let first_past = rows.iter().position(|row| is_past_onset(row) == Some(true));
        let (before, from_onset) = rows.split_at(first_past.unwrap_or(rows.len()));
        let last_clean_at = before.iter().rposition(|row| is_past_onset(row) == Some(false));
        let last_clean = last_clean_at.map(|at| before[at]);
        let first_past = from_onset.first().copied();

        // A size in doubt, above the last clean one and below any that spills, might be the onset.
        let between = &before[last_clean_at.map_or(0, |at| at + 1)..];
        let mut why_unknown = between.iter().find_map(|row| doubt_about(row));
        let state = match (last_clean, first_past) {
            _ if why_unknown.is_some() => State::Unknown,
            (Some(_), Some(_)) => State::Found,
            (None, Some(_)) => State::BelowRange,
            (Some(_), None) => State::None,
            (None, None) => {
                why_unknown = Some("no size is supported".into());
                State::Unknown
            }
        };
        let onset = first_past.filter(|_| state != State::Unknown);
        let slowness =
            last_clean.filter(|_| state == State::Found).and_then(|clean| first_slower(clean, from_onset));
        Self {
            first_slower: slowness.flatten().map(Row::size),
            first_slower_live_values: slowness.flatten().and_then(|row| row.live_values.value()),
            timed_past_onset: slowness.is_some(),
            series,
            state,
            onset: onset.map(Row::size),
            last_clean: last_clean.map(Row::size),
            monotonic: from_onset.iter().all(|row| is_past_onset(row) != Some(false)),
            onset_live_values: onset.and_then(|row| row.live_values.value()),
            last_clean_live_values: last_clean.and_then(|row| row.live_values.value()),
            local_array: onset.is_some_and(|row| !row.figures.spills().is_true()),
            why_unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tilespill_core::Assembler;
    use tilespill_core::Figure;
    use tilespill_motifs::Params;

    /// Sizes 1, 2, …: `.` is clean, `s` spills to shared memory alone, `a` has an array in a loop,
    /// `?` does not mark its spills, `x` failed, `-` cannot exist.
    fn onset(pattern: &str) -> (State, Option<u32>, Option<u32>, bool) {
        let arch = tilespill_ptx::Arch::plain(90);
        let series = Point {
            motif: "m".into(),
            frontend: "f".into(),
            arch,
            assembler: Assembler::Jit,
            params: Params::default(),
        };
        let mut rows = Vec::new();
        for (size, mark) in (1..).zip(pattern.chars()) {
            let mut row = Row::new(series.at_size(size));
            row.status = match mark {
                'x' => Status::Mislabelled,
                '-' => Status::Unsupported,
                _ => Status::Ok,
            };
            row.figures.spill_store_bytes = Figure::at_most(u32::from(mark == '?'), "unmarked");
            row.figures.spill_load_bytes = Figure::Known(0);
            row.figures.shared_spill_store_bytes = Figure::Known(u32::from(mark == 's'));
            row.figures.shared_spill_load_bytes = Figure::Known(0);
            row.figures.loop_array_bytes = Figure::Known(u32::from(mark == 'a'));
            rows.push(row);
        }
        let found = all(&rows).remove(0);
        (found.state, found.last_clean, found.onset, found.monotonic)
    }

    #[test]
    fn unknown_spills_are_not_clean_and_an_array_in_a_loop_is_not_either() {
        assert_eq!(onset("..??"), (State::Unknown, Some(2), None, true));
        assert_eq!(onset(".?s"), (State::Unknown, Some(1), None, true));
        assert_eq!(onset("..a"), (State::Found, Some(2), Some(3), true));
    }

    #[test]
    fn each_state() {
        assert_eq!(onset("..-ss"), (State::Found, Some(2), Some(4), true));
        assert_eq!(onset("x.s.s"), (State::Found, Some(2), Some(3), false));
        assert_eq!(onset("..."), (State::None, Some(3), None, true));
        assert_eq!(onset("-ss"), (State::BelowRange, None, Some(2), true));
        assert_eq!(onset(".xs"), (State::Unknown, Some(1), None, true));
        assert_eq!(onset("--"), (State::Unknown, None, None, true));
    }
}
