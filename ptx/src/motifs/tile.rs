//! An f32 matrix product, staged through shared memory, with a register tile in each thread.

use super::constants::Constants;
use crate::Arch;
use crate::builder::{Global, Kernel, Reg, Shared};

const COLUMNS: usize = 8;
const THREADS_ACROSS: u32 = 16;
const BLOCK_N: u32 = THREADS_ACROSS * COLUMNS as u32;

pub fn build(arch: Arch, constants: &Constants) -> String {
    let rows = constants["ROWS"];
    let threads = constants["THREADS"];
    let block_k = constants["BLOCK_K"];
    let staged_floats = constants["STAGED"];
    let threads_down = threads / THREADS_ACROSS;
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
    let (across, odd) = ptx.divide(lane, 2);
    let down = ptx.imad(warp, 2, odd);

    let copy = TileCopy { thread, threads };
    let fetch = |ptx: &mut Kernel, stage: Shared, step: Reg<u32>| {
        let offset = ptx.imad(first_row, k, step);
        let a_tile = ptx.global_at_by_shift(a, offset);
        copy.start(ptx, stage, a_tile, [block_m, block_k], k);
        let offset = ptx.imad(step, n, first_column);
        let b_stage = ptx.shared_at(stage, block_m * block_k);
        let b_tile = ptx.global_at_by_shift(b, offset);
        copy.start(ptx, b_stage, b_tile, [block_k, BLOCK_N], n);
    };

    let acc: Vec<[Reg<f32>; COLUMNS]> =
        (0..rows).map(|_| std::array::from_fn(|_| ptx.variable(0.0))).collect();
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
        for quad in 0..block_k / 4 {
            let b_values = [0, 1, 2, 3].map(|depth| {
                let row = block_m * block_k + (4 * quad + depth) * BLOCK_N;
                [ptx.load::<4>(b_tile, row), ptx.load(b_tile, row + BLOCK_N / 2)].concat()
            });
            for (i, acc_row) in (0..).zip(&acc) {
                let a_values = ptx.load::<4>(a_tile, i * threads_down * block_k + 4 * quad);
                for (&a_value, b_row) in a_values.iter().zip(&b_values) {
                    for (&sum, &b_value) in acc_row.iter().zip(b_row) {
                        ptx.fma_into(sum, a_value, b_value, sum);
                    }
                }
            }
        }
        ptx.assign(current, other);
    });

    let top = ptx.iadd(first_row, down);
    let column = ptx.imad(across, 4, first_column);
    for (i, acc_row) in (0..).zip(acc) {
        let scaled = acc_row.map(|sum| ptx.mul(sum, alpha));
        let row = ptx.iadd(top, i * threads_down);
        let offset = ptx.imad(row, n, column);
        let left = ptx.global_at_by_shift(c, offset);
        ptx.store(left, 0, &scaled[..4]);
        ptx.store(left, BLOCK_N / 2, &scaled[4..]);
    }
    ptx.finish()
}

/// The block's threads, copying a tile to shared memory together.
struct TileCopy {
    thread: Reg<u32>,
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
        let place = ptx.imul(self.thread, 4);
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
