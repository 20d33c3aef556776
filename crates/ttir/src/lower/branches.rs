//! `if`, early returns, calls and assertions.
//!
//! Tile IR has neither jumps nor calls. A jump becomes an `if` that holds all that follows it on each side,
//! and a call becomes the function's body.

use super::{context::Context, order::Effect};
use crate::error::Result;
use crate::ir::{Block, Function, Op, Parameter, Successor};
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{Attribute, Value};

/// An `if` whose sides are written by `side`, which is told which one it is: 0 for true, 1 for false.
pub fn either(
    context: &mut Context<'_>,
    op: &Op,
    condition: Value,
    effect: Effect,
    side: impl Fn(&mut Context<'_>, usize) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let mut if_op = context.builder.start(Opcode::If, &[condition]);
    let mut result_types = Vec::new();
    for which in 0..2 {
        let body = context.builder.body(&[]);
        result_types = context.inside(op, body.block, |context| {
            let values = side(context, which)?;
            let results = context.order.with_tokens(effect, &values);
            context.builder.end(Opcode::Yield, &results);
            Ok(context.builder.types_of(&results))
        })?;
        if_op = if_op.region(body.region);
    }
    let results = context.builder.append(if_op.results(result_types));
    Ok(context.order.take_tokens(effect, results))
}

pub fn structured(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let [condition] = context.operands(op)?;
    either(context, op, condition, Effect::of(op), |context, which| match op.regions.get(which) {
        Some(_) => context.block_yielding(op, op.block(which)?, "scf.yield"),
        None => Ok(Vec::new()),
    })
}

/// Lowers a function whose parameters are bound, and gives what it returns.
pub fn function_body(context: &mut Context<'_>, function: &Function) -> Result<Vec<Value>> {
    let entry = blocks_of(function).next().ok_or_else(|| function.op.malformed("has no body"))?;
    onwards_from(context, function, entry)
}

fn blocks_of(function: &Function) -> impl Iterator<Item = &Block> {
    function.op.regions.iter().flat_map(|region| &region.0)
}

/// Lowers `block` and all that it leads to, and gives what the function then returns.
fn onwards_from(context: &mut Context<'_>, function: &Function, block: &Block) -> Result<Vec<Value>> {
    let ending = context.block(&function.op, block, &["tt.return", "cf.br", "cf.cond_br"])?;
    let ending = ending.ok_or_else(|| function.op.malformed("has a block that neither returns nor jumps"))?;
    match &ending.successors[..] {
        [] => context.tiles(ending, &ending.operands),
        [only] => in_line(context, ending, |context| jump(context, function, ending, only)),
        [if_true, if_false] => {
            let [condition] = context.operands(ending)?;
            either(context, ending, condition, Effect::of(&function.op), |context, which| {
                jump(context, function, ending, [if_true, if_false][which])
            })
        }
        _ => Err(ending.malformed("has too many targets")),
    }
}

fn jump(context: &mut Context<'_>, function: &Function, op: &Op, to: &Successor) -> Result<Vec<Value>> {
    let target = blocks_of(function).find(|block| block.label == to.label);
    let target =
        target.ok_or_else(|| op.malformed(&format!("jumps to `^{}`, which is not there", to.label)))?;
    context.bind_all(op, &target.arguments, &context.tiles(op, &to.arguments)?)?;
    onwards_from(context, function, target)
}

/// Runs `lower` where the builder stands, with bindings of its own. The order of accesses goes on.
fn in_line(
    context: &mut Context<'_>,
    op: &Op,
    lower: impl FnOnce(&mut Context<'_>) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let (results, order) =
        context.inside(op, context.builder.block, |context| Ok((lower(context)?, context.order)))?;
    context.order = order;
    Ok(results)
}

pub fn call(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let name = op.keyword(0)?;
    let called = context.module.functions.iter().find(|function| function.name == name);
    let called = called.filter(|function| function.parameters.len() == op.operands.len());
    let called =
        called.ok_or_else(|| op.malformed(&format!("finds no `@{name}` that takes its operands")))?;
    in_line(context, op, |context| {
        for (Parameter { value: parameter, .. }, operand) in called.parameters.iter().zip(&op.operands) {
            context.set(*parameter, context.binding(op, *operand)?);
        }
        function_body(context, called)
    })
}

pub fn assert(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let message = Attribute::String(op.keyword(0)?.into());
    let assert = context.builder.start(Opcode::Assert, &context.operands::<1>(op)?).attr("message", message);
    Ok(context.builder.append(assert))
}
