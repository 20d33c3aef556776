//! What a kernel's spills cost when only its cubin is known, and not how long its loops run.

use super::model::{self, OwnWork, Residence};
use super::{executed::Executed, reuse};
use crate::occupancy::{HOPPER, Sm};
use crate::{Figures, Prices, figures::local_memory};
use serde::{Deserialize, Serialize};
use tilespill_cubin::{Kernel, Space, Traffic, sass::Access};
use tilespill_ptx::Arch;

/// The trips that each loop is taken to make.
pub const TRIPS: u64 = 32;

/// The spills of one warp, and its accesses to arrays inside loops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assumed {
    #[serde(flatten)]
    pub executed: Executed,
    /// If not, the counts need no assumption.
    pub in_loops: bool,
}

impl Assumed {
    /// `None` if there are none.
    pub fn of(kernel: &Kernel<'_>) -> Option<Self> {
        Self::with_trips(kernel, |_| TRIPS)
    }

    /// `trips` gives the count of each of the loops of its flow.
    pub fn with_trips(kernel: &Kernel<'_>, trips: impl Fn(usize) -> u64) -> Option<Self> {
        let body = &kernel.body;
        let spills = body.spills.as_deref().unwrap_or_default();
        let others = if kernel.frame_bytes > 0 { body.other_local_accesses() } else { &[] };
        let mut assumed = Self::default();
        if !spills.is_empty() || !others.is_empty() {
            let flow = body.flow();
            assumed.executed.reuse_bytes = reuse::bytes(body, flow);
            let matters = |access: &&Access| body.spills.is_err() || flow.depth_at(access.offset) > 0;
            for &access in spills.iter().chain(others.iter().filter(matters)) {
                assumed.in_loops |= flow.depth_at(access.offset) > 0;
                assumed.add_times(access, flow.runs(flow.block_at(access.offset), &trips));
            }
        }
        for callee in &kernel.callees {
            let [stores, loads] = local_memory::callee_spills(&callee.body);
            assumed
                .add_bytes(Space::Local, Traffic { store_bytes: stores.least(), load_bytes: loads.least() });
        }
        (assumed.executed.instructions > 0).then_some(assumed)
    }

    /// For an input that shows only bytes. They are taken to move a word at a time, outside any loop.
    pub fn of_bytes(figures: &Figures, of_callees: Traffic) -> Self {
        let local = Traffic {
            store_bytes: figures.spill_store_bytes.least(),
            load_bytes: figures.spill_load_bytes.least(),
        };
        let shared = Traffic {
            store_bytes: figures.shared_spill_store_bytes.least(),
            load_bytes: figures.shared_spill_load_bytes.least(),
        };
        let mut assumed = Self::default();
        assumed.add_bytes(Space::Local, local);
        assumed.add_bytes(Space::Local, of_callees);
        assumed.add_bytes(Space::Shared, shared);
        assumed
    }

    fn add_bytes(&mut self, space: Space, traffic: Traffic) {
        for (stores, bytes) in [(true, traffic.store_bytes), (false, traffic.load_bytes)] {
            self.add_times(Access { offset: 0, space, stores, bytes: 4 }, bytes.div_ceil(4).into());
        }
    }

    fn add_times(&mut self, access: Access, times: u64) {
        self.executed.add(access, times);
        self.executed.instructions = self.executed.moves();
    }

    /// The cycles that an SM would take for these moves of one block, with nothing else to do. A block does the same work
    /// however many threads it has, so builds of one kernel compare. With no block size, it is one warp.
    pub fn cycles_of_a_block(&self, figures: &Figures, arch: Option<Arch>, prices: &Prices) -> f64 {
        let sm = arch.and_then(Sm::of).unwrap_or(HOPPER);
        let own = OwnWork { is_a_stream: !self.in_loops, ..OwnWork::default() };
        let of_a_warp =
            model::cycles(&self.executed, Residence::of(figures, &self.executed, sm), own, &prices.constants);
        of_a_warp * f64::from(figures.threads.value().map_or(1, |threads| threads.div_ceil(32)))
    }
}
