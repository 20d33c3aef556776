//! An fp16 matrix multiplication on Hopper's `wgmma`.
//!
//! A block stays on its SM and takes tile after tile. One thread fetches, and two warpgroups multiply. They store each
//! tile while the next is being multiplied, so a thread holds its sums and half as many words of the last tile.
//! Those stores take a fixed number of steps, so a `k` below 256 takes as long as 256.
//!
//! On an H100 it is bound by power, so its gains come from moving less through L2: at 8192³ it takes only 3% more cycles
//! than the tensor cores need. No tile is split among blocks, which costs a round where the tiles just miss a whole
//! number of them, as at 5120³.

use super::operands::{self, DEPTH, Stage, Tiles};
use super::outbox::Outbox;
use super::roles::{self, CONSUMER_GROUPS, CONSUMER_WARPS, PRODUCER_WARPS};
use crate::device::thread::WARPGROUP_WARPS;
use crate::device::wgmma::{self, Accumulator, Sums};
use crate::device::{
    math::Half2, mma::Fragment, panel, registers, ring::Ring, shared::Dynamic, tma::TensorMap, warp,
};

/// A tile is stored in so many parts, one in each of the next tile's first steps.
const PARTS: usize = 4;

/// `c = alpha * a * b` for row-major `a` (m × k) and `b` (k × n). A warpgroup's tile is `ROWS` of the instruction's
/// 64 rows tall, and `GROUPS` of 16 columns wide. A warp stores `PIECE` columns at once.
///
/// # Safety
/// The launch is as [`roles`] says, with `SHARED_BYTES` of dynamic shared memory. The matrices have these sides, a tile's width divides `n`, and `c` overlaps
/// neither other. The boxes of `a` and `b` are those that `operands::fetch` takes, and that of `c` is 16 rows by `PIECE`.
#[inline(always)]
pub unsafe fn matmul_wgmma<
    const ROWS: usize,
    const GROUPS: usize,
    const BLOCK_M: usize,
    const PANELS: usize,
    const PIECE: usize,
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
) where
    [Sums; GROUPS]: Accumulator,
{
    const {
        assert!(BLOCK_M == ROWS * (CONSUMER_GROUPS * wgmma::ROWS) as usize);
        assert!(PANELS == (16 * GROUPS).div_ceil(panel::COLUMNS) && (16 * GROUPS).is_multiple_of(PIECE));
    }
    let mut memory = Dynamic::<SHARED_BYTES>::whole();
    let stages = memory.take::<Stage<BLOCK_M, PANELS>>(STAGES);
    let outbox = Outbox::<16, PIECE, 2>::new(c, &mut memory);
    let ring = Ring::<_, STAGES>::new(stages, &mut memory);
    let tiles = Tiles::new([m, n], [BLOCK_M as u32, 16 * GROUPS as u32]);
    // TMA reads zeros past the end of `k`.
    let steps = k.div_ceil(DEPTH).max(PARTS as u32);

    // SAFETY: all threads come here, each role has its own place in the ring, and the rest is the caller's promise.
    unsafe {
        let warp = roles::start(|| {
            [a, b, c].into_iter().for_each(TensorMap::prefetch);
            ring.init(CONSUMER_WARPS);
        });
        if warp < PRODUCER_WARPS {
            registers::lower_to::<PRODUCER_REGS>();
            if warp == 0 && warp::elect() {
                operands::fetch([a, b], tiles, steps, ring);
            }
        } else {
            registers::raise_to::<CONSUMER_REGS>();
            let warp = warp - PRODUCER_WARPS;
            multiply::<ROWS, GROUPS, _, _, _, _>(warp, tiles, steps, alpha, ring, outbox.of_consumer(warp));
        }
    }
}

/// The consumers' part.
///
/// # Safety
/// Both warpgroups call it together, while the producer fetches these tiles into the ring.
#[inline(always)]
unsafe fn multiply<
    const ROWS: usize,
    const GROUPS: usize,
    const BLOCK_M: usize,
    const PANELS: usize,
    const PIECE: usize,
    const STAGES: u32,
>(
    warp: u32,
    tiles: Tiles,
    steps: u32,
    alpha: f32,
    mut ring: Ring<Stage<BLOCK_M, PANELS>, STAGES>,
    mut outbox: Outbox<'_, 16, PIECE, 2>,
) where
    [Sums; GROUPS]: Accumulator,
{
    let group_row = warp / WARPGROUP_WARPS * ROWS as u32 * wgmma::ROWS;
    let warp_row = group_row + 16 * (warp % WARPGROUP_WARPS);
    let mut sums = [[Sums::default(); GROUPS]; ROWS];
    let mut rounded = [[Fragment::default(); GROUPS]; ROWS];
    let mut unsent = None;

    // Starts one stage's products, and gives the barrier at which to release it.
    // SAFETY: the stage is full until it is released, which follows the wait for its products.
    let mut start_step = #[inline(always)]
    |sums: &mut [[Sums; GROUPS]; ROWS], is_first: bool| unsafe {
        let slot = ring.next_full();
        let (a, b) = slot.data.matrices();
        wgmma::begin(sums.as_flattened_mut(), &[]);
        for depth in (0..DEPTH).step_by(wgmma::DEPTH as usize) {
            for (i, sums) in (0..).zip(sums.iter_mut()) {
                sums.multiply(
                    a.at(group_row + i * wgmma::ROWS, depth),
                    b.at(depth, 0),
                    !is_first || depth > 0,
                );
            }
        }
        wgmma::commit();
        slot.empty
    };
    let mut send_part = #[inline(always)]
    |rounded: &[[Fragment; GROUPS]; ROWS], [row, column]: [u32; 2], part: usize| {
        let per_row = 16 * GROUPS / PIECE;
        for piece in part * ROWS * per_row / PARTS..(part + 1) * ROWS * per_row / PARTS {
            let (i, left) = (piece / per_row, piece % per_row * PIECE);
            let corner = [row + warp_row + i as u32 * wgmma::ROWS, column + left as u32];
            // SAFETY: no other warp owns this piece of `c`.
            unsafe { outbox.send_fragments(&rounded[i][left / 16..], corner) };
        }
    };

    for tile in tiles.of_this_block() {
        let mut in_use = start_step(&mut sums, true);
        // A stage is released one step late, so that the tensor cores always have the next products.
        let mut next_step = #[inline(always)]
        |sums: &mut _| {
            let done = core::mem::replace(&mut in_use, start_step(sums, false));
            // SAFETY: the warpgroup never diverges, and the wait ends the products of that stage.
            unsafe {
                wgmma::wait_for_groups_but::<1>();
                roles::release(done);
            }
        };
        for part in 0..PARTS {
            if part > 0 {
                next_step(&mut sums);
            }
            if let Some(last) = unsent {
                send_part(&rounded, last, part);
            }
        }
        // Here the divisions fall under the products. LLVM would put them off, and repeat them in each part.
        unsent = Some(tiles.corner(tile).map(registers::opaque));
        for _ in PARTS as u32..steps {
            registers::no_unroll();
            next_step(&mut sums);
        }
        // SAFETY: as in a step.
        unsafe {
            wgmma::wait_for_groups_but::<0>();
            roles::release(in_use);
        }
        wgmma::finished(sums.as_flattened_mut());
        for (fragment, sums) in rounded.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *fragment = sums.map(|[left, right]| Half2::round([left * alpha, right * alpha]));
        }
    }
    if let Some(last) = unsent {
        (0..PARTS).for_each(|part| send_part(&rounded, last, part));
    }
    outbox.close();
}
