//! The time of some work on an SM: that of the slowest of four resources, which work side by side.
//!
//! - The warps: the kernel's arithmetic or its instructions, and each local load's wait, which the resident warps share.
//! - L1: each word of local memory, and of spills to shared memory.
//! - L2: each local store, since L1 passes them all on, and each load that misses L1, the kernel's own among them.
//! - DRAM: the kernel's own data, and each word that misses L2.
//!
//! Which level a load hits follows from the footprint, which is a thread's frame times the resident threads. Bank conflicts, a
//! serialised `wgmma`, the kernel's own latency and the instruction cache, which a loop of over 100 KiB outgrows, are left out.

use super::executed::{Executed, Moves};
use crate::{Figures, occupancy::Sm, prices::Constants};

/// The bytes of a word: four for each thread of a warp.
const WORD_BYTES: f64 = 128.0;
/// In a warp-specialised block, one warpgroup only fetches, and hardly touches its frames.
pub const PRODUCER_WARPS: u32 = 4;

/// How a kernel sits on an SM.
#[derive(Clone, Copy, Debug)]
pub struct Residence {
    pub warps: f64,
    /// The local memory that all those warps have in use.
    pub frames_kib: f64,
    /// What their shared memory leaves.
    pub l1_kib: f64,
}

impl Residence {
    /// Where the occupancy is not known, it is the most that the kernel could have.
    pub fn of(figures: &Figures, executed: &Executed, sm: Sm) -> Self {
        let blocks = figures.blocks_per_sm.most().unwrap_or(1).max(1);
        let fetching = if figures.warp_specialised.is_true() { PRODUCER_WARPS } else { 0 };
        let warps = match (figures.blocks_per_sm.most(), figures.threads.value()) {
            (Some(_), Some(threads)) => blocks.saturating_mul(threads.div_ceil(32).saturating_sub(fetching)),
            _ => sm.warps_by_registers(figures.registers.least()),
        };
        let warps = f64::from(warps.max(1));
        let bytes_of_a_thread = f64::from(executed.reuse_bytes.unwrap_or(figures.whole_stack().least()));
        Self {
            warps,
            frames_kib: bytes_of_a_thread * 32.0 * warps / 1024.0,
            l1_kib: sm.l1_kib_beside(blocks, figures.shared_bytes.least()).into(),
        }
    }
}

/// What a kernel has to do apart from its spills.
#[derive(Clone, Copy, Debug, Default)]
pub struct OwnWork {
    /// The least cycles that its arithmetic takes.
    pub arithmetic_cycles: f64,
    /// The cycles that its inputs and outputs take through DRAM.
    pub dram_cycles: f64,
    /// What it loads from L2, for which spills compete with it.
    pub loaded_bytes: f64,
    /// A spill is not stored again before a stream of data has pushed it out of L2.
    pub is_a_stream: bool,
}

impl OwnWork {
    pub fn moving(bytes: f64, is_a_stream: bool, constants: &Constants) -> Self {
        Self { dram_cycles: bytes / WORD_BYTES * constants.dram_word, is_a_stream, ..Self::default() }
    }
}

/// The cycles that one SM would take for all of it.
pub fn cycles(executed: &Executed, residence: Residence, own: OwnWork, constants: &Constants) -> f64 {
    let words = |moves: Moves| moves.words as f64;
    let [stored, loaded, shared] =
        [executed.local_stores, executed.local_loads, executed.shared_spills].map(words);

    let Residence { warps, frames_kib, l1_kib } = residence;
    let past_l1 = share_past(frames_kib / l1_kib, constants.l1_misses_from, constants.l1_misses_all);
    let past_l2 = share_past(frames_kib, constants.l2_misses_from_kib, constants.l2_misses_all_kib);
    let loads_from_dram = past_l1 * past_l2;
    let loads_from_l2 = past_l1 - loads_from_dram;
    let stores_to_dram = if own.is_a_stream { 1.0 } else { past_l2 };

    let wait = (1.0 - past_l1) * constants.l1_wait
        + loads_from_l2 * constants.l2_wait
        + loads_from_dram * constants.dram_wait;
    // While one warp waits, the others go on.
    let waiting = executed.local_loads.instructions as f64 * wait / warps;
    let issuing = own.arithmetic_cycles.max(executed.instructions as f64 * constants.instruction);

    let in_the_warps = issuing + waiting;
    let in_l1 = (stored + loaded + shared) * constants.l1_word;
    let loaded_from_l2 = loaded * past_l1 + own.loaded_bytes / WORD_BYTES;
    let in_l2 = stored * constants.l2_stored_word + loaded_from_l2 * constants.l2_loaded_word;
    let in_dram =
        own.dram_cycles + (stored * stores_to_dram + loaded * loads_from_dram) * constants.dram_word;
    in_the_warps.max(in_l1).max(in_l2).max(in_dram)
}

/// It rises from 0 to 1 with the logarithm of the footprint.
fn share_past(footprint: f64, from: f64, all: f64) -> f64 {
    if footprint <= from {
        return 0.0;
    }
    if footprint >= all { 1.0 } else { (footprint / from).ln() / (all / from).ln() }
}

/// How many bytes spilled to shared memory cost as much as one to a frame that fits L1, stored and loaded.
pub fn shared_bytes_per_local(constants: &Constants) -> f64 {
    let one = Moves { instructions: 1, words: 1 };
    let local = Executed { local_stores: one, local_loads: one, ..Executed::default() };
    let shared = Executed { shared_spills: Moves { instructions: 2, words: 2 }, ..Executed::default() };
    let roomy = Residence { warps: 64.0, frames_kib: 0.0, l1_kib: 1.0 };
    let price = |executed| cycles(executed, roomy, OwnWork::default(), constants);
    price(&local) / price(&shared)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUND: [f64; Constants::COUNT] =
        [0.25, 1.0, 8.0, 4.0, 10.0, 8.0, 80.0, 400.0, 0.5, 2.0, 400.0, 800.0];

    fn price(stores: u64, loads: u64, warps: f64, frames_kib: f64, own: OwnWork) -> f64 {
        let [local_stores, local_loads] = [stores, loads].map(|words| Moves { instructions: words, words });
        let executed =
            Executed { instructions: stores + loads, local_stores, local_loads, ..Executed::default() };
        cycles(&executed, Residence { warps, frames_kib, l1_kib: 100.0 }, own, &Constants::from_array(ROUND))
    }

    #[test]
    fn each_resource_can_be_the_slowest() {
        let alone = OwnWork::default();
        assert_eq!(price(0, 1, 64.0, 10.0, alone), 1.0);
        assert_eq!(price(1, 1, 64.0, 10.0, alone), 8.0);
        // Half of the loads miss L1, then all, and then L2 as well.
        assert_eq!(price(0, 1, 64.0, 100.0, alone), 2.0);
        assert_eq!(price(0, 1, 64.0, 300.0, alone), 4.0);
        assert_eq!(price(1, 1, 64.0, 800.0, alone), 20.0);
        assert_eq!(price(0, 1, 4.0, 300.0, alone), 20.25);
    }

    #[test]
    fn arithmetic_hides_a_store_and_a_stream_does_not() {
        assert_eq!(price(1, 0, 64.0, 10.0, OwnWork { arithmetic_cycles: 50.0, ..OwnWork::default() }), 50.0);
        assert_eq!(
            price(1, 0, 64.0, 10.0, OwnWork::moving(640.0, true, &Constants::from_array(ROUND))),
            60.0
        );
    }
}
