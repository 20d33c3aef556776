//! Matrix products.

use super::context::Context;
use crate::emit::Builder;
use crate::emit::attributes::{choice, flag};
use crate::error::Result;
use crate::ir::Op;
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{ScalarType, Signedness, Value};

pub fn lower(context: &mut Context<'_>, op: &Op) -> Result<Option<Value>> {
    if op.name != "tt.dot" {
        return Ok(None);
    }
    let [left, right, sum] = context.operands(op)?;
    let builder = &mut context.builder;
    let precision = op.attributes.word("inputPrecision").unwrap_or("ieee");
    Ok(Some(match (builder.element(left), precision) {
        (integer, _) if integer.is_integer() => {
            let signs =
                ["signedness_lhs", "signedness_rhs"].map(|side| choice(side, Signedness::Signed as u8));
            builder.tile(builder.start(Opcode::MmaI, &[left, right, sum]).attrs(signs), builder.type_of(sum))
        }
        (ScalarType::F32, "tf32") => product_in(builder, ScalarType::TF32, [left, right], sum),
        (ScalarType::F32, "tf32x3") => in_pieces(builder, ScalarType::TF32, 2, [left, right], sum),
        (ScalarType::F32, "bf16x3") => in_pieces(builder, ScalarType::BF16, 2, [left, right], sum),
        (ScalarType::F32, "bf16x6") => in_pieces(builder, ScalarType::BF16, 3, [left, right], sum),
        (ScalarType::F32, other) if other != "ieee" => {
            return Err(op.unsupported(format!("there is no rule for the precision `{other}`")));
        }
        // Tile IR wants one type on both sides, and f16 holds both kinds of fp8 exactly.
        (element, _) if element != builder.element(right) => {
            product_in(builder, ScalarType::F16, [left, right], sum)
        }
        _ => {
            // Triton says after how many fp8 terms the sum must be brought to full precision.
            let terms = builder.type_of(left).shape.last().copied();
            let is_fast = op.attributes.integer("maxNumImpreciseAcc").is_some_and(|most| Some(most) > terms);
            let mma = builder.start(Opcode::MmaF, &[left, right, sum]).attrs(flag("fast_acc", is_fast));
            builder.tile(mma, builder.type_of(sum))
        }
    }))
}

fn product_in(builder: &mut Builder, element: ScalarType, factors: [Value; 2], sum: Value) -> Value {
    let [left, right] = factors.map(|factor| builder.round_to(factor, element));
    builder.tile(builder.start(Opcode::MmaF, &[left, right, sum]), builder.type_of(sum))
}

/// `count` narrow floats that add up to nearly `tile`, the largest first.
fn pieces(builder: &mut Builder, tile: Value, element: ScalarType, count: usize) -> Vec<Value> {
    let mut pieces = Vec::new();
    let mut rest = tile;
    for _ in 0..count {
        let piece = builder.round_to(rest, element);
        let held = builder.round_to(piece, ScalarType::F32);
        rest = builder.subtract(rest, held);
        pieces.push(piece);
    }
    pieces
}

/// A product of f32 from those of its pieces, the smallest first. Two pieces need three of them, and three need six.
fn in_pieces(
    builder: &mut Builder,
    element: ScalarType,
    count: usize,
    factors: [Value; 2],
    sum: Value,
) -> Value {
    let [left, right] = factors.map(|factor| pieces(builder, factor, element, count));
    let zeros = builder.constant_like(sum, 0.0);
    let mut small = zeros;
    for smallness in (1..count).rev() {
        for index in 0..=smallness {
            small = product_in(builder, element, [left[index], right[smallness - index]], small);
        }
    }
    // The rest of an infinite factor is NaN, which must not spoil a product that is just infinite.
    let is_spoilt = builder.is_nan(small);
    let small = builder.select(is_spoilt, zeros, small);
    let whole = product_in(builder, element, [left[0], right[0]], small);
    builder.add(whole, sum)
}
