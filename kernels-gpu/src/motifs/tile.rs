//! An f32 matrix product, staged through shared memory, with a register tile in each thread.
//!
//! The rolled form is the fastest, with 64 threads. It relies on the registers that ptxas happens to choose,
//! and in the PTX and CUDA C++ versions it is slower than the plain form.
//!
//! On sm_100 this kernel spills later than the PTX version, which is ptxas's doing. At 208 sums both loops
//! have the same loads and FMAs in the same order, yet ptxas 13.4.92 spills nothing here and 660 bytes there
//! (none under `-O1`). Moving the shift that gives the stage's offset in among the FMAs makes this one spill
//! 812 bytes. These figures are compiled, not run.

use crate::device::shared::{Float4, Shared, Vector};
use crate::device::{copy, registers, sync, thread};
use core::f32::math::mul_add;

const BLOCK_N: u32 = 128;

/// A thread's columns of `b`, at four depths.
type Quad<const COLUMNS: usize> = [[f32; COLUMNS]; 4];

/// `c = alpha * a * b` for row-major `a` (m × k) and `b` (k × n). A thread owns `ROWS` × `COLUMNS` elements, with
/// the columns in groups of four that are spread evenly over the block. `STAGED` is the floats of two stages.
/// If `ROLLED`, the work on a stage stays a loop.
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
    const ROLLED: bool,
>(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    n: u32,
    k: u32,
    alpha: f32,
) {
    const { assert!(STAGED as u32 == 2 * BLOCK_K * (THREADS * (ROWS * COLUMNS) as u32 / BLOCK_N + BLOCK_N)) }
    let staged = Shared::<[f32; STAGED]>::declare().at(0);
    let threads_across = BLOCK_N / COLUMNS as u32;
    let (threads_down, lanes_down) = (THREADS / threads_across, 32 / threads_across);
    let block_m = threads_down * ROWS as u32;
    let (first_row, first_column) = (thread::block_y() * block_m, thread::block_x() * BLOCK_N);
    // Neighbouring lanes share their columns, which halves the cost of a 16-byte shared load.
    let down = thread::warp() * lanes_down + thread::index() % lanes_down;
    let across = thread::lane() / lanes_down;
    let stage_floats = STAGED as u32 / 2;

    // SAFETY: the tiles lie within the matrices, and a stage is fetched into only after the barrier that ends its use.
    let fetch = |stage: Shared<f32>, step: u32| unsafe {
        let a_tile = a.add((first_row * k + step) as usize);
        let swizzled_rows = if ROLLED { rows_to_swizzle(COLUMNS, BLOCK_K) } else { 1 };
        copy_tile::<THREADS>(stage, a_tile, block_m, BLOCK_K, k, swizzled_rows);
        let b_tile = b.add((step * n + first_column) as usize);
        copy_tile::<THREADS>(stage.offset(block_m * BLOCK_K), b_tile, BLOCK_K, BLOCK_N, n, 1);
    };

    let mut acc = [[0.0; COLUMNS]; ROWS];
    fetch(staged, 0);
    let (mut step, mut current) = (0, 0);
    while step < k {
        registers::no_unroll();
        copy::wait_for_all();
        // SAFETY: `k` is the same in all threads.
        unsafe { sync::barrier() };
        step += BLOCK_K;
        if step < k {
            fetch(staged.offset(stage_floats - current), step);
        }
        let a_tile = staged.offset(current + down * BLOCK_K);
        let b_tile = staged.offset(current + block_m * BLOCK_K + 4 * across);
        // Four steps of k at a time, so that a row of `a` is one 16-byte load with no transpose.
        if ROLLED {
            let (mut quad, quads) = (0, registers::opaque(BLOCK_K / 4));
            loop {
                registers::no_unroll();
                // SAFETY: the barrier has completed this stage, which holds the quad.
                let b_values = unsafe { load_quad(b_tile, quad) };
                let a_quad = a_tile.offset(4 * (quad ^ (down % rows_to_swizzle(COLUMNS, BLOCK_K))));
                for first in (0..ROWS).step_by(2) {
                    let pair = &mut acc[first..ROWS.min(first + 2)];
                    let mut a_values = [[0.0; 4]; 2];
                    for (i, values) in a_values.iter_mut().enumerate().take(pair.len()) {
                        // SAFETY: it holds the thread's rows of `a` too.
                        *values =
                            unsafe { load_four(a_quad.offset((first + i) as u32 * threads_down * BLOCK_K)) };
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
                // SAFETY: the barrier has completed this stage, which holds the quad.
                let b_values = unsafe { load_quad::<COLUMNS>(b_tile, quad) };
                for (i, acc_row) in acc.iter_mut().enumerate() {
                    // SAFETY: it holds the thread's rows of `a` too.
                    let a_values =
                        unsafe { load_four(a_tile.offset(i as u32 * threads_down * BLOCK_K + 4 * quad)) };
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
        // SAFETY: the grid covers `c` exactly, and no other thread owns these elements.
        unsafe {
            let left = c.add((row * n + first_column + 4 * across) as usize);
            for (group, four) in acc_row.as_chunks::<4>().0.iter().enumerate() {
                *left.add(group_offset::<COLUMNS>(group) as usize).cast() = Vector(*four);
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

/// # Safety
/// A [`Float4`] may be loaded from there.
#[inline(always)]
unsafe fn load_four(first: Shared<f32>) -> [f32; 4] {
    // SAFETY: the caller says so.
    unsafe { first.cast::<Float4>().load().0 }
}

/// # Safety
/// The stage is complete, and `b_tile` is the thread's first column in it.
#[inline(always)]
unsafe fn load_quad<const COLUMNS: usize>(b_tile: Shared<f32>, quad: u32) -> Quad<COLUMNS> {
    let mut b_values = [[0.0; COLUMNS]; 4];
    for (depth, values) in b_values.iter_mut().enumerate() {
        let row = b_tile.offset((4 * quad + depth as u32) * BLOCK_N);
        for (group, four) in values.as_chunks_mut().0.iter_mut().enumerate() {
            // SAFETY: the group lies within the quad's rows.
            *four = unsafe { load_four(row.offset(group_offset::<COLUMNS>(group))) };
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
///
/// # Safety
/// Each vector of the tile may be [copied](copy::start).
#[inline(always)]
unsafe fn copy_tile<const THREADS: u32>(
    to: Shared<f32>,
    from: *const f32,
    rows: u32,
    columns: u32,
    pitch: u32,
    swizzled_rows: u32,
) {
    let per_row = columns / 4;
    let rows_per_pass = THREADS / per_row;
    let (row, column) = (thread::index() / per_row, 4 * (thread::index() % per_row));
    let from = from.wrapping_add((row * pitch + column) as usize);
    for pass in 0..rows.div_ceil(rows_per_pass) {
        let skipped = pass * rows_per_pass;
        if skipped + rows_per_pass <= rows || skipped + row < rows {
            let place =
                if swizzled_rows > 1 { thread::index() ^ (row % swizzled_rows) } else { thread::index() };
            let to = to.offset(4 * place + skipped * columns).cast::<Float4>();
            // SAFETY: the row is one of the tile's.
            unsafe { copy::start(to, from.add((skipped * pitch) as usize).cast()) };
        }
    }
}
