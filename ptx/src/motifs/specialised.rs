//! `matmul` with its warps specialised: one warpgroup only fetches, and gives up registers to two that only multiply.

use super::constants::Constants;
use super::matmul_parts::{DEPTH, Fetcher, Product, WarpTile};
use crate::Arch;
use crate::builder::{Kernel, Reg, Shared};
use crate::setmaxnreg::Trade;

/// The block's first threads fetch.
pub const PRODUCERS: u32 = 128;
/// The others multiply.
pub const CONSUMERS: u32 = 256;
const BARRIER_FLOATS: u32 = 2;

pub fn build(arch: Arch, constants: &Constants) -> String {
    let mut ptx = Kernel::new("specialised", arch);
    let product = Product::new(&mut ptx, constants);
    let thread = ptx.special("%tid.x");
    let ring = Ring::new(&mut ptx, product, constants["STAGES"], thread);

    let produce = |ptx: &mut Kernel| {
        ptx.trade_registers(Trade::LowerTo(constants["PRODUCER_REGS"]));
        let fetcher = Fetcher { product, thread, threads: PRODUCERS };
        // With the odd phase, the first turn round the ring finds every stage empty.
        ring.for_each_stage(ptx, 1, |ptx, turn| {
            ptx.await_phase(turn.empty, turn.parity);
            fetcher.start(ptx, turn.stage, turn.depth);
            ptx.arrive_with_copies(turn.full);
        });
        ptx.wait_for_copies();
    };
    let consume = |ptx: &mut Kernel| {
        ptx.trade_registers(Trade::RaiseTo(constants["CONSUMER_REGS"]));
        let consumer = ptx.isub(thread, PRODUCERS);
        let tile = WarpTile::new(ptx, product, consumer);
        ring.for_each_stage(ptx, 0, |ptx, turn| {
            ptx.await_phase(turn.full, turn.parity);
            for half in 0..2 {
                let operands = tile.load(ptx, turn.stage, half);
                tile.multiply(ptx, &operands);
            }
            ptx.arrive(turn.empty);
        });
        tile.store(ptx);
    };
    ptx.part_ways(thread, PRODUCERS, produce, consume);
    ptx.finish()
}

/// The stages in shared memory. Each has one barrier that says it is full, and one that says it is empty.
#[derive(Clone, Copy)]
struct Ring {
    product: Product,
    stages: u32,
    barriers: Shared,
}

/// One use of one stage.
struct Turn {
    stage: Reg<u32>,
    depth: Reg<u32>,
    full: Shared,
    empty: Shared,
    /// Of the phase to wait for. It flips each time round the ring.
    parity: Reg<u32>,
}

impl Ring {
    fn new(ptx: &mut Kernel, product: Product, stages: u32, thread: Reg<u32>) -> Self {
        let ring = Self { product, stages, barriers: ptx.shared(2 * BARRIER_FLOATS * stages) };
        ptx.if_less(thread, stages, |ptx| {
            let (full, empty) = ring.barriers_of(ptx, thread);
            ptx.set_up_barrier(full, PRODUCERS);
            ptx.set_up_barrier(empty, CONSUMERS);
        });
        ptx.barrier();
        ring
    }

    fn barriers_of(self, ptx: &mut Kernel, slot: Reg<u32>) -> (Shared, Shared) {
        let full = ptx.shared_at_vector(self.barriers, slot);
        (full, ptx.shared_at(full, BARRIER_FLOATS))
    }

    fn for_each_stage(self, ptx: &mut Kernel, first_parity: u32, body: impl FnOnce(&mut Kernel, Turn)) {
        let [depth, slot, parity] = [0, 0, first_parity].map(|value| ptx.variable(value));
        ptx.while_less(depth, self.product.k, |ptx| {
            let stage = ptx.imul(slot, self.product.stage_vectors());
            let (full, empty) = self.barriers_of(ptx, slot);
            body(ptx, Turn { stage, depth, full, empty, parity });

            let last_slot = self.stages - 1;
            let flipped = ptx.xor(parity, 1);
            let next_parity = ptx.if_equal_else(slot, last_slot, flipped, parity);
            let following = ptx.iadd(slot, 1);
            let next_slot = ptx.if_equal_else(slot, last_slot, 0, following);
            let next_depth = ptx.iadd(depth, DEPTH);
            for (variable, value) in [(parity, next_parity), (slot, next_slot), (depth, next_depth)] {
                ptx.assign(variable, value);
            }
        });
    }
}
