//! Which integers are not negative.
//!
//! Of `index % n`, tileiras keeps neighbours together only if it knows the sign. Assuming that of every
//! dividend would be wrong for negative ones, so the sign is followed from where it is known: program ids,
//! ranges, constants, loop counters and `tl.assume`. It is stated only where no launch can overflow it.
//!
//! A descriptor's offset needs less: one that overflows lies outside the tensor whether it is read as signed
//! or not. There only arithmetic that is meant to wrap around, as a hash's is, loses the sign.

use super::context::{Context, Index};
use crate::emit::types;
use crate::ir::Op;
use crate::options::Rule;
use cutile_ir::ir::{Attribute, Bounded, Value};

/// Stands for a value that is known only at the launch. It just tells offsets from hashes, and is never assumed.
const NOMINAL_SIZE: u64 = 1 << 14;

/// The most blocks along the first side of a grid, and along each of the others.
const MAX_GRID: [u64; 2] = [i32::MAX as u64, u16::MAX as u64];

/// `tile`, with its sign stated if that is known.
pub fn stated(context: &mut Context<'_>, tile: Value) -> Value {
    if !context.follows(Rule::Signs) || context.indices.get(&tile).is_none_or(|index| index.proved.is_none())
    {
        return tile;
    }
    context.builder.assume(tile, Attribute::Bounded(Bounded { lb: Some(0), ub: None }))
}

fn largest_of_its_type(context: &Context<'_>, tile: Value) -> u64 {
    (1 << (types::bits(context.builder.element(tile)) - 1)) - 1
}

/// Records that `tile` is not negative, for certain or unless it has overflowed.
pub fn note_unbounded(context: &mut Context<'_>, tile: Value, is_certain: bool) {
    let proved = is_certain.then(|| largest_of_its_type(context, tile));
    let index = context.indices.entry(tile).or_insert(Index { nominal: NOMINAL_SIZE, proved });
    index.proved = index.proved.or(proved);
}

/// Records whether `result`, which `op` yields, is not negative.
pub fn note(context: &mut Context<'_>, op: &Op, result: Value) {
    if !context.builder.element(result).is_integer() {
        return;
    }
    let fits = |largest: &u64| *largest <= largest_of_its_type(context, result);
    let nominal = largest(context, op, NOMINAL_SIZE, |index| Some(index.nominal)).filter(fits);
    let grid = MAX_GRID[usize::from(op.has_keyword("y") || op.has_keyword("z"))];
    let proved = largest(context, op, grid, |index| index.proved).filter(fits);
    if let Some(nominal) = nominal {
        context.indices.insert(result, Index { nominal, proved });
    }
}

/// From one of the two bounds of its operands, and that of the grid.
fn largest(context: &Context<'_>, op: &Op, grid: u64, bound: fn(&Index) -> Option<u64>) -> Option<u64> {
    let operand = |position: usize| {
        let tile = context.tile(op, *op.operands.get(position)?).ok()?;
        bound(context.indices.get(&tile)?)
    };
    match op.name.as_str() {
        "arith.constant" => op.constant()?.parse().ok(),
        "tt.make_range" if op.attributes.integer("start")? >= 0 => {
            op.attributes.integer("end")?.try_into().ok()
        }
        "tt.get_program_id" | "tt.get_num_programs" => Some(grid),
        "tt.splat" | "tt.broadcast" | "tt.expand_dims" | "tt.reshape" | "tt.trans" => operand(0),
        "arith.extsi" | "arith.extui" => operand(0),
        "arith.remsi" => Some(operand(0)?.min(operand(1).unwrap_or(u64::MAX))),
        "arith.addi" => operand(0)?.checked_add(operand(1)?),
        "arith.muli" => operand(0)?.checked_mul(operand(1)?),
        "arith.divsi" => operand(1).and(operand(0)),
        "arith.minsi" => Some(operand(0)?.min(operand(1)?)),
        "arith.maxsi" => Some(operand(0)?.max(operand(1)?)),
        "arith.select" => Some(operand(1)?.max(operand(2)?)),
        _ => None,
    }
}
