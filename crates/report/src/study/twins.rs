//! One kernel in two front ends.

use crate::findings::pairs::{self, RowPair};
use crate::names::departures;
use std::collections::HashMap;
use tilespill_motifs::params::NUM_WARPS;
use tilespill_ptx::Arch;
use tilespill_store::{Point, Row, Run};

/// What twins share. The axes of two front ends differ, so only departures from the defaults count.
#[derive(PartialEq, Eq, Hash)]
struct Twin {
    motif: String,
    arch: Arch,
    size: u32,
    departures: String,
}

impl Twin {
    fn of(point: &Point) -> Self {
        Self {
            motif: point.motif.clone(),
            arch: point.arch,
            size: point.params.size(),
            departures: departures(point),
        }
    }

    /// Tile IR chooses its own warps, so one row of it is the twin of Triton's at any number.
    fn at_any_warps(point: &Point) -> Self {
        Self::of(&Point { params: point.params.clone().without(NUM_WARPS.name), ..point.clone() })
    }
}

pub fn between<'a>(runs: &[&'a Run], from: &str, to: &str) -> Vec<RowPair<'a>> {
    let mut twins = HashMap::<Twin, Vec<Point>>::new();
    for row in runs.iter().flat_map(|run| &run.rows).filter(|row| row.point.frontend == to) {
        twins.entry(Twin::of(&row.point)).or_default().push(row.point.clone());
    }
    let its_twins = |row: &Row| {
        let found = twins.get(&Twin::of(&row.point)).or_else(|| twins.get(&Twin::at_any_warps(&row.point)));
        found.cloned().unwrap_or_default()
    };
    pairs::find(runs, |row| row.point.frontend == from, its_twins)
}

/// A user's kernel reaches memory as it was written to.
pub fn access_of(pair: &RowPair<'_>) -> &'static str {
    let point = &pair.before.point;
    if point.is_users_code() {
        "as written"
    } else if point.params.uses_descriptors() {
        "descriptors"
    } else {
        "pointers"
    }
}

pub fn shares_its_ttir(pair: &RowPair<'_>) -> bool {
    pair.before.ttir_hash.is_some() && pair.before.ttir_hash == pair.after.ttir_hash
}

/// "2 / 5 of 7": how many spill on each side, among the distinct pairs of which that is known.
pub fn spilling_in_words<'a>(pairs: impl IntoIterator<Item = RowPair<'a>>) -> String {
    let spills = |row: &Row| row.figures.spills();
    let known = pairs::distinct(
        pairs.into_iter().filter(|pair| spills(pair.before).is_known() && spills(pair.after).is_known()),
    );
    let before = known.iter().filter(|pair| spills(pair.before).is_true()).count();
    let after = known.iter().filter(|pair| spills(pair.after).is_true()).count();
    if known.is_empty() { "-".into() } else { format!("{before} / {after} of {}", known.len()) }
}
