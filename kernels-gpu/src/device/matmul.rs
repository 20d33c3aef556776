//! An fp16 matrix product on the tensor cores, with f32 accumulators in each warp's registers.
//!
//! The matrices move in vectors of eight halves, so rows and columns are counted in those.

use super::gpu::{self, Float4, Shared};
use super::tensor_cores::{self, Fragment};
use core::intrinsics::simd::simd_cast;

/// The depth of one stage in shared memory. A step of the main loop takes two.
const DEPTH: u32 = 32;
/// A warp's tile is this many of the instruction's 16 rows tall.
const ROWS: usize = 4;
/// A stage keeps `b` in panels whose rows have this many vectors, and so span all the banks once.
const PANEL: u32 = 8;

/// What a warp takes from a stage for a depth of 16. Each fragment of `b` serves two columns.
type Operands<const PAIRS: usize> = ([Fragment; ROWS], [Fragment; PAIRS]);

/// `c = alpha * a * b` for row-major `a` (m × k) and `b` (k × n). A warp's tile is `COLUMNS` of the
/// instruction's 8 columns wide, and `PAIRS` is half of that, rounded up.
///
/// # Safety
/// The matrices are 16-byte aligned, the grid covers `c` exactly, and 64 divides `k`. The launch gives
/// dynamic shared memory for `STAGES` stages.
#[inline(always)]
pub unsafe fn matmul<
    const COLUMNS: usize,
    const PAIRS: usize,
    const THREADS: u32,
    const BLOCK_M: u32,
    const BLOCK_N: u32,
    const STAGES: u32,
>(
    a: *const f16,
    b: *const f16,
    c: *mut f16,
    n: u32,
    k: u32,
    alpha: f32,
) {
    let staged = Shared::dynamic();
    let (warp, lane) = (gpu::thread() / 32, gpu::thread() % 32);
    let warps_down = BLOCK_M / 64;
    let (first_row, first_vector) = (gpu::block_y() * BLOCK_M, gpu::block_x() * (BLOCK_N / 8));
    let (warp_row, warp_vector) = (warp % warps_down * 64, warp / warps_down * COLUMNS as u32);
    // A stage holds the panels of `b`, and then `a`.
    let panels = (BLOCK_N / 8).div_ceil(PANEL);
    let a_in_stage = panels * DEPTH * PANEL;
    let stage_vectors = a_in_stage + BLOCK_M * (DEPTH / 8);

    // Past the end of `k`, it fetches the last stage again, which spares the loop a branch.
    let fetch = |stage: u32, depth: u32| unsafe {
        let (stage, depth) = (staged.at_vector(stage), depth.min(k - DEPTH));
        let a_tile = a.cast::<Float4>().add((first_row * (k / 8) + depth / 8) as usize);
        copy_tile::<THREADS, { DEPTH / 8 }>(stage.at_vector(a_in_stage), a_tile, BLOCK_M, DEPTH / 8, k / 8);
        let b_tile = b.cast::<Float4>().add((depth * (n / 8) + first_vector) as usize);
        for panel in 0..panels {
            let (to, from) = (stage.at_vector(panel * DEPTH * PANEL), b_tile.add((panel * PANEL) as usize));
            copy_tile::<THREADS, PANEL>(to, from, DEPTH, BLOCK_N / 8 - panel * PANEL, n / 8);
        }
        gpu::commit_copies();
    };
    // Each lane names one row of the four 8 × 8 matrices that make a fragment.
    let load = |stage: u32, half: u32| -> Operands<PAIRS> {
        let (stage, row, side) = (staged.at_vector(stage), lane % 16, lane / 16);
        let (mut a_values, mut b_values) = ([[0; 4]; ROWS], [[0; 4]; PAIRS]);
        let a_tile = stage.at_vector(swizzle((warp_row + row) * (DEPTH / 8) + 2 * half + side));
        for (i, fragment) in (0..).zip(&mut a_values) {
            *fragment = unsafe { tensor_cores::load(a_tile.at_vector(a_in_stage + 16 * i * (DEPTH / 8))) };
        }
        for (pair, fragment) in (0..).zip(&mut b_values) {
            let vector = warp_vector + 2 * pair + side;
            let b_tile = stage.at_vector(swizzle((vector / PANEL * DEPTH + row) * PANEL + vector % PANEL));
            *fragment = unsafe { tensor_cores::load_transposed(b_tile.at_vector(16 * half * PANEL)) };
        }
        (a_values, b_values)
    };

    let mut acc = [[[0.0; 4]; COLUMNS]; ROWS];
    for ahead in 0..STAGES - 1 {
        fetch(ahead * stage_vectors, ahead * DEPTH);
    }
    let last_stage = (STAGES - 1) * stage_vectors;
    let (mut depth, mut current, mut free) = (0, 0, last_stage);
    await_stage::<STAGES>();
    // Operands are loaded one product ahead, also across the barrier, so the tensor cores never wait for them.
    let mut first_half = load(current, 0);
    while depth < k {
        gpu::no_unroll();
        for _ in 0..2 {
            let second_half = load(current, 1);
            fetch(free, depth + (STAGES - 1) * DEPTH);
            multiply(&mut acc, first_half);
            await_stage::<STAGES>();
            free = current;
            current = if current == last_stage { 0 } else { current + stage_vectors };
            first_half = load(current, 0);
            multiply(&mut acc, second_half);
            depth += DEPTH;
        }
    }
    gpu::wait_for_copies();

    // A lane holds two neighbours in each of two rows that are 8 apart.
    let (top, left) = (first_row + warp_row + lane / 4, 8 * (first_vector + warp_vector) + 2 * (lane % 4));
    for (i, acc_row) in (0..).zip(&acc) {
        for half in 0..2 {
            let row = unsafe { c.add(((top + 16 * i + 8 * half as u32) * n + left) as usize) };
            for (j, sums) in acc_row.iter().enumerate() {
                let pair = Pair([sums[2 * half] * alpha, sums[2 * half + 1] * alpha]);
                unsafe { *row.add(8 * j).cast::<Pair<f16>>() = simd_cast(pair) };
            }
        }
    }
}

/// Two neighbours. Only a cast of the whole vector gets the instruction that rounds both at once.
#[repr(simd)]
struct Pair<T>([T; 2]);

#[inline(always)]
fn multiply<const COLUMNS: usize, const PAIRS: usize>(
    acc: &mut [[[f32; 4]; COLUMNS]; ROWS],
    (a_values, b_values): Operands<PAIRS>,
) {
    for (acc_row, &a_value) in acc.iter_mut().zip(&a_values) {
        for (j, sums) in acc_row.iter_mut().enumerate() {
            let pair = b_values[j / 2];
            tensor_cores::multiply_add(sums, a_value, [pair[2 * (j % 2)], pair[2 * (j % 2) + 1]]);
        }
    }
}

/// Waits until the oldest stage that is on its way has arrived, and all warps have loaded the one before.
#[inline(always)]
fn await_stage<const STAGES: u32>() {
    match STAGES {
        3 => gpu::wait_for_all_groups_but::<1>(),
        _ => gpu::wait_for_all_groups_but::<2>(),
    }
    gpu::barrier();
}

/// Where a vector is stored, so that a matrix's eight rows lie in different banks. Padding the rows would do
/// that too, but it splits the copies, which then read half as much again from L2.
#[inline(always)]
fn swizzle(vector: u32) -> u32 {
    vector ^ (vector / 8 % 8)
}

/// The block's threads start copying `rows` rows that are `pitch` apart. Each becomes `WIDTH` vectors long,
/// of which at most `filled` are copied.
#[inline(always)]
unsafe fn copy_tile<const THREADS: u32, const WIDTH: u32>(
    to: Shared,
    from: *const Float4,
    rows: u32,
    filled: u32,
    pitch: u32,
) {
    let (row, vector) = (gpu::thread() / WIDTH, gpu::thread() % WIDTH);
    let (to, from) =
        (to.at_vector(swizzle(gpu::thread())), unsafe { from.add((row * pitch + vector) as usize) });
    for pass in 0..rows * WIDTH / THREADS {
        if filled >= WIDTH || vector < filled {
            let source = unsafe { from.add((pass * (THREADS / WIDTH) * pitch) as usize) };
            unsafe { to.at_vector(pass * THREADS).copy4_from(source.cast()) };
        }
    }
}
