//! How much a kernel's spills slow it down, when only its cubin is known.
//!
//! The kernel's own work is counted from its code, at the same assumed trips as its spills. In a kernel with one hot loop
//! that assumption nearly cancels.

use super::assumed::{Assumed, TRIPS};
use super::executed::Executed;
use super::model::{self, OwnWork, Residence};
use crate::base::figure::Figure;
use crate::figures::Figures;
use crate::occupancy::Sm;
use crate::prices::Prices;
use tilespill_cubin::{Body, Kernel, flow::Flow};
use tilespill_ptx::Arch;

/// Its time over that of the same code without the spills.
pub fn of(kernel: &Kernel<'_>, figures: &Figures, arch: Arch, prices: &Prices) -> Figure<f64> {
    let Some(sm) = Sm::of(arch).filter(|_| kernel.body.code.readable()) else {
        return Figure::unknown(format!("the cost model does not know {arch}"));
    };
    let Some(Assumed { executed: spills, .. }) = Assumed::of(kernel) else { return Figure::Known(1.0) };
    let code = WholeCode::of(&kernel.body, figures);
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
    Figure::Known(cycles(&with_spills) / cycles(&without).max(1.0))
}

/// What one warp executes.
#[derive(Default)]
struct WholeCode {
    instructions: u64,
    global_bytes: f64,
    moves_data_in_loops: bool,
}

impl WholeCode {
    fn of(body: &Body<'_>, figures: &Figures) -> Self {
        let flow = Flow::of(body);
        let mut code = Self::default();
        let mut trips_with_tma = 0;
        for (offset, instruction) in body.instructions() {
            let times = TRIPS.saturating_pow(flow.depth_at(offset));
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
