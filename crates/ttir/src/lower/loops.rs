//! `for` and `while`.

use super::{context::Context, order::Effect, signs};
use crate::emit::attributes::flag;
use crate::error::Result;
use crate::ir::Op;
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{Type, Value};

pub fn counted(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let operands = context.tiles(op, &op.operands)?;
    let Some((bounds, first)) = operands.split_first_chunk::<3>() else {
        return Err(op.malformed("needs two bounds and a step"));
    };
    let start = bounds[0];
    let is_unsigned = op.has_keyword("unsigned");
    let effect = Effect::of(op);
    let carried = context.order.with_tokens(effect, first);
    let body = context.builder.body(&context.builder.types_of(&[&[start], &carried[..]].concat()));
    let block = op.block(0)?;

    context.inside(op, body.block, |context| {
        let arguments = context.order.take_tokens(effect, body.arguments.clone());
        context.bind_all(op, &block.arguments, &arguments)?;
        // Triton turns a loop that counts down into one that counts up.
        if let Some(start) = context.indices.get(&start).filter(|_| !is_unsigned) {
            signs::note_unbounded(context, arguments[0], start.proved.is_some());
        }
        if let Some(stages) = op.attributes.integer("tt.num_stages") {
            context.stages = stages.try_into().map_err(|_| op.malformed("has a negative `num_stages`"))?;
        }
        let next = context.block_yielding(op, block, "scf.yield")?;
        context.builder.end(Opcode::Continue, &context.order.with_tokens(effect, &next));
        Ok(())
    })?;

    let builder = &mut context.builder;
    let for_op = builder.start(Opcode::For, bounds).results(builder.types_of(&carried)).operands(carried);
    let last = builder.append(for_op.attrs(flag("unsigned_cmp", is_unsigned)).region(body.region));
    Ok(context.order.take_tokens(effect, last))
}

/// An endless loop that tests the condition, leaves if it is false, and otherwise runs the body.
pub fn conditional(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let effect = Effect::of(op);
    let carried = context.order.with_tokens(effect, &context.tiles(op, &op.operands)?);
    let body = context.builder.body(&context.builder.types_of(&carried));
    let (test, trip) = (op.block(0)?, op.block(1)?);

    let result_types = context.inside(op, body.block, |context| {
        let arguments = context.order.take_tokens(effect, body.arguments.clone());
        context.bind_all(op, &test.arguments, &arguments)?;
        let tested = context.block_yielding(op, test, "scf.condition")?;
        let (goes_on, values) = tested.split_first().ok_or_else(|| op.malformed("lacks its condition"))?;
        let result_types = leave_unless(context, op, *goes_on, &context.order.with_tokens(effect, values))?;

        context.bind_all(op, &trip.arguments, values)?;
        let next = context.block_yielding(op, trip, "scf.yield")?;
        context.builder.end(Opcode::Continue, &context.order.with_tokens(effect, &next));
        Ok(result_types)
    })?;

    let builder = &mut context.builder;
    let last =
        builder.append(builder.start(Opcode::Loop, &carried).results(result_types).region(body.region));
    Ok(context.order.take_tokens(effect, last))
}

/// Gives the types of `results`, which become the loop's.
fn leave_unless(context: &mut Context<'_>, op: &Op, goes_on: Value, results: &[Value]) -> Result<Vec<Type>> {
    let mut if_op = context.builder.start(Opcode::If, &[goes_on]);
    for (terminator, operands) in [(Opcode::Yield, &[][..]), (Opcode::Break, results)] {
        let branch = context.builder.body(&[]);
        context.inside(op, branch.block, |context| {
            context.builder.end(terminator, operands);
            Ok(())
        })?;
        if_op = if_op.region(branch.region);
    }
    context.builder.append(if_op);
    Ok(context.builder.types_of(results))
}
