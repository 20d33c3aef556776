//! An f32 matrix product, staged through shared memory, with a register tile in each thread.

use super::constants::Constants;
use crate::Arch;
use crate::builder::{Global, Kernel, Reg, Shared};

const BLOCK_N: u32 = 128;

/// A thread's columns of `b`, at four depths.
type Quad = [Vec<Reg<f32>>; 4];

pub fn build(arch: Arch, constants: &Constants) -> String {
    let rows = constants["ROWS"];
    let columns = constants["COLUMNS"];
    let threads = constants["THREADS"];
    let block_k = constants["BLOCK_K"];
    let staged_floats = constants["STAGED"];
    let is_rolled = constants["ROLLED"] == 1;
    let threads_across = BLOCK_N / columns;
    let (threads_down, lanes_down) = (threads / threads_across, 32 / threads_across);
    let block_m = threads_down * rows;
    let mut ptx = Kernel::new("tile", arch);
    let a = ptx.pointer("a");
    let b = ptx.pointer("b");
    let c = ptx.pointer("c");
    let n = ptx.parameter::<u32>("n");
    let k = ptx.parameter("k");
    let alpha = ptx.parameter::<f32>("alpha");
    let staged = ptx.shared(staged_floats);
    let block_x = ptx.special("%ctaid.x");
    let block_y = ptx.special("%ctaid.y");
    let thread = ptx.special("%tid.x");
    let first_row = ptx.imul(block_y, block_m);
    let first_column = ptx.imul(block_x, BLOCK_N);
    let (warp, lane) = ptx.divide(thread, 32);
    let (across, down_in_warp) = ptx.divide(lane, lanes_down);
    let down = ptx.imad(warp, lanes_down, down_in_warp);

    let b_copy = TileCopy { thread, place: thread, threads };
    let mut a_copy = b_copy;
    // In a deep stage, the rows of `a` that a warp loads at once lie in the same banks, unless they are swizzled.
    let swizzled_rows = lanes_down.min(block_k / 4);
    if is_rolled {
        let (row, _) = ptx.divide(thread, block_k / 4);
        let (_, swizzle) = ptx.divide(row, swizzled_rows);
        a_copy.place = ptx.xor(thread, swizzle);
    }
    let fetch = |ptx: &mut Kernel, stage: Shared, step: Reg<u32>| {
        let offset = ptx.imad(first_row, k, step);
        let a_tile = ptx.global_at_by_shift(a, offset);
        a_copy.start(ptx, stage, a_tile, [block_m, block_k], k);
        let offset = ptx.imad(step, n, first_column);
        let b_stage = ptx.shared_at(stage, block_m * block_k);
        let b_tile = ptx.global_at_by_shift(b, offset);
        b_copy.start(ptx, b_stage, b_tile, [block_k, BLOCK_N], n);
    };

    let acc: Vec<Vec<Reg<f32>>> =
        (0..rows).map(|_| (0..columns).map(|_| ptx.variable(0.0)).collect()).collect();
    let step = ptx.variable(0);
    let current = ptx.variable(0);
    fetch(&mut ptx, staged, step);
    ptx.while_less(step, k, |ptx| {
        ptx.wait_for_copies();
        ptx.barrier();
        let next_step = ptx.iadd(step, block_k);
        let other = ptx.isub(staged_floats / 2, current);
        ptx.assign(step, next_step);
        ptx.if_less(step, k, |ptx| {
            let stage = ptx.shared_at(staged, other);
            fetch(ptx, stage, step);
        });
        let a_offset = ptx.imad(down, block_k, current);
        let b_offset = ptx.imad(across, 4, current);
        let a_tile = ptx.shared_at(staged, a_offset);
        let b_tile = ptx.shared_at(staged, b_offset);
        let a_pitch = threads_down * block_k;
        if is_rolled {
            let (_, swizzle) = ptx.divide(down, swizzled_rows);
            let [quad, quads] = [0, block_k / 4].map(|value| ptx.variable(value));
            ptx.while_less(quad, quads, |ptx| {
                let skipped = ptx.imul(quad, 4 * BLOCK_N);
                let b_quad = ptx.shared_at(b_tile, skipped);
                let b_values = load_quad(ptx, b_quad, block_m * block_k, columns);
                let vector = ptx.xor(quad, swizzle);
                let a_quad = ptx.shared_at_vector(a_tile, vector);
                for (first, pair) in (0..).step_by(2).zip(acc.chunks(2)) {
                    let rows = (first..).take(pair.len());
                    let a_values: Vec<_> = rows.map(|i| ptx.load::<4>(a_quad, i * a_pitch)).collect();
                    multiply_pair(ptx, pair, &a_values, &b_values);
                }
                let next = ptx.iadd(quad, 1);
                ptx.assign(quad, next);
            });
        } else {
            for quad in 0..block_k / 4 {
                let b_values = load_quad(ptx, b_tile, block_m * block_k + 4 * quad * BLOCK_N, columns);
                for (i, acc_row) in (0..).zip(&acc) {
                    let a_values = ptx.load::<4>(a_tile, i * a_pitch + 4 * quad);
                    for (&a_value, b_row) in a_values.iter().zip(&b_values) {
                        for (&sum, &b_value) in acc_row.iter().zip(b_row) {
                            ptx.fma_into(sum, a_value, b_value, sum);
                        }
                    }
                }
            }
        }
        ptx.assign(current, other);
    });

    let top = ptx.iadd(first_row, down);
    let column = ptx.imad(across, 4, first_column);
    for (i, acc_row) in (0..).zip(acc) {
        let scaled: Vec<_> = acc_row.iter().map(|&sum| ptx.mul(sum, alpha)).collect();
        let row = ptx.iadd(top, i * threads_down);
        let offset = ptx.imad(row, n, column);
        let left = ptx.global_at_by_shift(c, offset);
        for (offset, four) in group_offsets(columns).zip(scaled.chunks(4)) {
            ptx.store(left, offset, four);
        }
    }
    ptx.finish()
}

/// How far right of a thread's first column each of its groups of four lies.
fn group_offsets(columns: u32) -> impl Iterator<Item = u32> {
    (0..BLOCK_N).step_by((4 * BLOCK_N / columns) as usize)
}

/// `skipped` is the floats from `b_tile` to the first of the four rows.
fn load_quad(ptx: &mut Kernel, b_tile: Shared, skipped: u32, columns: u32) -> Quad {
    [0, 1, 2, 3].map(|depth| {
        let row = skipped + depth * BLOCK_N;
        group_offsets(columns).flat_map(|offset| ptx.load::<4>(b_tile, row + offset)).collect()
    })
}

/// Adds the products of up to two rows, along the first and back along the second, on the Rust twin's path.
fn multiply_pair(ptx: &mut Kernel, pair: &[Vec<Reg<f32>>], a_values: &[[Reg<f32>; 4]], b_values: &Quad) {
    for (depth, b_row) in b_values.iter().enumerate() {
        let columns = b_row.len();
        for (i, acc_row) in pair.iter().enumerate() {
            for along in 0..columns {
                let place = if i == 0 { along } else { columns - 1 - along };
                let is_swapped = (place >= columns - 2) != (depth % 2 == 1);
                let j = place ^ usize::from(is_swapped);
                ptx.fma_into(acc_row[j], a_values[i][depth], b_row[j], acc_row[j]);
            }
        }
    }
}

/// The block's threads, copying a tile to shared memory together.
#[derive(Clone, Copy)]
struct TileCopy {
    thread: Reg<u32>,
    /// Where this thread's first vector goes.
    place: Reg<u32>,
    threads: u32,
}

impl TileCopy {
    fn start(
        &self,
        ptx: &mut Kernel,
        to: Shared,
        from: Reg<Global>,
        [rows, columns]: [u32; 2],
        pitch: Reg<u32>,
    ) {
        let per_row = columns / 4;
        let rows_per_pass = self.threads / per_row;
        let (row, vector) = ptx.divide(self.thread, per_row);
        let column = ptx.imul(vector, 4);
        let place = ptx.imul(self.place, 4);
        let offset = ptx.imad(row, pitch, column);
        let to = ptx.shared_at(to, place);
        let from = ptx.global_at_by_shift(from, offset);
        for skipped in (0..rows).step_by(rows_per_pass as usize) {
            let pass = |ptx: &mut Kernel| {
                let offset = ptx.imul(pitch, skipped);
                let source = ptx.global_at_by_shift(from, offset);
                ptx.copy4(to, skipped * columns, source);
            };
            if skipped + rows_per_pass <= rows {
                pass(ptx);
            } else {
                // The last pass has fewer rows than the threads could take.
                ptx.if_less(row, rows - skipped, pass);
            }
        }
    }
}
