//! An fp16 matrix multiplication on Blackwell's `tcgen05`. It is compiled, and has not been run.
//!
//! A block stays on its SM and takes tile after tile. One thread fetches and one multiplies. Tensor memory holds the sums of
//! two tiles, and each has a warpgroup that stores it. So only the epilogue has values in registers.
//!
//! A test holds its three descriptors against the PTX ISA's fields, and them and its instructions against
//! what Triton emits for the same tile.

use super::operands::{self, DEPTH, Stage, Tiles};
use super::outbox::Outbox;
use super::roles::{self, CONSUMER_GROUPS, PRODUCER_WARPS};
use crate::device::shared::{Dynamic, Vector};
use crate::device::tcgen05::{self, TensorMemory};
use crate::device::thread::{self, LANES, WARPGROUP_WARPS};
use crate::device::{math::Half2, panel, registers, ring::Ring, tma::TensorMap, warp};

const BLOCK_M: usize = tcgen05::ROWS as usize;
const BLOCK_N: u32 = 256;
const PANELS: usize = BLOCK_N as usize / panel::COLUMNS;
const ALL_COLUMNS: u32 = CONSUMER_GROUPS * BLOCK_N;
/// The warp that multiplies, and owns the tensor memory.
const MULTIPLIER: u32 = 1;

/// The tiles of sums, as a ring whose buffers are not in shared memory.
type Accumulators = Ring<(), CONSUMER_GROUPS>;
type Stages<const STAGES: u32> = Ring<Stage<BLOCK_M, PANELS>, STAGES>;

/// `c = alpha * a * b` for row-major `a` (m × k) and `b` (k × n). The epilogue takes `COLUMNS` from tensor memory at once.
///
/// # Safety
/// The launch is as [`roles`] says, with `SHARED_BYTES` of dynamic shared memory. The matrices have these sides, 64 divides `n`, `k` is not 0, and
/// `c` overlaps neither other. Their boxes are a [panel](panel::Panel) of 128 rows, four of 64, and one of 32.
#[inline(always)]
pub unsafe fn matmul_tcgen05<
    const COLUMNS: usize,
    const STAGES: u32,
    const SHARED_BYTES: u32,
    const PRODUCER_REGS: u32,
    const CONSUMER_REGS: u32,
>(
    a: &TensorMap,
    b: &TensorMap,
    c: &TensorMap,
    m: u32,
    n: u32,
    k: u32,
    alpha: f32,
) {
    const { assert!(COLUMNS.is_multiple_of(8) && COLUMNS <= BLOCK_N as usize) }
    let mut memory = Dynamic::<SHARED_BYTES>::whole();
    let stages = memory.take(STAGES);
    let outbox = Outbox::new(c, &mut memory);
    let stages = Stages::<STAGES>::new(stages, &mut memory);
    let accumulators = Accumulators::new(memory.take(0), &mut memory);
    let mailbox = memory.take::<TensorMemory>(1);
    let tiles = Tiles::new([m, n], [BLOCK_M as u32, BLOCK_N]);
    let steps = k.div_ceil(DEPTH);

    // SAFETY: all threads come here, each role has its own place in the rings, and the rest is the caller's promise.
    // The block's registers keep any other off its SM, so all of tensor memory is free.
    unsafe {
        if thread::warp() == MULTIPLIER {
            tcgen05::allocate::<ALL_COLUMNS>(mailbox);
        }
        tcgen05::before_barrier();
        let warp = roles::start(|| {
            [a, b, c].into_iter().for_each(TensorMap::prefetch);
            stages.init(1);
            accumulators.init(WARPGROUP_WARPS);
        });
        tcgen05::after_barrier();
        let sums = TensorMemory::allocated(mailbox);
        if warp < PRODUCER_WARPS {
            registers::lower_to::<PRODUCER_REGS>();
            if warp == 0 && warp::elect() {
                operands::fetch([a, b], tiles, steps, stages);
            }
            if warp == MULTIPLIER {
                if warp::elect() {
                    multiply(tiles, steps, stages, sums, accumulators);
                }
                warp::barrier();
                tcgen05::after_barrier();
                tcgen05::free::<ALL_COLUMNS>(sums);
            }
        } else {
            registers::raise_to::<CONSUMER_REGS>();
            let warp = warp - PRODUCER_WARPS;
            store::<COLUMNS>(warp, tiles, alpha, sums, accumulators, outbox.of_consumer(warp));
        }
    }
}

/// Multiplies each of the block's tiles, and waits until the last has been read from tensor memory.
///
/// # Safety
/// One thread calls it, while others fetch and store these tiles through the rings.
#[inline(always)]
unsafe fn multiply<const STAGES: u32>(
    tiles: Tiles,
    steps: u32,
    mut stages: Stages<STAGES>,
    sums: TensorMemory,
    mut accumulators: Accumulators,
) {
    // SAFETY: a product starts when its stage is full and its columns are empty, and its own end releases both.
    unsafe {
        for _ in tiles.of_this_block() {
            let accumulator = accumulators.next_empty();
            let sums = sums.at(0, accumulator.index * BLOCK_N);
            for step in 0..steps {
                registers::no_unroll();
                let stage = stages.next_full();
                tcgen05::after_barrier();
                let (a, b) = stage.data.matrices();
                for depth in (0..DEPTH).step_by(tcgen05::DEPTH as usize) {
                    sums.multiply::<BLOCK_N, _>(a.at(0, depth), b.at(depth, 0), step > 0 || depth > 0);
                }
                tcgen05::arrive_when_done(stage.empty);
            }
            tcgen05::arrive_when_done(accumulator.full);
        }
        accumulators.drain();
    }
}

/// The epilogue. A warpgroup takes every other tile, and a thread one row of it.
///
/// # Safety
/// Both warpgroups call it together, while another thread multiplies these tiles into the ring.
#[inline(always)]
unsafe fn store<const COLUMNS: usize>(
    warp: u32,
    tiles: Tiles,
    alpha: f32,
    sums: TensorMemory,
    mut accumulators: Accumulators,
    mut outbox: Outbox<'_, { LANES as usize }, { panel::COLUMNS }, 1>,
) {
    let (group, warp_row) = (warp / WARPGROUP_WARPS, warp % WARPGROUP_WARPS * LANES);
    let sums = sums.at(warp_row, group * BLOCK_N);
    for (turn, tile) in (0..).zip(tiles.of_this_block()) {
        if turn % CONSUMER_GROUPS != group {
            accumulators.advance();
            continue;
        }
        let [row, column] = tiles.corner(tile);
        // SAFETY: the warp never diverges, reads its own rows of a full tile, and owns them in `c`.
        unsafe {
            let accumulator = accumulators.next_full();
            tcgen05::after_barrier();
            for first in (0..BLOCK_N).step_by(COLUMNS) {
                let mut values = [0.0; COLUMNS];
                let (values, _) = values[..COLUMNS.min((BLOCK_N - first) as usize)].as_chunks_mut();
                sums.at(0, first).load(values);
                if first + COLUMNS as u32 >= BLOCK_N {
                    tcgen05::before_barrier();
                    warp::barrier();
                    roles::release(accumulator.empty);
                }
                for (left, eight) in (first..).step_by(8).zip(values) {
                    let in_panel = left % panel::COLUMNS as u32;
                    if in_panel == 0 {
                        outbox.open();
                    }
                    let pair = |at: usize| Half2::round([eight[at] * alpha, eight[at + 1] * alpha]).0;
                    outbox
                        .panel()
                        .vector(thread::lane(), in_panel / 8)
                        .cast()
                        .store(Vector([0, 2, 4, 6].map(pair)));
                    if in_panel + 8 == panel::COLUMNS as u32 {
                        outbox.send([row + warp_row, column + left - in_panel]);
                    }
                }
            }
        }
    }
    outbox.close();
}
