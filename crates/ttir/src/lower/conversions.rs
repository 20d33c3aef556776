//! From one type of element to another.

use super::context::Context;
use crate::emit::Builder;
use crate::emit::attributes::{flag, rounding, signedness, to_nearest, wrapping};
use crate::emit::types;
use crate::error::Result;
use crate::ir::Op;
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::Signedness::{self, Signed, Unsigned};
use cutile_ir::ir::{RoundingMode, ScalarType, Value};

pub fn lower(context: &mut Context<'_>, op: &Op) -> Result<Option<Value>> {
    let convert: fn(&mut Builder, Value, ScalarType) -> Value = match op.name.as_str() {
        "arith.extsi" => |builder, tile, to| builder.convert(Opcode::ExtI, tile, to, [signedness(Signed)]),
        "arith.extui" => |builder, tile, to| builder.convert(Opcode::ExtI, tile, to, [signedness(Unsigned)]),
        "arith.trunci" => |builder, tile, to| builder.convert(Opcode::TruncI, tile, to, [wrapping()]),
        "arith.sitofp" => |builder, tile, to| from_integer(builder, tile, to, Signed),
        "arith.uitofp" => |builder, tile, to| from_integer(builder, tile, to, Unsigned),
        "arith.fptosi" => |builder, tile, to| to_integer(builder, tile, to, Signed),
        "arith.fptoui" => |builder, tile, to| to_integer(builder, tile, to, Unsigned),
        "tt.fp_to_fp" if op.attributes.word("rounding") == Some("rtz") => toward_zero,
        "tt.fp_to_fp" | "arith.extf" | "arith.truncf" => Builder::round_to,
        "tt.ptr_to_int" => |builder, tile, to| builder.convert(Opcode::PtrToInt, tile, to, []),
        "tt.int_to_ptr" => return to_pointer(context, op, Opcode::IntToPtr).map(Some),
        "tt.bitcast" if types::number_in(&context.result_type(op)?).is_none() => {
            return to_pointer(context, op, Opcode::PtrToPtr).map(Some);
        }
        "tt.bitcast" | "arith.bitcast" => Builder::bitcast,
        _ => return Ok(None),
    };
    let [tile] = context.operands(op)?;
    let element = context.result_element(op)?;
    Ok(Some(convert(&mut context.builder, tile, element)))
}

fn to_pointer(context: &mut Context<'_>, op: &Op, opcode: Opcode) -> Result<Value> {
    let [tile] = context.operands(op)?;
    let pointers = context.result_type(op)?;
    let builder = &mut context.builder;
    Ok(if builder.type_of(tile) == pointers {
        tile
    } else {
        builder.tile(builder.start(opcode, &[tile]), pointers)
    })
}

pub fn from_integer(builder: &mut Builder, tile: Value, to: ScalarType, sign: Signedness) -> Value {
    builder.convert(Opcode::IToF, tile, to, [signedness(sign), to_nearest()])
}

/// PTX's `cvt` saturates, and kernels rely on that. Tile IR does so only on request.
pub fn to_integer(builder: &mut Builder, tile: Value, to: ScalarType, sign: Signedness) -> Value {
    let attributes = [signedness(sign), rounding(RoundingMode::NearestIntToZero)];
    builder.convert(Opcode::FToI, tile, to, attributes.into_iter().chain(flag("saturating", true)))
}

/// Tile IR rounds only to the nearest. Where that went away from zero, the float before it is the one.
fn toward_zero(builder: &mut Builder, tile: Value, to: ScalarType) -> Value {
    let nearest = builder.round_to(tile, to);
    let widened = builder.round_to(nearest, builder.element(tile));
    let size = builder.unary(Opcode::AbsF, tile);
    let rounded_size = builder.unary(Opcode::AbsF, widened);
    let went_away = builder.is_less(size, rounded_size);

    let bits = builder.bits_of(nearest);
    let step = builder.convert(Opcode::ExtI, went_away, builder.element(bits), [signedness(Unsigned)]);
    let stepped_back = builder.apply(Opcode::SubI, &[bits, step], [wrapping()]);
    builder.bitcast(stepped_back, to)
}
