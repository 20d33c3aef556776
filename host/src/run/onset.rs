//! Where each series starts to spill.

use super::{Point, Row, Status};
use serde::Serialize;
use std::collections::BTreeMap;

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
}

/// The rows of each series, by size.
pub fn by_series<'a>(rows: impl IntoIterator<Item = &'a Row>) -> BTreeMap<Point, Vec<&'a Row>> {
    let mut series = BTreeMap::<Point, Vec<&Row>>::new();
    for row in rows {
        series.entry(row.point.series()).or_default().push(row);
    }
    series.values_mut().for_each(|rows| rows.sort_by_key(|row| row.size()));
    series
}

pub fn all(rows: &[Row]) -> Vec<Onset> {
    by_series(rows).into_iter().map(|(series, rows)| Onset::of(series, &rows)).collect()
}

impl Onset {
    /// `rows` are one series, by size.
    pub fn of(series: Point, rows: &[&Row]) -> Self {
        let known: Vec<_> = rows
            .iter()
            .filter(|row| row.is_ok())
            .filter_map(|row| Some((*row, row.figures.spills()?)))
            .collect();
        let first = known.iter().position(|(_, spills)| *spills);
        let (clean, rest) = known.split_at(first.unwrap_or(known.len()));
        let (last_clean, onset) = (clean.last().map(|(row, _)| *row), rest.first().map(|(row, _)| *row));
        // A size that failed, above the last clean one and below any that spills, might be the onset.
        let in_doubt = |row: &&Row| {
            !matches!(row.status, Status::Ok | Status::Unsupported)
                && last_clean.is_none_or(|clean| row.size() > clean.size())
                && onset.is_none_or(|onset| row.size() < onset.size())
        };
        let state = match (last_clean, onset) {
            _ if known.is_empty() || rows.iter().any(in_doubt) => State::Unknown,
            (Some(_), Some(_)) => State::Found,
            (None, _) => State::BelowRange,
            (_, None) => State::None,
        };
        let onset = onset.filter(|_| state != State::Unknown);
        Self {
            series,
            state,
            onset: onset.map(Row::size),
            last_clean: last_clean.map(Row::size),
            monotonic: rest.iter().all(|(_, spills)| *spills),
            onset_live_values: onset.and_then(|row| row.live_values),
            last_clean_live_values: last_clean.and_then(|row| row.live_values),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::Assembler;
    use crate::motif::params::Params;

    /// Sizes 1, 2, …: `.` is clean, `s` spills to shared memory alone, `x` failed, `-` cannot exist.
    fn onset(pattern: &str) -> (State, Option<u32>, Option<u32>, bool) {
        let (arch, assembler) = (tilespill_ptx::Arch::plain(90), Assembler::Jit);
        let series =
            Point { motif: "m".into(), frontend: "f".into(), arch, assembler, params: Params::default() };
        let rows: Vec<Row> = (1..)
            .zip(pattern.chars())
            .map(|(size, mark)| {
                let mut row = Row::new(series.at_size(size));
                row.status =
                    [Status::Mislabelled, Status::Unsupported, Status::Ok]["x-".find(mark).unwrap_or(2)];
                (row.figures.spill_store_bytes, row.figures.spill_load_bytes) = (Some(0), Some(0));
                row.figures.shared_spill_store_bytes = Some(u32::from(mark != '.'));
                row
            })
            .collect();
        let found = all(&rows).remove(0);
        (found.state, found.last_clean, found.onset, found.monotonic)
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
