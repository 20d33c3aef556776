//! Layer norm: a block holds one row in its registers, so the row is read once.

use super::gpu::{self, Float4, Shared};
use core::f32::math::{mul_add, sqrt};

const EPSILON: f32 = 1e-5;
/// The most warps that a block can have, and so the most partial sums.
const MAX_WARPS: usize = 32;

/// `y = (x - mean) / sqrt(variance + EPSILON)` over a row of `4 * VECTORS * THREADS` elements.
///
/// # Safety
/// `x` and `y` are 16-byte aligned and have a row for each block of the grid.
#[inline(always)]
pub unsafe fn reduction<const VECTORS: usize, const THREADS: u32>(x: *const f32, y: *mut f32) {
    let partials = Shared::declare::<{ 2 * MAX_WARPS }>();
    let stride = THREADS as usize;
    let first = gpu::block_x() as usize * VECTORS * stride + gpu::thread() as usize;
    let per_element = 1.0 / (4 * VECTORS * stride) as f32;

    let mut row = [[0.0; 4]; VECTORS];
    let mut sums = [0.0; 4];
    for (v, vector) in row.iter_mut().enumerate() {
        *vector = unsafe { *x.cast::<Float4>().add(first).add(v * stride) }.0;
        for (sum, value) in sums.iter_mut().zip(vector) {
            *sum += *value;
        }
    }
    let mean = unsafe { block_sum::<THREADS>(sums, partials) } * per_element;

    let mut squares = [0.0; 4];
    for vector in &mut row {
        for (square, value) in squares.iter_mut().zip(vector) {
            *value -= mean;
            *square = mul_add(*value, *value, *square);
        }
    }
    let variance = unsafe { block_sum::<THREADS>(squares, partials.at(MAX_WARPS as u32)) } * per_element;
    let scale = 1.0 / sqrt(variance + EPSILON);

    for (v, [p, q, r, s]) in row.iter().enumerate() {
        let scaled = Float4([p * scale, q * scale, r * scale, s * scale]);
        unsafe { *y.cast::<Float4>().add(first).add(v * stride) = scaled };
    }
}

/// The sum of `values` over all threads of the block.
#[inline(always)]
unsafe fn block_sum<const THREADS: u32>(values: [f32; 4], partials: Shared) -> f32 {
    let mut sum = (values[0] + values[1]) + (values[2] + values[3]);
    for step in 0..5 {
        sum += gpu::shuffle_xor(sum, 1 << step);
    }
    // Every lane now holds its warp's sum, so all may store it, and no branch is needed.
    unsafe { partials.at(gpu::thread() / 32).store(sum) };
    gpu::barrier();
    let warps = THREADS / 32;
    let mut sum = unsafe { partials.at(gpu::thread() % warps).load() };
    for step in 0..warps.trailing_zeros() {
        sum += gpu::shuffle_xor(sum, 1 << step);
    }
    sum
}
