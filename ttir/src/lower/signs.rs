//! Which integers are not negative.
//!
//! Of `index % n`, tileiras keeps neighbours together only if it knows the sign. Assuming that of every
//! dividend would be wrong for negative ones, so the sign is followed from where it is known: program ids,
//! ranges, constants, loop counters and `tl.assume`. Arithmetic that may be meant to wrap around, as a
//! hash's is, loses it.

use super::context::Context;
use crate::emit::types;
use crate::ir::Op;
use crate::options::Rule;
use cutile_ir::ir::{Attribute, Bounded, Value};

/// Stands for a value that is known only at the launch. It just tells offsets from hashes, and is never assumed.
const NOMINAL_SIZE: u64 = 1 << 14;

/// `tile`, with its sign stated if that is known.
pub fn stated(context: &mut Context<'_>, tile: Value) -> Value {
    if !context.follows(Rule::Signs) || !context.indices.contains_key(&tile) {
        return tile;
    }
    context.builder.assume(tile, Attribute::Bounded(Bounded { lb: Some(0), ub: None }))
}

/// Records that `tile` is not negative.
pub fn note_unbounded(context: &mut Context<'_>, tile: Value) {
    context.indices.entry(tile).or_insert(NOMINAL_SIZE);
}

/// Records whether `result`, which `op` yields, is not negative.
pub fn note(context: &mut Context<'_>, op: &Op, result: Value) {
    let element = context.builder.element(result);
    let sign_bit = 1 << (types::bits(element) - 1);
    if let Some(largest) = largest(context, op).filter(|largest| element.is_integer() && *largest < sign_bit)
    {
        context.indices.insert(result, largest);
    }
}

fn largest(context: &Context<'_>, op: &Op) -> Option<u64> {
    let operand = |position: usize| {
        let tile = context.tile(op, *op.operands.get(position)?).ok()?;
        context.indices.get(&tile).copied()
    };
    match op.name.as_str() {
        "arith.constant" => op.constant()?.parse().ok(),
        "tt.make_range" if op.attributes.integer("start")? >= 0 => {
            op.attributes.integer("end")?.try_into().ok()
        }
        "tt.get_program_id" | "tt.get_num_programs" => Some(NOMINAL_SIZE),
        "tt.splat" | "tt.broadcast" | "tt.expand_dims" | "tt.reshape" | "tt.trans" => operand(0),
        "arith.extsi" | "arith.extui" | "arith.remsi" => operand(0),
        "arith.addi" => operand(0)?.checked_add(operand(1)?),
        "arith.muli" => operand(0)?.checked_mul(operand(1)?),
        "arith.divsi" => operand(1).and(operand(0)),
        "arith.minsi" => Some(operand(0)?.min(operand(1)?)),
        "arith.maxsi" => Some(operand(0)?.max(operand(1)?)),
        "arith.select" => Some(operand(1)?.max(operand(2)?)),
        _ => None,
    }
}
