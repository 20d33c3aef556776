//! How many spill instructions one launch will execute, from the cubin and the motif's trip counts.
//!
//! Compilers unroll, peel and pipeline the main loop, so the source's trip count is not the machine
//! loop's. The work is the same, though: the products in a loop's body show how many trips it stands for.

use crate::cubin::{Kernel, Origin, flow::Flow, sass::Instruction};
use crate::motif::Workload;

/// The warps that Tile IR adds to a block to move data for the others.
const PRODUCER_WARPS: u32 = 4;

/// The warps of a block that hold the motif's values.
pub fn worker_warps(kernel: &Kernel<'_>, threads: u32) -> u32 {
    let warps = threads.div_ceil(32).max(1);
    let hands_over = || kernel.own_instructions().any(|(_, instruction)| instruction.uses_mbarrier());
    if kernel.origin == Origin::TileIr && warps > PRODUCER_WARPS && hands_over() {
        warps - PRODUCER_WARPS
    } else {
        warps
    }
}

/// Warp-level instructions, as Nsight Compute counts them. `warps` share the work of one block.
pub fn spill_instructions(kernel: &Kernel<'_>, workload: &Workload, warps: u32) -> Result<u64, String> {
    let spills = kernel.spills.as_ref().ok_or(crate::figures::UNMARKED)?;
    if spills.is_empty() {
        return Ok(0);
    }
    let flow = Flow::of(kernel);
    let all_warps = u64::from(workload.grid[0]) * u64::from(workload.grid[1]) * u64::from(warps);
    let iterations = workload.trips.map_or_else(Vec::new, |trips| {
        let per_trip = workload.flops / 2 / (32 * all_warps) / u64::from(trips);
        iterations(kernel, &flow, trips.into(), per_trip)
    });
    let mut total = 0;
    for spill in spills {
        let at = flow.block_at(spill.offset);
        let block = &flow.blocks[at];
        // A part of the loop that can be skipped and does none of the work fetches the next trip's data.
        let skippable = at > 0 && flow.blocks[at - 1].successors == [at, at + 1];
        let prefetches = skippable
            && kernel
                .code
                .instructions(block.range.clone())
                .all(|(_, found)| found.products() == 0 && !found.is_matrix_product());
        total += match block.in_loop {
            // The slow path of a division or a root is not taken on these inputs.
            _ if block.calls => 0,
            None => 1,
            Some(index) => iterations
                .get(index)
                .copied()
                .flatten()
                .ok_or("it spills in a loop whose trip count is not known")?
                .saturating_sub(prefetches.into()),
        };
    }
    Ok(total * all_warps)
}

/// How often a warp runs each loop's body, where its work shows it.
fn iterations(kernel: &Kernel<'_>, flow: &Flow, trips: u64, products_per_trip: u64) -> Vec<Option<u64>> {
    let on_tensor_cores = kernel.own_instructions().any(|(_, instruction)| instruction.is_matrix_product());
    let weight = |instruction: Instruction| {
        if on_tensor_cores {
            instruction.is_matrix_product().into()
        } else {
            u64::from(instruction.products())
        }
    };
    let (mut work, mut outside) = (vec![0; flow.loops.len()], 0);
    for block in &flow.blocks {
        *block.in_loop.map_or(&mut outside, |index| &mut work[index]) +=
            kernel.code.instructions(block.range.clone()).map(|(_, found)| weight(found)).sum::<u64>();
    }
    let mut iterations = vec![None; work.len()];
    let Some((main, &body)) =
        work.iter().enumerate().filter(|(_, body)| **body > 0).max_by_key(|(_, body)| **body)
    else {
        return iterations;
    };
    // The shapes of matrix instructions are not decoded, so their loop is taken to be one trip long.
    let per_trip = if on_tensor_cores { body } else { products_per_trip.max(1) };
    let remainder = (0..work.len()).find(|&index| index != main && work[index] >= per_trip);
    // Whole trips outside any loop were peeled, unless they are the leftovers of unrolling.
    let peeled = if body >= 2 * per_trip { 0 } else { outside / per_trip };
    let due = trips.saturating_sub(peeled) * per_trip;
    // A body may hold a few products beyond the motif's own.
    let useful = if body >= per_trip { body / per_trip * per_trip } else { body };
    iterations[main] = Some(due / useful);
    if let Some(index) = remainder {
        iterations[index] = Some(due % useful / work[index]);
    }
    if let Some(outer) = flow.loops[main].parent {
        iterations[outer] = Some(trips.saturating_sub(peeled));
    }
    iterations
}
