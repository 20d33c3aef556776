//! The spills that a warp of any kernel executes, from its cubin and, where there is one, its launch.

use super::{executed::Executed, reuse};
use crate::{Figures, figures::local_memory, workload::Workload};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeSet;
use tilespill_cubin::sass::{Access, INSTRUCTION_BYTES};
use tilespill_cubin::{Kernel, Space, Traffic, flow::Flow, trips, trips::Runs};

/// The nominal trips of a loop that has no count, by which kernels are ranked.
pub const TRIPS: u64 = 32;
/// The most trips that such a loop may plausibly make. The fewest is one.
pub const MANY_TRIPS: u64 = 1024;

/// The spills of the mean warp, and its accesses to arrays inside loops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assumed {
    /// At [`TRIPS`] trips of each loop that has no count.
    #[serde(flatten)]
    pub executed: Executed,
    /// If not, the counts need no assumption.
    pub in_loops: bool,
    /// `None` outside loops. Earlier releases did not store it either, and took every loop to make [`TRIPS`] trips.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loops: Option<Loops>,
}

/// The loops that hold a kernel's spills.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loops {
    /// Whether the code or the launch gives the trips of one of them.
    pub any_counted: bool,
    /// The instructions that a warp executes besides its spills.
    pub work: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uncounted: Option<Uncounted>,
}

impl Loops {
    pub fn uncounted_depth(self) -> u32 {
        self.uncounted.map_or(0, |uncounted| uncounted.depth)
    }
}

/// What the loops without a count leave open.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Uncounted {
    /// The most loops without a count that lie round one spill.
    pub depth: u32,
    /// At one trip of each.
    pub least: Extreme,
    /// At [`MANY_TRIPS`] of the outermost.
    pub most: Extreme,
}

/// What a warp executes at one end of the range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extreme {
    #[serde(flatten)]
    pub executed: Executed,
    pub work: u64,
}

impl Assumed {
    /// `None` if there are none. `launch` must fit the kernel's parameters.
    pub fn of(kernel: &Kernel<'_>, launch: Option<&Workload>) -> Option<Self> {
        let code = SpillCode::of(kernel)?;
        Some(code.assumed(&match launch {
            Some(workload) => {
                Runs::in_launch(kernel, &code.flow, &workload.known_launch(kernel), &code.blocks())
            }
            None if code.is_in_loops() => Runs::of(kernel, &code.flow),
            None => Runs::uncounted(&code.flow),
        }))
    }

    /// The same with no loop counted, which spares a run through the code.
    pub fn uncounted(kernel: &Kernel<'_>) -> Option<Self> {
        SpillCode::of(kernel).map(|code| code.assumed(&Runs::uncounted(&code.flow)))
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
        let mut executed = Executed::default();
        add_bytes(&mut executed, Space::Local, local);
        add_bytes(&mut executed, Space::Local, of_callees);
        add_bytes(&mut executed, Space::Shared, shared);
        Self { executed, ..Self::default() }
    }

    /// Whether its counts rest on [`TRIPS`].
    pub fn is_nominal(&self) -> bool {
        self.in_loops && self.loops.is_none_or(|loops| loops.uncounted.is_some())
    }
}

fn add_bytes(executed: &mut Executed, space: Space, traffic: Traffic) {
    for (stores, bytes) in [(true, traffic.store_bytes), (false, traffic.load_bytes)] {
        executed.add(Access { offset: 0, space, stores, bytes: 4 }, bytes.div_ceil(4).into());
    }
    executed.instructions = executed.moves();
}

/// Their marked spills, each once.
fn of_callees(kernel: &Kernel<'_>) -> Executed {
    let mut executed = Executed::default();
    for callee in &kernel.callees {
        let [stores, loads] = local_memory::callee_spills(&callee.body);
        add_bytes(
            &mut executed,
            Space::Local,
            Traffic { store_bytes: stores.least(), load_bytes: loads.least() },
        );
    }
    executed
}

/// The instructions of a kernel that its cost counts.
pub(super) struct SpillCode<'k> {
    pub flow: Cow<'k, Flow>,
    /// Each with its basic block.
    accesses: Vec<(usize, Access)>,
    reuse_bytes: Option<u32>,
    of_callees: Executed,
}

impl<'k> SpillCode<'k> {
    /// `None` if there are none.
    pub fn of(kernel: &'k Kernel<'_>) -> Option<Self> {
        let body = &kernel.body;
        let spills = body.spills.as_deref().unwrap_or_default();
        let others = if kernel.frame_bytes > 0 { body.other_local_accesses() } else { &[] };
        let of_callees = of_callees(kernel);
        if spills.is_empty() && others.is_empty() && of_callees.instructions == 0 {
            return None;
        }
        let flow = trips::flow_of(body);
        let matters = |access: &&Access| body.spills.is_err() || flow.depth_at(access.offset) > 0;
        let counted = spills.iter().chain(others.iter().filter(matters));
        let accesses = Vec::from_iter(counted.map(|&access| (flow.block_at(access.offset), access)));
        (!accesses.is_empty() || of_callees.instructions > 0).then(|| Self {
            reuse_bytes: reuse::bytes(body, &flow),
            of_callees,
            accesses,
            flow,
        })
    }

    fn is_in_loops(&self) -> bool {
        self.accesses.iter().any(|&(block, _)| self.flow.blocks[block].in_loop.is_some())
    }

    fn assumed(&self, runs: &Runs) -> Assumed {
        let in_loops = self.is_in_loops();
        Assumed {
            executed: self.executed(runs, |_| TRIPS),
            in_loops,
            loops: in_loops.then(|| self.loops(runs)),
        }
    }

    fn blocks(&self) -> BTreeSet<usize> {
        self.accesses.iter().map(|&(block, _)| block).collect()
    }

    /// Of the mean warp, where `trips` gives the count of each loop that has none.
    pub fn executed(&self, runs: &Runs, trips: impl Fn(usize) -> u64) -> Executed {
        let of_blocks = runs.at(trips);
        let mut of_all = Executed { reuse_bytes: self.reuse_bytes, ..Executed::default() };
        for &(block, access) in &self.accesses {
            of_all.add(access, of_blocks[block]);
        }
        of_all.instructions = of_all.moves();
        of_all.mean_over(runs.warps).and(&self.of_callees)
    }

    fn loops(&self, runs: &Runs) -> Loops {
        let blocks = self.blocks();
        let nests = Vec::from_iter(runs.uncounted_loops().filter(|(block, _)| blocks.contains(block)));
        let holding = BTreeSet::from_iter(nests.iter().flat_map(|(_, loops)| *loops));
        let outermost = BTreeSet::from_iter(nests.iter().filter_map(|(_, loops)| loops.last()));
        // A loop that holds no move keeps its nominal trips, as it does in the builds that this one is compared with.
        let at = |trips: u64, varied: &BTreeSet<&usize>| {
            let trips = |index| if varied.contains(&index) { trips } else { TRIPS };
            Extreme { executed: self.executed(runs, trips), work: self.work(runs, trips) }
        };
        let depth = nests.iter().map(|(_, loops)| loops.len() as u32).max().filter(|&depth| depth > 0);
        Loops {
            any_counted: nests
                .iter()
                .any(|&(block, loops)| loops.len() < self.flow.loops_round(block).count()),
            work: self.work(runs, |_| TRIPS),
            uncounted: depth.map(|depth| Uncounted {
                depth,
                least: at(1, &holding),
                most: at(MANY_TRIPS, &outermost),
            }),
        }
    }

    /// The other instructions that the mean warp executes.
    fn work(&self, runs: &Runs, trips: impl Fn(usize) -> u64) -> u64 {
        let mut lengths = Vec::from_iter(
            self.flow.blocks.iter().map(|block| block.range.len() as u64 / u64::from(INSTRUCTION_BYTES)),
        );
        for &(block, _) in &self.accesses {
            lengths[block] = lengths[block].saturating_sub(1);
        }
        let of_blocks =
            lengths.into_iter().zip(runs.at(trips)).map(|(length, times)| times.saturating_mul(length));
        of_blocks.fold(0, u64::saturating_add) / runs.warps
    }
}
