//! The rules that a report can bear out, each with the pairs of rows that test it.
//!
//! A row whose spills are not known is neither spilling nor clean, and so is in no pair.

use super::pairs::{self, RowPair};
use crate::quantities::problem_of;
use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use tilespill_core::Assembler;
use tilespill_motifs::{params as axis, problem::Trips};
use tilespill_store::{Point, Row, Run, onset};

/// What the rows must show before a rule's advice is given.
#[derive(Clone, Copy)]
pub enum Claim {
    Gain,
    LittleGain,
}

pub struct Rule {
    /// What its pairs change, in words that promise nothing.
    pub change: &'static str,
    pub claim: Claim,
    pub see: &'static str,
    pub advice: &'static str,
    /// Each goes from a row that shows the symptom to one that follows the advice.
    pub pairs: for<'a> fn(&[&'a Run]) -> Vec<RowPair<'a>>,
}

pub const ALL: &[Rule] = &[
    Rule {
        see: "few registers and heavy spills under launch bounds with no minimum of blocks",
        advice: "add .minnctapersm 1, which is the 1 in CUDA's launch bounds (threads, 1)",
        change: "a minimum of one block, after a collapse",
        claim: Claim::Gain,
        pairs: out_of_a_collapse,
    },
    Rule {
        see: "spills in a kernel whose values live across its hot loop",
        advice: "give each thread fewer values, down to the last size that is clean",
        change: "fewer values across a loop",
        claim: Claim::Gain,
        pairs: fewer_values_in_a_loop,
    },
    Rule {
        see: "spills to local memory under launch bounds",
        advice: "add .pragma \"enable_smem_spilling\"",
        change: "spilling to shared memory",
        claim: Claim::Gain,
        pairs: spilling_to_shared_memory,
    },
    Rule {
        see: "a long row that spills, in a block of under 256 threads",
        advice: "double the warps that share the row",
        change: "twice the warps on a row",
        claim: Claim::Gain,
        pairs: twice_the_warps_of_a_small_block,
    },
    Rule {
        see: "a long row that spills, in a block of 256 threads or more",
        advice: "double its warps all the same",
        change: "twice the warps of a block that has all of an SM's registers",
        claim: Claim::Gain,
        pairs: twice_the_warps_of_a_large_block,
    },
    Rule {
        see: "spills outside any loop, with at most 5% more values than fit",
        advice: "look elsewhere first: removing them is worth little",
        change: "removing a few spills outside loops",
        claim: Claim::LittleGain,
        pairs: slightly_fewer_values_with_no_loop,
    },
    Rule {
        see: "spills that a register cap or a minimum of blocks causes, for the sake of occupancy",
        advice: "lift the limit, and time both",
        change: "lifting a limit that causes spills",
        claim: Claim::Gain,
        pairs: lifting_a_limit,
    },
    Rule {
        see: "a tile that spills in Triton or Tile IR",
        advice: "split it over a cluster with num_ctas=2",
        change: "a cluster of two, on a tile that spills",
        claim: Claim::Gain,
        pairs: splitting_over_a_cluster,
    },
    Rule {
        see: "spills that another ptxas release makes fewer of",
        advice: "do not switch for that alone: it is worth little",
        change: "a ptxas release that spills less",
        claim: Claim::LittleGain,
        pairs: another_release,
    },
];

fn spills(row: &Row) -> bool {
    row.figures.spills().is_true()
}

/// Only a motif says whether it has a main loop. Of a user's kernel, neither this nor the next holds.
fn has_a_loop(row: &Row) -> bool {
    problem_of(row).is_some_and(|problem| problem.trips != Trips::NoLoop)
}

fn has_no_loop(row: &Row) -> bool {
    problem_of(row).is_some_and(|problem| problem.trips == Trips::NoLoop)
}

fn out_of_a_collapse<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    let applies = |row: &Row| row.has_collapsed() && row.point.params.get(axis::MIN_BLOCKS).is_none();
    pairs::find(runs, applies, |row| pairs::to_numbers(row, axis::MIN_BLOCKS, [1]))
}

fn fewer_values_in_a_loop<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    back_below_the_onset(runs, |pair| has_a_loop(pair.before))
}

fn slightly_fewer_values_with_no_loop<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    back_below_the_onset(runs, |pair| {
        let is_within_5_percent = 100 * u64::from(pair.before.size()) <= 105 * u64::from(pair.after.size());
        is_within_5_percent && has_no_loop(pair.before)
    })
}

/// Each spilling row with the last clean one below the onset of its series, where that pair is `wanted`.
fn back_below_the_onset<'a>(runs: &[&'a Run], wanted: fn(RowPair<'_>) -> bool) -> Vec<RowPair<'a>> {
    let mut clean_point_for = HashMap::<&str, &Point>::new();
    for run in runs {
        for rows in onset::by_series(&run.rows).into_values() {
            let Some(clean) = last_clean(&rows) else { continue };
            for row in rows {
                if row.is_ok() && spills(row) && wanted(RowPair { before: row, after: clean }) {
                    clean_point_for.entry(&row.id).or_insert(&clean.point);
                }
            }
        }
    }
    let applies = |row: &Row| spills(row) && clean_point_for.contains_key(row.id.as_str());
    let mut pairs = pairs::find(runs, applies, |row| vec![clean_point_for[row.id.as_str()].clone()]);
    // The same point may be clean in one run and not in another, which had other compilers.
    pairs.retain(|pair| onset::is_past_onset(pair.after) == Some(false));
    pairs
}

/// `rows` are one series, by size.
fn last_clean<'a>(rows: &[&'a Row]) -> Option<&'a Row> {
    let below_the_onset = rows.iter().copied().take_while(|row| onset::is_past_onset(row) != Some(true));
    below_the_onset.filter(|row| onset::is_past_onset(row) == Some(false)).last()
}

fn spilling_to_shared_memory<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    pairs::find(runs, spills, |row| pairs::switched_on(row, axis::SMEM_SPILLING))
}

/// From 256 threads on, a block can have all of an SM's registers, so more threads bring no more of them.
fn is_a_small_block(row: &Row) -> bool {
    row.point.params.nominal_threads() < 256
}

fn twice_the_warps_of_a_small_block<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    pairs::find(runs, |row| spills(row) && has_no_loop(row) && is_a_small_block(row), with_twice_the_warps)
}

fn twice_the_warps_of_a_large_block<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    pairs::find(runs, |row| spills(row) && has_no_loop(row) && !is_a_small_block(row), with_twice_the_warps)
}

/// Each front end has an axis of its own for the size of a block.
fn with_twice_the_warps(row: &Row) -> Vec<Point> {
    let mut points = Vec::new();
    for axis in [axis::THREADS, axis::NUM_WARPS, axis::NUM_WORKER_WARPS] {
        if let Some(count) = row.point.params.get(axis) {
            points.extend(pairs::to_numbers(row, axis, [2 * count]));
        }
    }
    points
}

/// Found the other way round: from a clean row with no limit, to each limit that buys occupancy with spills.
fn lifting_a_limit<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    let applies = |row: &Row| row.figures.spills().is_false() && has_no_limit(row);
    let mut tightened = pairs::find(runs, applies, with_each_limit);
    tightened.retain(|pair| spills(pair.after) && pair.occupancy_moves() == Some(Ordering::Greater));
    tightened.into_iter().map(RowPair::reversed).collect()
}

fn has_no_limit(row: &Row) -> bool {
    let params = &row.point.params;
    params.get(axis::MAX_REGS).is_none() && params.get(axis::MIN_BLOCKS).is_none_or(|blocks| blocks == 1)
}

fn with_each_limit(row: &Row) -> Vec<Point> {
    // Registers are given out in eights, so only those caps change the occupancy.
    let mut points = pairs::to_numbers(row, axis::MAX_REGS, (16..=248).step_by(8));
    points.extend(pairs::to_numbers(row, axis::MIN_BLOCKS, 2..=8));
    points
}

fn splitting_over_a_cluster<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    pairs::find(runs, spills, |row| pairs::to_numbers(row, axis::NUM_CTAS, [2]))
}

fn another_release<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    let is_through_ptxas = |row: &Row| matches!(row.point.assembler, Assembler::Ptxas(_));
    let rows = runs.iter().flat_map(|run| &run.rows).filter(|row| is_through_ptxas(row));
    let releases: BTreeSet<&Assembler> = rows.map(|row| &row.point.assembler).collect();
    let through_each =
        |row: &Row| releases.iter().map(|&release| row.point.through(release.clone())).collect();

    let mut pairs = pairs::find(runs, |row| spills(row) && is_through_ptxas(row), through_each);
    pairs.retain(RowPair::spills_fall);
    pairs
}
