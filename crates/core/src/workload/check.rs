//! Compares what a kernel left in a buffer with what it should have. Each gives the largest error, or the
//! first element that is out of tolerance.

use super::buffer::{self, Buffer, BufferPart, POISON, Role};
use super::{element::Element, formula::Formula};
use std::borrow::Cow;
use std::cell::LazyCell;

const SAMPLED_ROWS: usize = 12;
const SAMPLED_ELEMENTS: usize = 768;
/// A median is taken from about this many elements at most.
const MOST_FOR_A_MEDIAN: usize = 1 << 18;
/// Most of two outputs is alike, and is passed over in runs of so many bytes. Every element's size divides it.
const RUN_BYTES: usize = 64;

/// The seeded sample of an output that is held against a formula.
pub struct Spots {
    /// Each row with its columns.
    pub rows: Vec<(u32, Vec<u32>)>,
}

impl Spots {
    pub fn choose(output: &Buffer, formula: &Formula, seed: u32) -> Self {
        let columns = output.columns() as u32;
        let all_rows = (output.elements() / output.columns()) as u32;
        let [tile_rows, tile_columns] = formula.tile(columns);
        let mut random = fastrand::Rng::with_seed(seed.into());
        let chosen = indices(all_rows, tile_rows, SAMPLED_ROWS, &mut random);
        let per_row = SAMPLED_ELEMENTS / chosen.len();
        let mut rows = Vec::new();
        for row in chosen {
            rows.push((row, indices(columns, tile_columns, per_row, &mut random)));
        }
        Self { rows }
    }

    /// `got` holds the bytes of each of the chosen rows. `buffers` are all those of the workload.
    pub fn compare(
        &self,
        got: &[Vec<u8>],
        output: &Buffer,
        formula: &Formula,
        tolerance: f64,
        buffers: &[Buffer],
        seed: u32,
    ) -> Result<f64, String> {
        let mut operands = Vec::new();
        for name in formula.operands() {
            operands.push(buffer::operand(buffers, name)?);
        }
        let size = output.element.bytes();
        let mut max_error = 0.0_f64;
        for ((row, columns), bytes) in self.rows.iter().zip(got) {
            for (&column, expected) in columns.iter().zip(formula.expected(&operands, seed, *row, columns)) {
                let value = output.element.decode(&bytes[size * column as usize..][..size]);
                let error = (value - expected.value).abs() / expected.scale;
                if error.is_nan() || error > tolerance {
                    let place = format!("{} [{row}, {column}]", output.name);
                    return Err(mismatch(&place, value, expected.value, error, tolerance));
                }
                max_error = max_error.max(error);
            }
        }
        Ok(max_error)
    }
}

/// The first and last index, both sides of the first tile boundary, and random ones up to `count`.
fn indices(length: u32, tile: u32, count: usize, random: &mut fastrand::Rng) -> Vec<u32> {
    let last = length - 1;
    let mut indices =
        [0, tile - 1, tile, length.saturating_sub(tile), last].map(|edge| edge.min(last)).to_vec();
    indices.resize_with(count, || random.u32(..length));
    indices.sort_unstable();
    indices.dedup();
    indices
}

/// Compares every element with recorded bytes, or with another kernel's.
pub fn compare_whole(got: &[u8], wanted: &[u8], output: &Buffer, tolerance: f64) -> Result<f64, String> {
    // Two kernels that both write nothing would agree.
    let starts_poisoned = output.role == Role::Write && output.fill.is_none();
    if starts_poisoned && wanted.iter().all(|&byte| byte == POISON) {
        return Err(format!("the reference leaves all of `{}` unwritten, so it proves nothing", output.name));
    }
    compare_elements(got, wanted, output, tolerance)
}

/// Whether these bytes would pass, whatever that proves.
pub fn is_met(got: &[u8], wanted: &[u8], output: &Buffer, tolerance: f64) -> bool {
    compare_elements(got, wanted, output, tolerance).is_ok()
}

/// Each of the output's parts as what it is, and all between them as the output is.
fn compare_elements(got: &[u8], wanted: &[u8], output: &Buffer, tolerance: f64) -> Result<f64, String> {
    let mut got = Cow::from(got);
    if let Some(scratch) = output.expect.as_ref().and_then(|expect| expect.scratch.clone()) {
        got.to_mut()[scratch.clone()].copy_from_slice(&wanted[scratch]);
    }
    let between = |start, end| BufferPart { start, end, element: output.element, tolerance };
    let mut parts = Vec::new();
    let mut done = 0;
    for part in output.expect.iter().flat_map(|expect| &expect.parts) {
        parts.extend([between(done, part.start), *part]);
        done = part.end;
    }
    parts.push(between(done, wanted.len() as u64));
    let mut max_error = 0.0_f64;
    for part in parts {
        max_error = max_error.max(compare_part(&got, wanted, part, &output.name)?);
    }
    Ok(max_error)
}

/// `got` and `wanted` are the whole buffer, which has this name.
pub fn compare_part(got: &[u8], wanted: &[u8], part: BufferPart, name: &str) -> Result<f64, String> {
    let BufferPart { element, tolerance, .. } = part;
    let (got, wanted) = (&got[part.range()], &wanted[part.range()]);
    if got == wanted {
        return Ok(0.0);
    }
    let typical = LazyCell::new(|| median_magnitude(wanted, element));
    let mut max_error = 0.0_f64;
    for (offset, got, wanted) in differences(got, wanted, element.bytes()) {
        let place = || format!("{name} [{}]", (part.start as usize + offset) / element.bytes());
        let value = element.decode(got);
        let right = element.decode(wanted);
        if tolerance == 0.0 {
            return Err(format!(
                "output {} is {value:?} ({}), not {right:?} ({}): the same bits are expected",
                place(),
                bits(got),
                bits(wanted)
            ));
        }
        // A value near zero is judged against the typical one.
        let error = if value == right { 0.0 } else { (value - right).abs() / right.abs().max(*typical) };
        if error.is_nan() || error > tolerance {
            return Err(mismatch(&place(), value, right, error, tolerance));
        }
        max_error = max_error.max(error);
    }
    Ok(max_error)
}

/// The elements that are not the same, each after its offset in bytes.
fn differences<'a>(
    got: &'a [u8],
    wanted: &'a [u8],
    element_bytes: usize,
) -> impl Iterator<Item = (usize, &'a [u8], &'a [u8])> {
    unequal_chunks(0, got, wanted, RUN_BYTES)
        .flat_map(move |(start, got, wanted)| unequal_chunks(start, got, wanted, element_bytes))
}

fn unequal_chunks<'a>(
    start: usize,
    got: &'a [u8],
    wanted: &'a [u8],
    bytes: usize,
) -> impl Iterator<Item = (usize, &'a [u8], &'a [u8])> {
    let pairs = (start..).step_by(bytes).zip(got.chunks(bytes).zip(wanted.chunks(bytes)));
    pairs.filter_map(|(offset, (got, wanted))| (got != wanted).then_some((offset, got, wanted)))
}

/// Of the finite elements. Unlike a mean, it is not raised by a few huge ones, such as masked scores.
fn median_magnitude(bytes: &[u8], element: Element) -> f64 {
    // An odd step meets every column of a matrix whose rows are a power of two long.
    let step = (bytes.len() / element.bytes() / MOST_FOR_A_MEDIAN) | 1;
    let magnitudes = bytes.chunks(element.bytes()).step_by(step).map(|bytes| element.decode(bytes).abs());
    let mut finite: Vec<f64> = magnitudes.filter(|magnitude| magnitude.is_finite()).collect();
    if finite.is_empty() {
        return 0.0;
    }
    let middle = (finite.len() - 1) / 2;
    *finite.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// As one hexadecimal number. Two NaNs, or two large integers, may differ in nothing else that is printed.
fn bits(element: &[u8]) -> String {
    let highest_first: Vec<u8> = element.iter().rev().copied().collect();
    format!("0x{}", hex::encode(highest_first))
}

fn mismatch(place: &str, value: f64, right: f64, error: f64, tolerance: f64) -> String {
    format!("output {place} is {value:.7e}, not {right:.7e}: an error of {error:.1e}, above {tolerance:.1e}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::buffer::{Expectation, Reference};

    fn compare(got: &[f32], wanted: &[f32], tolerance: f64) -> Result<f64, String> {
        let shape = vec![wanted.len() as u64];
        let output = Buffer {
            name: "y".into(),
            element: Element::F32,
            shape,
            role: Role::Write,
            fill: None,
            expect: None,
        };
        let bytes = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
        compare_whole(&bytes(got), &bytes(wanted), &output, tolerance)
    }

    #[test]
    fn no_tolerance_means_the_same_bits() {
        assert_eq!(compare(&[1.0, f32::NAN], &[1.0, f32::NAN], 0.0), Ok(0.0));
        assert!(
            compare(&[1.0, -0.0], &[1.0, 0.0], 0.0)
                .unwrap_err()
                .contains("y [1] is -0.0 (0x80000000), not 0.0 (0x00000000)")
        );
    }

    #[test]
    fn errors_are_relative_to_the_value_or_the_typical_one() {
        assert!(compare(&[1.0, 1e-5, 1000.1], &[1.0, 0.0, 1000.0], 1e-3).unwrap() < 1.1e-4);
        assert!(compare(&[1.1, 1.0, -1e30], &[1.0, 1.0, -1e30], 1e-3).is_err());
        assert!(compare(&[1.0, f32::NAN], &[1.0, 1.0], 0.5).is_err());
        assert!(compare(&[1.0, 1.0], &[1.0, f32::INFINITY], 0.5).is_err());
    }

    #[test]
    fn only_a_part_has_its_tolerance_and_only_scratch_is_free() {
        let expect = Some(Expectation {
            parts: vec![BufferPart { start: 4, end: 8, element: Element::F32, tolerance: 1e-3 }],
            scratch: Some(12..16),
            ..Expectation::exactly(Reference::Recorded(String::new()))
        });
        let output = Buffer {
            name: "y".into(),
            element: Element::U8,
            shape: vec![16],
            role: Role::ReadWrite,
            fill: None,
            expect,
        };
        let bytes = |values: [f32; 4]| values.map(f32::to_le_bytes).concat();
        let passes = |got| is_met(&bytes(got), &bytes([1.0; 4]), &output, 0.0);
        assert!(passes([1.0, 1.0001, 1.0, f32::NAN]));
        assert!(!passes([1.0, 1.01, 1.0, 1.0]));
        assert!(!passes([1.0001, 1.0, 1.0, 1.0]) && !passes([1.0, 1.0, 1.0001, 1.0]));
    }

    #[test]
    fn two_kernels_that_write_nothing_do_not_agree() {
        let unwritten = [f32::from_bits(u32::MAX); 2];
        assert!(compare(&unwritten, &unwritten, 0.0).unwrap_err().contains("proves nothing"));
    }
}
