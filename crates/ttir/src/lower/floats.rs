//! Arithmetic on floats, in the math mode that Triton's PTX has.

use super::{context::Context, integers};
use crate::emit::attributes::{Named, flag, rounding, to_nearest};
use crate::error::Result;
use crate::ir::Op;
use crate::options::{Flush, Rule};
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{ComparisonOrdering, RoundingMode, ScalarType, Value};

pub fn lower(context: &mut Context<'_>, op: &Op) -> Result<Option<Value>> {
    Ok(Some(match op.name.as_str() {
        "arith.addf" => sum(context, op, Opcode::AddF)?,
        "arith.subf" => sum(context, op, Opcode::SubF)?,
        "arith.mulf" => product(context, op)?,
        "math.fma" => nearest(context, Opcode::Fma, &context.operands::<3>(op)?),
        "tt.precise_divf" => nearest(context, Opcode::DivF, &context.operands::<2>(op)?),
        "tt.precise_sqrt" => nearest(context, Opcode::Sqrt, &context.operands::<1>(op)?),
        "arith.divf" => {
            // Triton's `/` is PTX's `div.full`, which is within two units in the last place.
            let operands: [Value; 2] = context.operands(op)?;
            let mode = if is_approximate(context, operands[0]) {
                RoundingMode::Full
            } else {
                RoundingMode::NearestEven
            };
            let attributes = [Some(rounding(mode)), flushing(context, operands[0], Flush::Everywhere)];
            context.builder.apply(Opcode::DivF, &operands, attributes.into_iter().flatten())
        }
        "arith.negf" => context.builder.apply(Opcode::NegF, &context.operands::<1>(op)?, []),
        "math.absf" => context.builder.apply(Opcode::AbsF, &context.operands::<1>(op)?, []),
        "arith.remf" => context.builder.apply(Opcode::RemF, &context.operands::<2>(op)?, []),
        "arith.maxnumf" => extreme(context, Opcode::MaxF, context.operands(op)?, false),
        "arith.minnumf" => extreme(context, Opcode::MinF, context.operands(op)?, false),
        "arith.maximumf" => extreme(context, Opcode::MaxF, context.operands(op)?, true),
        "arith.minimumf" => extreme(context, Opcode::MinF, context.operands(op)?, true),
        "tt.clampf" => {
            let [tile, low, high] = context.operands(op)?;
            let keeps_nan = op.attributes.word("propagateNan") == Some("all");
            let raised = extreme(context, Opcode::MaxF, [tile, low], keeps_nan);
            extreme(context, Opcode::MinF, [raised, high], keeps_nan)
        }
        "arith.cmpf" => compare(context, op)?,
        _ => return Ok(None),
    }))
}

/// Only f32 has approximate instructions.
pub fn is_approximate(context: &Context<'_>, tile: Value) -> bool {
    context.options.approx && context.builder.element(tile) == ScalarType::F32
}

/// The flag of an operation on `tile` that flushes denormals from the setting `least` on.
pub fn flushing(context: &Context<'_>, tile: Value, least: Flush) -> Option<Named> {
    flag("flush_to_zero", context.options.flush >= least && context.builder.element(tile) == ScalarType::F32)
}

fn nearest(context: &mut Context<'_>, opcode: Opcode, operands: &[Value]) -> Value {
    let attributes = [Some(to_nearest()), flushing(context, operands[0], Flush::Everywhere)];
    context.builder.apply(opcode, operands, attributes.into_iter().flatten())
}

fn extreme(context: &mut Context<'_>, opcode: Opcode, operands: [Value; 2], keeps_nan: bool) -> Value {
    let attributes = [flag("propagate_nan", keeps_nan), flushing(context, operands[0], Flush::Everywhere)];
    context.builder.apply(opcode, &operands, attributes.into_iter().flatten())
}

/// If a sum absorbs the product, nothing uses what is written here, and tileiras drops it.
fn product(context: &mut Context<'_>, op: &Op) -> Result<Value> {
    let factors: [Value; 2] = context.operands(op)?;
    let product = nearest(context, Opcode::MulF, &factors);
    if context.follows(Rule::Fusion) && op.results.iter().all(|result| context.is_used_once(*result)) {
        context.products.insert(product, (factors, context.builder.block));
    }
    Ok(product)
}

/// A product from outside a loop stays there: fused, it would keep two tiles alive in place of one.
fn factors(context: &Context<'_>, tile: Value) -> Option<[Value; 2]> {
    let (factors, block) = context.products.get(&tile)?;
    (*block == context.builder.block).then_some(*factors)
}

fn sum(context: &mut Context<'_>, op: &Op, opcode: Opcode) -> Result<Value> {
    let [left, right] = context.operands(op)?;
    let signed = |context: &mut Context<'_>, tile| match opcode {
        Opcode::SubF => context.builder.unary(Opcode::NegF, tile),
        _ => tile,
    };
    Ok(if let Some([first, second]) = factors(context, left) {
        let addend = signed(context, right);
        nearest(context, Opcode::Fma, &[first, second, addend])
    } else if let Some([first, second]) = factors(context, right) {
        let first = signed(context, first);
        nearest(context, Opcode::Fma, &[first, second, left])
    } else {
        nearest(context, opcode, &[left, right])
    })
}

fn compare(context: &mut Context<'_>, op: &Op) -> Result<Value> {
    let [left, right] = context.operands(op)?;
    let keyword = op.keyword(0)?;
    let (ordering, letters) = match keyword.strip_prefix('u') {
        Some(letters) => (ComparisonOrdering::Unordered, letters),
        None => (ComparisonOrdering::Ordered, keyword.trim_start_matches('o')),
    };
    Ok(context.builder.compare_floats(left, integers::predicate(op, letters)?, right, ordering))
}
