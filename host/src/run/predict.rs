//! How many spill instructions one launch will execute, from the cubin and the motif's trip counts.
//!
//! Compilers unroll, peel and pipeline the main loop, so the source's trip count is not the machine
//! loop's. The work is the same, though: the products in a loop's body show how many trips it stands for.

use crate::motif::problem::{Problem, Trips};
use std::collections::HashSet;
use tilespill_cubin::flow::Flow;
use tilespill_cubin::sass::{Access, Instruction};
use tilespill_cubin::{Body, Kernel, Origin};
use tilespill_ptx::setmaxnreg::Trade;

/// The warps that Tile IR adds to a block to move data for the others.
const PRODUCER_WARPS: u32 = 4;

/// The warps of a block that hold the motif's values.
pub fn worker_warps(kernel: &Kernel<'_>, problem: &Problem, threads: u32) -> u32 {
    let warps = threads.div_ceil(32).saturating_sub(problem.producer_warps).max(1);
    let hands_over = || kernel.body.instructions().any(|(_, instruction)| instruction.uses_mbarrier());
    let has_producers = kernel.origin == Origin::TileIr && warps > PRODUCER_WARPS && hands_over();
    if has_producers { warps - PRODUCER_WARPS } else { warps }
}

/// Warp-level instructions, as Nsight Compute counts them. `warps` share the work of one block.
pub fn spill_instructions(kernel: &Kernel<'_>, problem: &Problem, warps: u32) -> Result<u64, String> {
    let body = &kernel.body;
    let spills = body.spills.as_ref().map_err(ToString::to_string)?;
    if spills.is_empty() {
        return Ok(0);
    }
    let flow = Flow::of(body);
    let work = Work::of(body, &flow);
    let columns = problem.grid[0];
    let warps_in_a_column = u64::from(problem.grid[1]) * u64::from(warps);
    let products_per_thread = problem.flops / 2 / (32 * u64::from(columns) * warps_in_a_column);
    let of_producers =
        if problem.producer_warps > 0 { blocks_of_producers(body, &flow) } else { HashSet::new() };
    let (producers, workers): (Vec<Access>, Vec<Access>) =
        spills.iter().partition(|spill| of_producers.contains(&flow.block_at(spill.offset)));
    let in_a_block = |iterations: &[Option<u64>]| -> Result<u64, String> {
        let by_a_worker = executed_by_a_warp(body, &flow, &workers, iterations)?;
        let by_a_producer = executed_by_a_warp(body, &flow, &producers, iterations)?;
        Ok(u64::from(warps) * by_a_worker + u64::from(problem.producer_warps) * by_a_producer)
    };
    let with_trips = |trips: u32| {
        in_a_block(&iterations(body, &flow, &work, trips.into(), products_per_thread / u64::from(trips)))
    };
    let in_all_columns = match &problem.trips {
        Trips::NoLoop => u64::from(columns) * in_a_block(&[])?,
        Trips::Always(trips) => u64::from(columns) * with_trips(*trips)?,
        Trips::ByBlock(trips) => trips.iter().copied().map(with_trips).sum::<Result<u64, String>>()?,
    };
    Ok(in_all_columns * u64::from(problem.grid[1]))
}

/// Those that can be reached from where registers are given up.
fn blocks_of_producers(body: &Body<'_>, flow: &Flow) -> HashSet<usize> {
    let gives_up = |found: &Instruction| matches!(found.register_trade(), Some(Trade::LowerTo(_)));
    let trades = body.instructions().filter(|(_, found)| gives_up(found));
    let mut waiting: Vec<usize> = trades.map(|(offset, _)| flow.block_at(offset)).collect();
    let mut reached = HashSet::new();
    while let Some(block) = waiting.pop() {
        if reached.insert(block) {
            waiting.extend(&flow.blocks[block].successors);
        }
    }
    reached
}

/// `iterations` says for each loop how often its body runs.
fn executed_by_a_warp(
    body: &Body<'_>,
    flow: &Flow,
    spills: &[Access],
    iterations: &[Option<u64>],
) -> Result<u64, String> {
    let mut executed = 0;
    for spill in spills {
        let at = flow.block_at(spill.offset);
        let block = &flow.blocks[at];
        let mut in_loop = block.in_loop;
        // In the motifs, a call is the slow path of a division or a root, which these inputs do not take.
        if block.calls {
            continue;
        }
        // Each wait is taken to end at its first try. A copy that lies out of line is only for further tries.
        if is_a_wait(body, flow, at) {
            if !is_entered_from_above(flow, at) {
                continue;
            }
            in_loop = in_loop.and_then(|wait| flow.loops[wait].parent);
        }
        let Some(in_loop) = in_loop else {
            executed += 1;
            continue;
        };
        let runs = iterations.get(in_loop).copied().flatten();
        let runs = runs.ok_or("it spills in a loop whose trip count is not known")?;
        executed += if prefetches(body, flow, at) { runs.saturating_sub(1) } else { runs };
    }
    Ok(executed)
}

/// A loop of one block that does none of the work, and tests an mbarrier.
fn is_a_wait(body: &Body<'_>, flow: &Flow, block: usize) -> bool {
    let is_alone =
        flow.blocks.iter().filter(|other| other.in_loop == flow.blocks[block].in_loop).count() == 1;
    flow.blocks[block].in_loop.is_some()
        && is_alone
        && uses_mbarrier(body, flow, block)
        && is_idle(body, flow, block)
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
    let can_be_skipped = block > 0 && flow.blocks[block - 1].successors == [block, block + 1];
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
