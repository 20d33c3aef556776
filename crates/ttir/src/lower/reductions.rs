//! Reductions and scans.
//!
//! Tile IR wants an identity for each operand, and Triton has none. Those of sums, maxima and the like are
//! known. Any other function, such as argmax's or Welford's, is given one: a further operand marks the real
//! elements, and the function passes over what is not marked.

use super::context::Context;
use crate::emit::{Body, types};
use crate::error::Result;
use crate::ir::{Block, Op};
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{Attribute, ScalarType, Type, Value};

pub fn lower(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let function = op.block(0)?;
    let mut operands = context.tiles(op, &op.operands)?;
    let mut result_types = context.tile_types(op, &op.results)?;
    let count = operands.len();
    if count == 0 || result_types.len() != count || function.arguments.len() != 2 * count {
        return Err(op.malformed("needs a result and two arguments for each operand"));
    }
    if result_types.iter().any(|result| types::number_in(result).is_none()) {
        return Err(op.unsupported("Tile IR does not combine pointers"));
    }

    let mut elements: Vec<ScalarType> = operands.iter().map(|tile| context.builder.element(*tile)).collect();
    let known: Option<Vec<Attribute>> =
        (0..count).map(|index| identity(context, function, index, elements[index])).collect();
    if known.is_none() {
        let shape = context.builder.type_of(operands[0]).shape;
        operands.push(context.builder.constant_bits(&shape, ScalarType::I1, 1));
        elements.push(ScalarType::I1);
        result_types.push(types::tile_of(&result_types[0].shape, ScalarType::I1));
    }
    let identities =
        known.unwrap_or_else(|| elements.iter().map(|element| number(*element, 0, 0.0)).collect());

    // Tile IR takes the arguments in pairs. Triton takes all the earlier ones first.
    let pairs = elements.iter().flat_map(|element| vec![Type::Tile(types::tile_of(&[], *element)); 2]);
    let body = context.builder.body(&pairs.collect::<Vec<_>>());
    context.inside(op, body.block, |context| combine(context, op, function, &body))?;

    let start = match op.name.as_str() {
        "tt.scan" => {
            let reverse = Attribute::Bool(op.attributes.is_true("reverse"));
            context.builder.start(Opcode::Scan, &operands).attr("reverse", reverse)
        }
        _ => context.builder.start(Opcode::Reduce, &operands),
    };
    let whole = start
        .attr("dim", Attribute::i32(op.integer("axis")?))
        .attr("identities", Attribute::Array(identities))
        .results(result_types.into_iter().map(Type::Tile))
        .region(body.region);
    Ok(context.builder.append(whole)[..count].to_vec())
}

fn combine(context: &mut Context<'_>, op: &Op, function: &Block, body: &Body) -> Result<()> {
    let (pairs, marks) = body.arguments.split_at(function.arguments.len());
    let (earlier, later): (Vec<Value>, Vec<Value>) = pairs.chunks(2).map(|pair| (pair[0], pair[1])).unzip();
    context.bind_all(op, &function.arguments, &[&earlier[..], &later[..]].concat())?;
    let mut combined = context.block_yielding(op, function, &format!("{}.return", op.name))?;

    let builder = &mut context.builder;
    if let [earlier_is_real, later_is_real] = *marks {
        for (value, (earlier, later)) in combined.iter_mut().zip(earlier.into_iter().zip(later)) {
            let with_real_earlier = builder.select(later_is_real, *value, earlier);
            *value = builder.select(earlier_is_real, with_real_earlier, later);
        }
        combined.push(builder.apply(Opcode::OrI, marks, []));
    }
    builder.end(Opcode::Yield, &combined);
    Ok(())
}

/// The identity of operand `index`, if its result is one known operation on just its two arguments.
fn identity(context: &Context<'_>, function: &Block, index: usize, element: ScalarType) -> Option<Attribute> {
    let combining = context.definition(*function.ops.last()?.operands.get(index)?)?;
    let earlier = function.arguments[index];
    let later = function.arguments[index + function.arguments.len() / 2];
    if combining.operands != [earlier, later] && combining.operands != [later, earlier] {
        return None;
    }
    let sign_bit = 1 << (types::bits(element) - 1);
    let (bits, float) = match combining.name.as_str() {
        "arith.addi" | "arith.ori" | "arith.xori" | "arith.maxui" => (0, 0.0),
        "arith.muli" | "arith.mulf" => (1, 1.0),
        "arith.andi" | "arith.minui" => (u64::MAX, 0.0),
        "arith.maxsi" => (sign_bit, 0.0),
        "arith.minsi" => (sign_bit - 1, 0.0),
        // Adding 0.0 would turn -0.0 into 0.0.
        "arith.addf" => (0, -0.0),
        "arith.maximumf" => (0, f64::NEG_INFINITY),
        "arith.minimumf" => (0, f64::INFINITY),
        // These pass over NaN, and give it only if all elements are NaN.
        "arith.maxnumf" | "arith.minnumf" => (0, f64::NAN),
        _ => return None,
    };
    Some(number(element, bits, float))
}

/// `bits` for an integer, and `float` for a float.
fn number(element: ScalarType, bits: u64, float: f64) -> Attribute {
    match element {
        ScalarType::I1 => Attribute::Bool(bits & 1 == 1),
        integer if integer.is_integer() => {
            Attribute::int((bits & (u64::MAX >> (64 - types::bits(integer)))).cast_signed(), integer)
        }
        _ => Attribute::float(float, element),
    }
}
