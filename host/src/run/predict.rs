//! How many spill instructions one launch will execute, from the cubin and the motif's trip counts.
//!
//! Compilers unroll, peel and pipeline the main loop, so the source's trip count is not the machine
//! loop's. The work is the same, though: the products in a loop's body show how many trips it stands for.

use crate::motif::problem::{Problem, Trips};
use tilespill_cubin::flow::Flow;
use tilespill_cubin::sass::Instruction;
use tilespill_cubin::{Body, Kernel, Origin};

/// The warps that Tile IR adds to a block to move data for the others.
const PRODUCER_WARPS: u32 = 4;

/// The warps of a block that hold the motif's values.
pub fn worker_warps(kernel: &Kernel<'_>, threads: u32) -> u32 {
    let warps = threads.div_ceil(32).max(1);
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
    let all_warps = u64::from(problem.grid[0]) * u64::from(problem.grid[1]) * u64::from(warps);
    let iterations = match problem.trips {
        Trips::Always(trips) => {
            let products_per_thread = problem.flops / 2 / (32 * all_warps);
            iterations(body, &flow, trips.into(), products_per_thread / u64::from(trips))
        }
        Trips::NoLoop | Trips::ByBlock => vec![None; flow.loops.len()],
    };
    let mut per_warp = 0;
    for spill in spills {
        let at = flow.block_at(spill.offset);
        let block = &flow.blocks[at];
        // In the motifs, a call is the slow path of a division or a root, which these inputs do not take.
        if block.calls {
            continue;
        }
        let Some(in_loop) = block.in_loop else {
            per_warp += 1;
            continue;
        };
        let runs = iterations[in_loop].ok_or("it spills in a loop whose trip count is not known")?;
        per_warp += if prefetches(body, &flow, at) { runs.saturating_sub(1) } else { runs };
    }
    Ok(per_warp * all_warps)
}

/// A part of a loop that can be skipped, and does none of the work, fetches the next trip's data.
fn prefetches(body: &Body<'_>, flow: &Flow, block: usize) -> bool {
    let can_be_skipped = block > 0 && flow.blocks[block - 1].successors == [block, block + 1];
    let mut instructions = body.code.instructions(flow.blocks[block].range.clone());
    can_be_skipped && instructions.all(|(_, found)| found.products() == 0 && !found.is_matrix_product())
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
fn iterations(body: &Body<'_>, flow: &Flow, trips: u64, products_per_trip: u64) -> Vec<Option<u64>> {
    let work = Work::of(body, flow);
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
    iterations
}
