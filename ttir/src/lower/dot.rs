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
        (ScalarType::F32, "tf32x3") => three_products(builder, [left, right], sum),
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
    let [left, right] = factors.map(|factor| builder.to_float(factor, element));
    builder.tile(builder.start(Opcode::MmaF, &[left, right, sum]), builder.type_of(sum))
}

/// Splits each f32 into the part that TF32 holds and the rest, and leaves out only the product of the rests.
fn three_products(builder: &mut Builder, factors: [Value; 2], sum: Value) -> Value {
    let [(left, left_rest), (right, right_rest)] = factors.map(|factor| {
        let narrow = builder.to_float(factor, ScalarType::TF32);
        let held = builder.to_float(narrow, ScalarType::F32);
        (narrow, builder.subtract(factor, held))
    });
    let zeros = builder.constant_like(sum, 0.0);
    let small = product_in(builder, ScalarType::TF32, [left_rest, right], zeros);
    let small = product_in(builder, ScalarType::TF32, [left, right_rest], small);
    // The rest of an infinite factor is NaN, which must not spoil a product that is just infinite.
    let is_spoilt = builder.is_nan(small);
    let small = builder.select(is_spoilt, zeros, small);
    let whole = product_in(builder, ScalarType::TF32, [left, right], small);
    builder.add(whole, sum)
}
