//! One kernel in two front ends.

use super::effect::Effect;
use crate::motif::params::NUM_WARPS;
use crate::report::findings::pairs::{self, RowPair};
use crate::report::names::departures;
use crate::run::{Point, Row, Run};
use serde::Serialize;
use std::collections::HashMap;
use tilespill_ptx::Arch;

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

fn between<'a>(runs: &[&'a Run], from: &str, to: &str) -> Vec<RowPair<'a>> {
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

/// The effect of a change of front end, with the kinds of access kept apart.
#[derive(Serialize)]
pub struct ByAccess {
    pointers: Effect,
    descriptors: Effect,
    /// A user's kernel reaches memory as it was written to.
    own: Effect,
}

impl ByAccess {
    fn of(pairs: Vec<RowPair<'_>>) -> Self {
        let (own, of_motifs): (Vec<_>, Vec<_>) =
            pairs.into_iter().partition(|pair| pair.before.point.is_users_code());
        let (descriptors, pointers): (Vec<_>, Vec<_>) =
            of_motifs.into_iter().partition(|pair| pair.before.point.params.uses_descriptors());
        Self { pointers: Effect::of(&pointers), descriptors: Effect::of(&descriptors), own: Effect::of(&own) }
    }
}

#[derive(Serialize)]
pub struct BackEnds {
    /// From Triton's PTX to Tile IR, on the same TTIR.
    same_ttir: ByAccess,
    /// The pairs that are left out of that, since they are not seen to share their TTIR.
    other_ttir: usize,
    triton_to_cutile: ByAccess,
    lowering_to_cutile: ByAccess,
    /// From Triton's PTX to the Tile IR back end that NVIDIA wrote for Triton.
    nvidias_own: Effect,
}

impl BackEnds {
    pub fn of(runs: &[&Run]) -> Self {
        let lowered = between(runs, "triton", "ttir-tileir");
        let (same_ttir, other_ttir): (Vec<_>, Vec<_>) = lowered.into_iter().partition(shares_its_ttir);
        Self {
            same_ttir: ByAccess::of(same_ttir),
            other_ttir: other_ttir.len(),
            triton_to_cutile: ByAccess::of(between(runs, "triton", "tileir")),
            lowering_to_cutile: ByAccess::of(between(runs, "ttir-tileir", "tileir")),
            nvidias_own: Effect::of(&between(runs, "triton", "triton-tileir")),
        }
    }
}

fn shares_its_ttir(pair: &RowPair<'_>) -> bool {
    pair.before.ttir_hash.is_some() && pair.before.ttir_hash == pair.after.ttir_hash
}
