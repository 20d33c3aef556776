//! An f32 matrix product, staged through shared memory, with a register tile in each thread.

use super::gpu::{self, Float4, Shared};
use core::f32::math::mul_add;

const BLOCK_N: u32 = 128;

/// A thread's columns of `b`, at four depths.
type Quad<const COLUMNS: usize> = [[f32; COLUMNS]; 4];

/// `c = alpha * a * b` for row-major `a` (m × k) and `b` (k × n). A thread owns `ROWS` × `COLUMNS` elements, with
/// the columns in groups of four that are spread evenly over the block. `STAGED` is the floats of two stages.
/// If `ROLLED` is 1, the work on a stage stays a loop.
///
/// # Safety
/// The matrices are 16-byte aligned, the grid covers `c` exactly, and `BLOCK_K` divides `k`.
#[inline(always)]
pub unsafe fn tile<
    const ROWS: usize,
    const COLUMNS: usize,
    const THREADS: u32,
    const BLOCK_K: u32,
    const STAGED: usize,
    const ROLLED: u32,
>(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    n: u32,
    k: u32,
    alpha: f32,
) {
    let staged = Shared::declare::<STAGED>();
    let threads_across = BLOCK_N / COLUMNS as u32;
    let (threads_down, lanes_down) = (THREADS / threads_across, 32 / threads_across);
    let block_m = threads_down * ROWS as u32;
    let (first_row, first_column) = (gpu::block_y() * block_m, gpu::block_x() * BLOCK_N);
    // Neighbouring lanes share their columns, which halves the cost of a 16-byte shared load.
    let down = gpu::thread() / 32 * lanes_down + gpu::thread() % lanes_down;
    let across = gpu::thread() % 32 / lanes_down;
    let stage_floats = STAGED as u32 / 2;

    let fetch = |stage: Shared, step: u32| unsafe {
        let a_tile = a.add((first_row * k + step) as usize);
        let swizzled_rows = if ROLLED == 1 { rows_to_swizzle(COLUMNS, BLOCK_K) } else { 1 };
        copy_tile::<THREADS>(stage, a_tile, block_m, BLOCK_K, k, swizzled_rows);
        let b_tile = b.add((step * n + first_column) as usize);
        copy_tile::<THREADS>(stage.at(block_m * BLOCK_K), b_tile, BLOCK_K, BLOCK_N, n, 1);
    };

    let mut acc = [[0.0; COLUMNS]; ROWS];
    fetch(staged, 0);
    let (mut step, mut current) = (0, 0);
    while step < k {
        gpu::no_unroll();
        gpu::wait_for_copies();
        gpu::barrier();
        step += BLOCK_K;
        if step < k {
            fetch(staged.at(stage_floats - current), step);
        }
        let a_tile = staged.at(current + down * BLOCK_K);
        let b_tile = staged.at(current + block_m * BLOCK_K + 4 * across);
        // Four steps of k at a time, so that a row of `a` is one 16-byte load with no transpose.
        if ROLLED == 1 {
            let (mut quad, quads) = (0, gpu::opaque(BLOCK_K / 4));
            loop {
                gpu::no_unroll();
                let b_values = unsafe { load_quad(b_tile, quad) };
                let a_quad = a_tile.at_vector(quad ^ (down % rows_to_swizzle(COLUMNS, BLOCK_K)));
                for first in (0..ROWS).step_by(2) {
                    let pair = &mut acc[first..ROWS.min(first + 2)];
                    let mut a_values = [[0.0; 4]; 2];
                    for (i, values) in a_values.iter_mut().enumerate().take(pair.len()) {
                        *values = unsafe { a_quad.at((first + i) as u32 * threads_down * BLOCK_K).load4() };
                    }
                    multiply_pair(pair, a_values, &b_values);
                }
                quad += 1;
                if quad >= quads {
                    break;
                }
            }
        } else {
            for quad in 0..BLOCK_K / 4 {
                let b_values = unsafe { load_quad::<COLUMNS>(b_tile, quad) };
                for (i, acc_row) in acc.iter_mut().enumerate() {
                    let a_values = unsafe { a_tile.at(i as u32 * threads_down * BLOCK_K + 4 * quad).load4() };
                    for (a_value, b_row) in a_values.iter().zip(&b_values) {
                        for (sum, b_value) in acc_row.iter_mut().zip(b_row) {
                            *sum = mul_add(*a_value, *b_value, *sum);
                        }
                    }
                }
            }
        }
        current = stage_floats - current;
    }

    // Scaling also frees the accumulators from the register order that a 16-byte store demands,
    // so ptxas can place them clear of bank conflicts.
    for (i, acc_row) in acc.iter_mut().enumerate() {
        for sum in acc_row.iter_mut() {
            *sum *= alpha;
        }
        let row = first_row + down + i as u32 * threads_down;
        unsafe {
            let left = c.add((row * n + first_column + 4 * across) as usize);
            for (group, four) in acc_row.as_chunks().0.iter().enumerate() {
                *left.add(group_offset::<COLUMNS>(group) as usize).cast() = Float4(*four);
            }
        }
    }
}

/// In a deep stage, the rows of `a` that a warp loads at once lie in the same banks, unless they are swizzled.
#[inline(always)]
fn rows_to_swizzle(columns: usize, block_k: u32) -> u32 {
    (columns as u32 / 4).min(block_k / 4)
}

/// How far right of a thread's first group of columns this one lies.
#[inline(always)]
fn group_offset<const COLUMNS: usize>(group: usize) -> u32 {
    group as u32 * (4 * BLOCK_N / COLUMNS as u32)
}

#[inline(always)]
unsafe fn load_quad<const COLUMNS: usize>(b_tile: Shared, quad: u32) -> Quad<COLUMNS> {
    let mut b_values = [[0.0; COLUMNS]; 4];
    for (depth, values) in b_values.iter_mut().enumerate() {
        let row = b_tile.at((4 * quad + depth as u32) * BLOCK_N);
        for (group, four) in values.as_chunks_mut().0.iter_mut().enumerate() {
            *four = unsafe { row.at(group_offset::<COLUMNS>(group)).load4() };
        }
    }
    b_values
}

/// Adds the products of up to two rows, along the first and back along the second.
///
/// An FMA issues at once only if it reuses one operand of the last, and finds the others in different register
/// banks. The path turns on a column of the depth's parity, so that this holds at the turns too.
#[inline(always)]
fn multiply_pair<const COLUMNS: usize>(
    pair: &mut [[f32; COLUMNS]],
    a_values: [[f32; 4]; 2],
    b_values: &Quad<COLUMNS>,
) {
    for (depth, b_row) in b_values.iter().enumerate() {
        for (i, acc_row) in pair.iter_mut().enumerate() {
            for along in 0..COLUMNS {
                let place = if i == 0 { along } else { COLUMNS - 1 - along };
                let is_swapped = (place >= COLUMNS - 2) != (depth % 2 == 1);
                let j = place ^ usize::from(is_swapped);
                acc_row[j] = mul_add(a_values[i][depth], b_row[j], acc_row[j]);
            }
        }
    }
}

/// The block's threads start copying `rows` × `columns` floats whose rows are `pitch` apart.
/// Among so many `swizzled_rows`, each puts its vectors in another order.
#[inline(always)]
unsafe fn copy_tile<const THREADS: u32>(
    to: Shared,
    from: *const f32,
    rows: u32,
    columns: u32,
    pitch: u32,
    swizzled_rows: u32,
) {
    let per_row = columns / 4;
    let rows_per_pass = THREADS / per_row;
    let (row, column) = (gpu::thread() / per_row, 4 * (gpu::thread() % per_row));
    let from = unsafe { from.add((row * pitch + column) as usize) };
    for pass in 0..rows.div_ceil(rows_per_pass) {
        let skipped = pass * rows_per_pass;
        if skipped + rows_per_pass <= rows || skipped + row < rows {
            let source = unsafe { from.add((skipped * pitch) as usize) };
            let place = if swizzled_rows > 1 { gpu::thread() ^ (row % swizzled_rows) } else { gpu::thread() };
            unsafe { to.at(4 * place + skipped * columns).copy4_from(source) };
        }
    }
}
