//! How many spill instructions one launch will execute, from the cubin and the motif's trip counts.

use crate::cubin::{Kernel, flow::Flow};
use crate::motif::Workload;

/// Warp-level instructions, as Nsight Compute counts them. `warps` share the work of one block.
pub fn spill_instructions(kernel: &Kernel<'_>, workload: &Workload, warps: u32) -> Result<u64, String> {
    let spills = kernel.spills.as_ref().ok_or(crate::figures::UNMARKED)?;
    if spills.is_empty() {
        return Ok(0);
    }
    let flow = Flow::of(kernel);
    let blocks = f64::from(workload.grid[0]) * f64::from(workload.grid[1]);
    let mut total = 0.0;
    for spill in spills {
        let block = &flow.blocks[flow.block_at(spill.offset)];
        total += match (block.in_loop, workload.trips) {
            _ if block.calls => 0.0,
            (None, _) => 1.0,
            (Some(_), Some(trips)) => f64::from(trips),
            (Some(_), None) => return Err("it spills in a loop whose trip count is not known".into()),
        };
    }
    Ok((total * blocks * f64::from(warps)).round() as u64)
}
