//! Triton's `num_warps`. More warps bring more registers, until the SM has none left. From there on, fewer
//! warps keep fewer copies of the values that every thread needs.

use super::triton_option::{self, SetOption};
use super::{bounds, optimisation};
use crate::advise::variant::{Subject, Variant};
use tilespill_core::occupancy::{MAX_REGISTERS, MAX_THREADS, register_budget};

const OPTION: &str = "num_warps";

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    let Some(warps) = triton_option::current(subject, OPTION) else { return Vec::new() };
    let has_all_registers = register_budget(warps.saturating_mul(32), 1) < MAX_REGISTERS;
    let others =
        if has_all_registers { [warps.saturating_mul(2), warps / 2] } else { [warps * 2, warps * 4] };
    let mut variants = Vec::new();
    for value in others.into_iter().filter(|others| (1..=MAX_THREADS / 32).contains(others)) {
        let alone = Variant::of(SetOption { option: OPTION, value });
        // Left to itself, ptxas may take far fewer registers than the new block allows. A cap or -O1
        // stops that, and the search would not find them from a variant that is worse alone.
        let capped = alone.and(&bounds::whole_budget(32 * value, subject));
        let less_optimised = alone.and(&optimisation::lowest());
        variants.extend([alone, capped, less_optimised]);
    }
    variants
}
