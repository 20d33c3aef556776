//! Operations that make tiles or rearrange them.

use super::context::Context;
use crate::emit::attributes::wrapping;
use crate::emit::types;
use crate::error::Result;
use crate::ir::Op;
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{Attribute, ScalarType, Type, Value};

pub fn lower(context: &mut Context<'_>, op: &Op) -> Result<Option<Value>> {
    Ok(Some(match op.name.as_str() {
        "arith.constant" => constant(context, op)?,
        // Triton starts a variable from poison where it is set before any use, so any value will do.
        "ub.poison" => context.builder.zeros(context.result_type(op)?),
        "tt.make_range" => range(context, op)?,
        "tt.get_program_id" => along_the_grid(context, op, Opcode::GetTileBlockId)?,
        "tt.get_num_programs" => along_the_grid(context, op, Opcode::GetNumTileBlocks)?,
        "tt.splat" | "tt.broadcast" => {
            let [tile] = context.operands(op)?;
            context.builder.broadcast(tile, &context.result_type(op)?.shape)
        }
        "tt.expand_dims" | "tt.reshape" => {
            let [tile] = context.operands(op)?;
            context.builder.reshape(tile, &context.result_type(op)?.shape)
        }
        "tt.unsplat" => {
            let [tile] = context.operands(op)?;
            context.builder.reshape(tile, &[])
        }
        "tt.trans" => transpose(context, op)?,
        "tt.cat" => concatenate(context, op, context.operands(op)?, 0)?,
        "tt.join" => {
            let halves: [Value; 2] = context.operands(op)?;
            let shape = context.builder.type_of(halves[0]).shape;
            let column = [&shape[..], &[1]].concat();
            let columns = halves.map(|half| context.builder.reshape(half, &column));
            concatenate(context, op, columns, shape.len())?
        }
        _ => return Ok(None),
    }))
}

fn constant(context: &mut Context<'_>, op: &Op) -> Result<Value> {
    let written = op.constant().ok_or_else(|| op.unsupported("its elements are not all the same"))?;
    let shape = context.result_type(op)?.shape;
    let element = context.result_element(op)?;
    let not_a_number = || op.malformed(&format!("has the value `{written}`, which does not fit its type"));
    // MLIR writes a float as its bits where digits would not give it back.
    let bits = match written.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).map_err(|_| not_a_number())?,
        None if written == "true" => 1,
        None if written == "false" => 0,
        None if element.is_integer() => written.parse::<i64>().map_err(|_| not_a_number())?.cast_unsigned(),
        None => {
            return Ok(context.builder.constant(
                &shape,
                element,
                written.parse().map_err(|_| not_a_number())?,
            ));
        }
    };
    Ok(context.builder.constant_bits(&shape, element, bits))
}

fn range(context: &mut Context<'_>, op: &Op) -> Result<Value> {
    let result = context.result_type(op)?;
    let start = op.integer("start")?;
    let builder = &mut context.builder;
    let from_zero = builder.tile(builder.start(Opcode::Iota, &[]), result);
    if start == 0 {
        return Ok(from_zero);
    }
    let start = builder.constant_like(from_zero, start as f64);
    Ok(builder.apply(Opcode::AddI, &[from_zero, start], [wrapping()]))
}

fn along_the_grid(context: &mut Context<'_>, op: &Op, opcode: Opcode) -> Result<Value> {
    let axis = ["x", "y", "z"].iter().position(|axis| op.has_keyword(axis));
    let axis = axis.ok_or_else(|| op.malformed("needs the axis x, y or z"))?;
    let index = Type::Tile(types::tile_of(&[], ScalarType::I32));
    let builder = &mut context.builder;
    Ok(builder.append(builder.start(opcode, &[]).results(vec![index; 3]))[axis])
}

fn transpose(context: &mut Context<'_>, op: &Op) -> Result<Value> {
    let [tile] = context.operands(op)?;
    let order = op.attributes.integers("order").ok_or_else(|| op.malformed("lacks its `order`"))?;
    let permutation = Attribute::DenseI32Array(order.into_iter().map(|axis| axis as i32).collect());
    let permute = context.builder.start(Opcode::Permute, &[tile]).attr("permutation", permutation);
    Ok(context.builder.tile(permute, context.result_type(op)?))
}

fn concatenate(context: &mut Context<'_>, op: &Op, tiles: [Value; 2], axis: usize) -> Result<Value> {
    let cat = context.builder.start(Opcode::Cat, &tiles).attr("dim", Attribute::i32(axis as i64));
    Ok(context.builder.tile(cat, context.result_type(op)?))
}

/// The two halves of a tile whose last side is 2.
pub fn split(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let [pairs] = context.operands(op)?;
    let half = context.result_type(op)?;
    let mut column = half.clone();
    column.shape.push(1);
    let builder = &mut context.builder;
    let zero = builder.constant_bits(&[], ScalarType::I32, 0);
    let mut halves = Vec::new();
    for which in 0..2 {
        let last_index = builder.constant_bits(&[], ScalarType::I32, which);
        let extract = builder.start(Opcode::Extract, &[pairs]).operands(vec![zero; half.shape.len()]);
        let extracted = builder.tile(extract.operand(last_index), column.clone());
        halves.push(builder.reshape(extracted, &half.shape));
    }
    Ok(halves)
}
