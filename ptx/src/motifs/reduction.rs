//! Layer norm: a block holds one row in its registers, so the row is read once.

use super::constants::Constants;
use crate::Arch;
use crate::builder::{Kernel, Reg, Shared};

const EPSILON: f32 = 1e-5;
const MAX_WARPS: u32 = 32;

pub fn build(arch: Arch, constants: &Constants) -> String {
    let vectors = constants["VECTORS"];
    let threads = constants["THREADS"];
    let size = 4 * vectors * threads;
    let per_element = 1.0 / size as f32;
    let mut ptx = Kernel::new("reduction", arch);
    let x = ptx.pointer("x");
    let y = ptx.pointer("y");
    let partials = ptx.shared(2 * MAX_WARPS);
    let block = ptx.special("%ctaid.x");
    let thread = ptx.special("%tid.x");
    let column = ptx.imul(thread, 4);
    let first = ptx.imad(block, size, column);

    let x = ptx.global_at(x, first);
    let mut row: Vec<[Reg<f32>; 4]> = (0..vectors).map(|v| ptx.load(x, 4 * v * threads)).collect();
    let mut sums = [ptx.variable(0.0); 4];
    for vector in &row {
        sums = [0, 1, 2, 3].map(|lane| ptx.add(sums[lane], vector[lane]));
    }
    let sum = block_sum(&mut ptx, sums, partials, thread, threads);
    let mean = ptx.mul(sum, per_element);

    let mut squares = [ptx.variable(0.0); 4];
    for vector in &mut row {
        for (square, value) in squares.iter_mut().zip(vector) {
            *value = ptx.sub(*value, mean);
            *square = ptx.fma(*value, *value, *square);
        }
    }
    let partials = ptx.shared_at(partials, MAX_WARPS);
    let sum = block_sum(&mut ptx, squares, partials, thread, threads);
    let variance = ptx.mul(sum, per_element);
    let variance = ptx.add(variance, EPSILON);
    let deviation = ptx.sqrt(variance);
    let scale = ptx.reciprocal(deviation);

    let y = ptx.global_at(y, first);
    for (v, vector) in (0..).zip(row) {
        let scaled = vector.map(|value| ptx.mul(value, scale));
        ptx.store(y, 4 * v * threads, &scaled);
    }
    ptx.finish()
}

/// The sum of `values` over all threads of the block.
fn block_sum(
    ptx: &mut Kernel,
    values: [Reg<f32>; 4],
    partials: Shared,
    thread: Reg<u32>,
    threads: u32,
) -> Reg<f32> {
    let left = ptx.add(values[0], values[1]);
    let right = ptx.add(values[2], values[3]);
    let sum = ptx.add(left, right);
    let sum = sum_over_lanes(ptx, sum, 32);
    let (warp, _) = ptx.divide(thread, 32);
    let mine = ptx.shared_at(partials, warp);
    ptx.store(mine, 0, &[sum]);
    ptx.barrier();
    let (_, other) = ptx.divide(thread, threads / 32);
    let theirs = ptx.shared_at(partials, other);
    let [sum] = ptx.load(theirs, 0);
    sum_over_lanes(ptx, sum, threads / 32)
}

/// The sum over each group of `lanes` adjacent lanes, a power of two, in every lane of the group.
fn sum_over_lanes(ptx: &mut Kernel, value: Reg<f32>, lanes: u32) -> Reg<f32> {
    let mut sum = value;
    for step in 0..lanes.trailing_zeros() {
        let other = ptx.shuffle_xor(sum, 1 << step);
        sum = ptx.add(sum, other);
    }
    sum
}
