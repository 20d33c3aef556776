//! What a kernel takes of tensor memory, where sm_100 and its kin keep the accumulators of matrix products.
//!
//! No attribute states the columns. `tcgen05.alloc` becomes a first try and then a loop that sleeps and tries
//! again, and that loop loads the count afresh, so it is read there.
//! The instruction is UTCATOMSWS, and a UMOV loads the count, in ptxas 12.8 to 13.4.
//!
//! `tcgen05.relinquish_alloc_permit` becomes UVIRTCOUNT. It counts only where no matrix multiplication
//! leads to it, since a block that gives its resources back at its end has kept others out until then.
//! All of this was read from compiled code, and has not been checked on a card.

use crate::{Body, Kernel, flow::BasicBlock};

/// The allocator's unit.
const COLUMNS_PER_UNIT: u32 = 32;

/// For each place where the kernel allocates, the columns, unless they are not a constant.
pub fn allocations(kernel: &Kernel<'_>) -> Vec<Option<u32>> {
    let mut found = Vec::new();
    for body in kernel.bodies().filter(|body| body.census.may_allocate_tensor_memory()) {
        if !body.instructions().any(|(_, instruction)| instruction.allocates_by().is_some()) {
            continue;
        }
        let flow = body.flow();
        let tries = flow.blocks.iter().filter_map(|block| allocation_in(body, block));
        let retries: Vec<Option<u32>> = tries.filter(|it| it.sleeps).map(|it| it.columns).collect();
        // In any other form, such as that of unoptimised code, only the fact of it is known.
        found.extend(if retries.is_empty() { vec![None] } else { retries });
    }
    found
}

struct Allocation {
    columns: Option<u32>,
    sleeps: bool,
}

fn allocation_in(body: &Body<'_>, block: &BasicBlock) -> Option<Allocation> {
    let mut constants = Vec::new();
    let mut sleeps = false;
    for (_, instruction) in body.code.instructions(block.range.clone()) {
        if let Some(register) = instruction.allocates_by() {
            let units =
                constants.iter().rfind(|(set, _)| *set == register).map(|&(_, units): &(u32, u32)| units);
            return Some(Allocation {
                columns: units.map(|units| units.saturating_mul(COLUMNS_PER_UNIT)),
                sleeps,
            });
        }
        constants.extend(instruction.uniform_constant());
        sleeps |= instruction.sleeps();
    }
    None
}

/// The virtual resources that a block still holds while it computes. A kernel that uses tensor memory starts with
/// all of an SM's, which keeps other blocks out until `tcgen05.relinquish_alloc_permit` gives them back.
pub fn virtual_resources_held(kernel: &Kernel<'_>) -> u32 {
    let at_its_start = kernel.virtual_resources;
    if at_its_start == 0 || gives_them_back_early(&kernel.body) { 0 } else { at_its_start }
}

/// Whether it does so at a place to which no matrix product leads.
fn gives_them_back_early(body: &Body<'_>) -> bool {
    let flow = body.flow();
    let products = body.instructions().filter(|(_, instruction)| instruction.is_matrix_product());
    let after_a_product = flow.reached_from(products.map(|(offset, _)| flow.block_at(offset)), |_| true);
    let mut places = body.instructions().filter(|(_, instruction)| instruction.frees_virtual_resources());
    places.any(|(offset, _)| !after_a_product.contains(&flow.block_at(offset)))
}
