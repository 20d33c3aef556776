//! How much a kernel's spills slow it down, when only its cubin is known.
//!
//! The kernel's own work is counted from its code, at the same trips as its spills.

use super::assumed::{MANY_TRIPS, SpillCode, TRIPS};
use super::executed::Executed;
use super::model::{self, OwnWork, Residence};
use crate::{Figures, Prices, occupancy::Sm};
use std::collections::BTreeSet;
use tilespill_cubin::{Body, Kernel, flow::Flow, trips::Runs};
use tilespill_ptx::Arch;

/// A kernel's time over that of the same code without the spills.
#[derive(Clone, Copy, Debug)]
pub struct Slowdown {
    /// Where each loop whose length is not in the code makes [`TRIPS`] trips.
    pub assumed: f64,
    /// The least and the most at any plausible length of those loops.
    pub range: [f64; 2],
    pub spills: bool,
    pub trips_are_constant: bool,
}

/// `None` for an architecture that the model does not know.
pub fn of(kernel: &Kernel<'_>, figures: &Figures, arch: Arch, prices: &Prices) -> Option<Slowdown> {
    let sm = Sm::of(arch).filter(|_| kernel.body.code.readable())?;
    let Some(spill_code) = SpillCode::of(kernel) else {
        return Some(Slowdown { assumed: 1.0, range: [1.0; 2], spills: false, trips_are_constant: false });
    };
    let runs = Runs::of(kernel, &spill_code.flow);
    let at = |trips: &dyn Fn(usize) -> u64| {
        let code = WholeCode::of(&kernel.body, &spill_code.flow, &runs.at(trips), figures);
        ratio(spill_code.executed(&runs, trips), &code, figures, sm, prices)
    };
    let assumed = at(&|_| TRIPS);
    // The extremes are where every loop is short, or where one outweighs the rest.
    let unknown = BTreeSet::from_iter(runs.uncounted_loops().flat_map(|(_, loops)| loops));
    let extremes = unknown
        .iter()
        .map(|&&long| at(&|index| if index == long { MANY_TRIPS } else { 1 }))
        .chain([at(&|_| 1)]);
    let range = extremes.fold([assumed; 2], |[least, most], it| [least.min(it), most.max(it)]);
    Some(Slowdown { assumed, range, spills: true, trips_are_constant: unknown.is_empty() })
}

fn ratio(spills: Executed, code: &WholeCode, figures: &Figures, sm: Sm, prices: &Prices) -> f64 {
    let own = if code.moves_data_in_loops {
        // Tiles that a loop reads are shared between blocks, and so come from L2.
        OwnWork { loaded_bytes: code.global_bytes, ..OwnWork::default() }
    } else {
        OwnWork::moving(code.global_bytes, true, &prices.constants)
    };

    let with_spills = Executed { instructions: code.instructions, ..spills };
    let without =
        Executed { instructions: code.instructions.saturating_sub(spills.moves()), ..Executed::default() };
    let residence = Residence::of(figures, &spills, sm);
    let cycles = |executed| model::cycles(executed, residence, own, &prices.constants);
    cycles(&with_spills) / cycles(&without).max(1.0)
}

/// What one warp executes.
#[derive(Default)]
struct WholeCode {
    instructions: u64,
    global_bytes: f64,
    moves_data_in_loops: bool,
}

impl WholeCode {
    /// `runs` says how often each basic block runs.
    fn of(body: &Body<'_>, flow: &Flow, runs: &[u64], figures: &Figures) -> Self {
        let mut code = Self::default();
        let mut trips_with_tma = 0;
        for (offset, instruction) in body.instructions() {
            let times = runs[flow.block_at(offset)];
            code.instructions = code.instructions.saturating_add(times);
            code.add_data(f64::from(32 * instruction.global_bytes()), times);
            if instruction.loads_through_tma() {
                trips_with_tma = trips_with_tma.max(times);
            }
        }
        // The code does not show how much TMA loads. A trip can at most fill the block's shared memory.
        let warps = figures.threads.least().div_ceil(32).max(1);
        code.add_data(f64::from(figures.shared_bytes.least() / warps), trips_with_tma);
        code
    }

    fn add_data(&mut self, bytes: f64, times: u64) {
        self.global_bytes += bytes * times as f64;
        self.moves_data_in_loops |= bytes > 0.0 && times > 1;
    }
}
