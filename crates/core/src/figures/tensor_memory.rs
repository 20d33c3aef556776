//! The columns of tensor memory that a block takes.

use crate::{Figure, occupancy::TENSOR_MEMORY_COLUMNS};
use tilespill_cubin::{Kernel, tensor_memory};

/// The least that can be allocated.
const FEWEST_COLUMNS: u32 = 32;

/// `stated` is what its compiler says, which settles what the code leaves open.
pub fn columns(kernel: &Kernel<'_>, stated: Option<u32>) -> Figure<u32> {
    let in_code = in_code(&tensor_memory::allocations(kernel));
    match stated {
        Some(columns) if !in_code.is_known() => Figure::Known(columns),
        _ => in_code,
    }
}

fn in_code(allocations: &[Option<u32>]) -> Figure<u32> {
    let largest = allocations.iter().map(|columns| columns.unwrap_or(FEWEST_COLUMNS)).max().unwrap_or(0);
    let all_at_once = allocations.iter().try_fold(0_u32, |sum, &columns| Some(sum.saturating_add(columns?)));
    let why = match all_at_once {
        Some(_) => "it allocates tensor memory in several places, and may free some in between",
        None => "the amount of tensor memory that it allocates is not a constant in its code",
    };
    let most = all_at_once.unwrap_or(u32::MAX).min(TENSOR_MEMORY_COLUMNS).max(largest);
    Figure::between(largest, Some(most), why)
}
