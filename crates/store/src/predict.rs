//! Which instructions one launch will execute, from the cubin and the motif's trip counts.
//!
//! Compilers unroll, peel and pipeline the main loop, so the source's trip count is not the machine
//! loop's. The work is the same, though: the products in a loop's body show how many trips it stands for.

use std::collections::{BTreeMap, HashSet};
use tilespill_core::cost::{executed::Executed, model::PRODUCER_WARPS, reuse};
use tilespill_cubin::sass::{Access, INSTRUCTION_BYTES, Instruction};
use tilespill_cubin::{Body, Kernel, Origin, Space, flow::Flow};
use tilespill_motifs::{Problem, problem::Trips};
use tilespill_ptx::setmaxnreg::Trade;

/// The warps of a block that hold the motif's values.
pub fn worker_warps(kernel: &Kernel<'_>, problem: &Problem, threads: u32) -> u32 {
    let warps = threads.div_ceil(32).saturating_sub(problem.producer_warps).max(1);
    let hands_over = || kernel.body.instructions().any(|(_, instruction)| instruction.uses_mbarrier());
    let has_producers = kernel.origin == Origin::TileIr && warps > PRODUCER_WARPS && hands_over();
    let workers = if has_producers { warps - PRODUCER_WARPS } else { warps };
    WorkerRoles::of(kernel).map_or(workers, |roles| (workers * roles.sharing_the_work / roles.count()).max(1))
}

/// Tile IR may give each warpgroup of workers code of its own: the main loop to one, say, and the epilogue to another.
struct WorkerRoles {
    blocks_of_each: Vec<HashSet<usize>>,
    /// Those that multiply in a loop, or all if the products are left to the producers.
    sharing_the_work: u32,
}

impl WorkerRoles {
    /// `None` if all workers run the same code.
    fn of(kernel: &Kernel<'_>) -> Option<Self> {
        if kernel.origin != Origin::TileIr {
            return None;
        }
        let (body, flow) = (&kernel.body, kernel.body.flow());
        let blocks_of_each = blocks_of_roles(body, flow, |trade| matches!(trade, Trade::RaiseTo(_)));
        if blocks_of_each.len() < 2 {
            return None;
        }
        let work = Work::of(body, flow);
        let multiplies = |&at: &usize| flow.blocks[at].in_loop.is_some_and(|index| work.in_loops[index] > 0);
        let multiplying = blocks_of_each.iter().filter(|blocks| blocks.iter().any(multiplies)).count();
        let sharing_the_work = if multiplying > 0 { multiplying } else { blocks_of_each.len() } as u32;
        Some(Self { blocks_of_each, sharing_the_work })
    }

    fn count(&self) -> u32 {
        self.blocks_of_each.len() as u32
    }
}

const UNKNOWN_TRIPS: &str = "it spills in a loop whose trip count is not known";

/// How often warps run each basic block of a kernel in one launch.
pub struct Runs<'a> {
    body: &'a Body<'a>,
    flow: &'a Flow,
    /// `None` in a loop whose trip count is not known.
    of_blocks: Vec<Option<u64>>,
}

impl<'a> Runs<'a> {
    /// `warps` share the work of one block of the grid.
    pub fn of(kernel: &'a Kernel<'a>, problem: &Problem, warps: u32) -> Self {
        let body = &kernel.body;
        let flow = body.flow();
        let mut work = Work::of(body, flow);
        if let Trips::Beside { other_products, .. } = problem.trips {
            work.outside = work.outside.saturating_sub(other_products.into());
        }
        let [columns, rows] = problem.grid.map(u64::from);
        let products_per_thread = problem.flops / 2 / (32 * columns * rows * u64::from(warps));
        let iterations_for =
            |trips: u32| iterations(body, flow, &work, trips.into(), products_per_thread / u64::from(trips));
        // Each is some blocks of the grid, with how often their loops run.
        let parts_of_the_grid = match &problem.trips {
            Trips::NoLoop | Trips::Unstated => vec![(columns * rows, Vec::new())],
            Trips::Always(trips) | Trips::Beside { trips, .. } => {
                vec![(columns * rows, iterations_for(*trips))]
            }
            Trips::ByBlock(trips) => trips.iter().map(|&trips| (rows, iterations_for(trips))).collect(),
        };
        let warps_in_roles = warps_in_roles(kernel, problem, warps);

        let mut of_blocks = Vec::new();
        for at in 0..flow.blocks.len() {
            let warps = u64::from(*warps_in_roles.get(&at).unwrap_or(&warps));
            let in_each_part = parts_of_the_grid.iter().map(|(blocks, iterations)| {
                Some(blocks * warps * runs_by_a_warp(body, flow, at, iterations)?)
            });
            of_blocks.push(in_each_part.sum());
        }
        Self { body, flow, of_blocks }
    }

    fn at(&self, access: &Access) -> Result<u64, String> {
        self.of_blocks[self.flow.block_at(access.offset)].ok_or(UNKNOWN_TRIPS.into())
    }

    /// Warp-level instructions, as Nsight Compute counts them.
    pub fn spill_instructions(&self) -> Result<u64, String> {
        let spills = self.body.spills.as_ref().map_err(ToString::to_string)?;
        spills.iter().map(|spill| self.at(spill)).sum()
    }

    /// A loop of unknown length that touches no frame is left out.
    pub fn executed(&self, problem: &Problem) -> Result<Executed, String> {
        if problem.trips == Trips::Unstated {
            return Err("the trip counts of its loops are not known".into());
        }
        let mut accesses = self.body.accesses(Space::Local);
        if problem.has_frames_in_shared {
            accesses.extend(self.body.accesses(Space::Shared));
        } else {
            let spills = self.body.spills.as_ref().map_err(ToString::to_string)?;
            accesses.extend(spills.iter().filter(|spill| spill.space == Space::Shared));
        }
        let mut executed =
            Executed { reuse_bytes: reuse::bytes(self.body, self.flow), ..Executed::default() };
        for access in accesses {
            executed.add(access, self.at(&access)?);
        }
        for (block, runs) in self.flow.blocks.iter().zip(&self.of_blocks) {
            let length = block.range.len() as u64 / u64::from(INSTRUCTION_BYTES);
            executed.instructions += length * runs.unwrap_or(0);
        }
        Ok(executed)
    }
}

/// The warps that run each block which is not for all of the `warps` that share the work.
fn warps_in_roles(kernel: &Kernel<'_>, problem: &Problem, warps: u32) -> BTreeMap<usize, u32> {
    let mut in_roles = BTreeMap::new();
    let mut give = |roles: Vec<HashSet<usize>>, warps: u32| {
        in_roles.extend(roles.into_iter().flatten().map(|block| (block, warps)));
    };
    if let Some(roles) = WorkerRoles::of(kernel) {
        give(roles.blocks_of_each, warps / roles.sharing_the_work);
    }
    if problem.producer_warps > 0 {
        let gives_up = |trade| matches!(trade, Trade::LowerTo(_));
        give(blocks_of_roles(&kernel.body, kernel.body.flow(), gives_up), problem.producer_warps);
    }
    in_roles
}

/// For each role that starts with such a trade of registers, the blocks that it reaches before the next trade.
fn blocks_of_roles(body: &Body<'_>, flow: &Flow, starts_one: fn(Trade) -> bool) -> Vec<HashSet<usize>> {
    let in_its_block =
        |(offset, found): (u32, Instruction)| Some((flow.block_at(offset), found.register_trade()?));
    let trades: BTreeMap<usize, Trade> = body.instructions().filter_map(in_its_block).collect();
    let role_from = |start: usize| flow.reached_from([start], |next| !trades.contains_key(&next));
    trades.iter().filter(|(_, trade)| starts_one(**trade)).map(|(&start, _)| role_from(start)).collect()
}

/// `iterations` says for each loop how often its body runs.
fn runs_by_a_warp(body: &Body<'_>, flow: &Flow, at: usize, iterations: &[Option<u64>]) -> Option<u64> {
    let block = &flow.blocks[at];
    let mut in_loop = block.in_loop;
    // In the motifs, a call is the slow path of a division or a root, which these inputs do not take.
    if block.calls {
        return Some(0);
    }
    // Each wait is taken to end at its first try. A copy that lies out of line is only for further tries.
    if is_a_wait(body, flow, at) {
        if !is_entered_from_above(flow, at) {
            return Some(0);
        }
        in_loop = in_loop.and_then(|wait| flow.loops[wait].parent);
    }
    let Some(in_loop) = in_loop else { return Some(1) };
    let runs = iterations.get(in_loop).copied().flatten()?;
    Some(if prefetches(body, flow, at) { runs.saturating_sub(1) } else { runs })
}

/// A loop of one block that does none of the work, and tests an mbarrier.
fn is_a_wait(body: &Body<'_>, flow: &Flow, block: usize) -> bool {
    let in_loop = flow.blocks[block].in_loop;
    let is_alone = || flow.blocks.iter().filter(|other| other.in_loop == in_loop).count() == 1;
    in_loop.is_some() && uses_mbarrier(body, flow, block) && is_alone() && is_idle(body, flow, block)
}

fn is_entered_from_above(flow: &Flow, block: usize) -> bool {
    block > 0 && flow.blocks[block - 1].successors.contains(&block)
}

fn uses_mbarrier(body: &Body<'_>, flow: &Flow, block: usize) -> bool {
    body.code.instructions(flow.blocks[block].range.clone()).any(|(_, found)| found.uses_mbarrier())
}

fn is_idle(body: &Body<'_>, flow: &Flow, block: usize) -> bool {
    let mut instructions = body.code.instructions(flow.blocks[block].range.clone());
    instructions.all(|(_, found)| found.products() == 0 && !found.is_matrix_product())
}

/// A part of a loop that can be skipped, and does none of the work, fetches the next trip's data.
fn prefetches(body: &Body<'_>, flow: &Flow, block: usize) -> bool {
    let can_be_skipped = block > 0 && flow.blocks[block - 1].successors[..] == [block, block + 1];
    can_be_skipped && is_idle(body, flow, block)
}

/// The products in a function's code: matrix instructions if it has any, and else f32 products.
struct Work {
    on_tensor_cores: bool,
    /// In each loop's own blocks, without those of the loops inside it.
    in_loops: Vec<u64>,
    outside: u64,
}

impl Work {
    fn of(body: &Body<'_>, flow: &Flow) -> Self {
        let on_tensor_cores = body.instructions().any(|(_, instruction)| instruction.is_matrix_product());
        let weight = |(_, instruction): (u32, Instruction)| -> u64 {
            if on_tensor_cores {
                instruction.is_matrix_product().into()
            } else {
                instruction.products().into()
            }
        };
        let mut work = Self { on_tensor_cores, in_loops: vec![0; flow.loops.len()], outside: 0 };
        for block in &flow.blocks {
            let products: u64 = body.code.instructions(block.range.clone()).map(weight).sum();
            match block.in_loop {
                Some(index) => work.in_loops[index] += products,
                None => work.outside += products,
            }
        }
        work
    }
}

/// How often a warp runs each loop's body, where its work shows it.
fn iterations(
    body: &Body<'_>,
    flow: &Flow,
    work: &Work,
    trips: u64,
    products_per_trip: u64,
) -> Vec<Option<u64>> {
    let mut iterations = vec![None; flow.loops.len()];
    let busiest = (0..flow.loops.len()).max_by_key(|&index| work.in_loops[index]);
    let Some(main) = busiest.filter(|&index| work.in_loops[index] > 0) else { return iterations };
    let in_main = work.in_loops[main];

    // The shapes of matrix instructions are not decoded, so their loop is taken to be one trip long.
    let per_trip = if work.on_tensor_cores { in_main } else { products_per_trip.max(1) };
    // Whole trips outside any loop were peeled, unless they are the leftovers of unrolling.
    let is_unrolled = in_main >= 2 * per_trip;
    let peeled = if is_unrolled { 0 } else { work.outside / per_trip };
    let trips_in_loops = trips.saturating_sub(peeled);
    let products_due = trips_in_loops * per_trip;
    // A body may hold a few products beyond the motif's own.
    let useful = if in_main >= per_trip { in_main - in_main % per_trip } else { in_main };
    iterations[main] = Some(products_due / useful);

    // What an unrolled loop leaves over is done by a second one.
    let remainder = (0..flow.loops.len()).find(|&index| index != main && work.in_loops[index] >= per_trip);
    if let Some(index) = remainder {
        iterations[index] = Some(products_due % useful / work.in_loops[index]);
    }
    // A loop round the main one runs once for each trip.
    if let Some(outer) = flow.loops[main].parent {
        iterations[outer] = Some(trips_in_loops);
    }
    // Other warps feed the main loop, or take from it, in loops of their own that mbarriers keep in step.
    for (at, block) in flow.blocks.iter().enumerate() {
        if let Some(index) = block.in_loop.filter(|&index| flow.loops[index].parent.is_none())
            && uses_mbarrier(body, flow, at)
        {
            iterations[index].get_or_insert(trips_in_loops);
        }
    }
    iterations
}
