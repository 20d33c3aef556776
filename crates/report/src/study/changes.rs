//! The changes whose effects the study reports, each as the pairs of rows that make it.

use crate::findings::pairs::{self, RowPair};
use tilespill_core::Assembler;
use tilespill_motifs::Axis;
use tilespill_motifs::params::{self as axis, Domain, Value};
use tilespill_store::{Point, Row, Run};

/// The axes that change how a kernel is built, and not what it computes.
const KNOBS: [Axis; 6] = [
    axis::MAX_REGS,
    axis::MIN_BLOCKS,
    axis::OCCUPANCY_HINT,
    axis::SMEM_SPILLING,
    axis::NUM_CTAS,
    axis::ACCESS,
];

fn every_row(_: &Row) -> bool {
    true
}

pub fn to_an_occupancy_hint<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    from_unset(runs, axis::OCCUPANCY_HINT)
}

pub fn to_a_register_cap<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    from_unset(runs, axis::MAX_REGS)
}

fn from_unset<'a>(runs: &[&'a Run], axis: Axis) -> Vec<RowPair<'a>> {
    let values = values_of(axis);
    let is_unset = |row: &Row| row.point.params.get(axis).is_none();
    pairs::find(runs, is_unset, |row| pairs::to_values(row, axis, values.clone()))
}

/// From the four warps that Triton and Tile IR have unasked, or for a user's kernel from any number.
pub fn to_more_warps<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    let applies = |row: &Row| {
        let params = &row.point.params;
        let has_default_warps = warps_of(row) == 4 && params.get(axis::NUM_WORKER_WARPS).is_none();
        has_default_warps || row.point.is_users_code()
    };
    pairs::find(runs, applies, |row| {
        let more = [2, 4, 8, 16, 32].into_iter().filter(|&warps| warps > warps_of(row));
        let mut points = pairs::to_numbers(row, axis::NUM_WARPS, more.clone());
        points.extend(pairs::to_numbers(row, axis::NUM_WORKER_WARPS, more));
        points
    })
}

fn warps_of(row: &Row) -> u32 {
    let params = &row.point.params;
    params.get(axis::NUM_WARPS).or(params.get(axis::NUM_WORKER_WARPS)).unwrap_or(4)
}

pub fn to_descriptors<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    pairs::find(runs, every_row, |row| {
        pairs::to_values(row, axis::ACCESS, [Value::Word("descriptor".into())])
    })
}

pub fn to_a_cluster<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    pairs::find(runs, every_row, |row| pairs::to_numbers(row, axis::NUM_CTAS, [2]))
}

pub fn switching_on<'a>(runs: &[&'a Run], flag: Axis) -> Vec<RowPair<'a>> {
    pairs::find(runs, every_row, |row| pairs::switched_on(row, flag))
}

pub fn to_the_pinned_ptxas<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    let is_through_another = |row: &Row| matches!(row.point.assembler, Assembler::Ptxas(Some(_)));
    pairs::find(runs, is_through_another, |row| vec![row.point.through(Assembler::Ptxas(None))])
}

/// From the ptxas of the driver's own release, with the same flags.
pub fn to_the_jit<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    let mut pairs = pairs::find(runs, every_row, |row| vec![row.point.through(Assembler::Jit)]);
    pairs.retain(|RowPair { before, after }| {
        let is_one_release = release(before).is_some() && release(before) == release(after);
        is_one_release && flags_that_shape(before).eq(flags_that_shape(after))
    });
    pairs
}

fn flags_that_shape(row: &Row) -> impl Iterator<Item = &String> {
    row.flags.iter().filter(|flag| *flag != "-lineinfo")
}

/// The 13.0 of 13.0.88.
fn release(row: &Row) -> Option<&str> {
    let (release, _patch) = row.assembler_version.as_ref()?.rsplit_once('.')?;
    Some(release)
}

/// From each timed row that spills, by any one knob, to a row that spills less.
pub fn to_fewer_spills<'a>(runs: &[&'a Run]) -> Vec<RowPair<'a>> {
    let applies = |row: &Row| row.timing.is_known() && row.figures.spills().is_true();
    let mut pairs = pairs::find(runs, applies, with_each_knob_turned);
    pairs.retain(RowPair::spills_fall);
    pairs
}

fn with_each_knob_turned(row: &Row) -> Vec<Point> {
    KNOBS.into_iter().flat_map(|knob| pairs::to_values(row, knob, values_of(knob))).collect()
}

/// Every value that an axis allows. It must be one with few.
fn values_of(axis: Axis) -> Vec<Value> {
    let mut values: Vec<Value> = match axis.domain {
        Domain::Number { least, most, .. } => {
            (least..=most).map(|number| Value::Number(number.into())).collect()
        }
        Domain::Flag { .. } => vec![Value::Flag(false), Value::Flag(true)],
        Domain::Words(words) => words.iter().map(|&word| Value::Word(word.into())).collect(),
    };
    values.push(Value::Unset);
    values.retain(|value| axis.allows(value));
    values
}
