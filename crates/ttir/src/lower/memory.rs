//! Loads, stores and atomics through pointers.

use super::{context::Context, order::Effect};
use crate::emit::attributes::{self, Named, choice, ordering, scope, segments};
use crate::error::Result;
use crate::ir::Op;
use crate::options::Rule;
use cutile_ir::builder::OpBuilder;
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{AtomicRMWMode, MemoryOrdering, MemoryScope, Type, Value};

/// Tile IR's scale of latencies.
const LATENCIES: (u32, u32) = (1, 10);

/// Appends an access in its place in the order. Its token becomes its last operand.
/// `groups` are the sizes of its groups of operands before that.
pub fn access(context: &mut Context<'_>, op: &Op, access: OpBuilder, groups: &[usize]) -> Vec<Value> {
    let effect = Effect::of(op);
    let access = access.operand(context.order.before(effect)).attrs([segments(&[groups, &[1]].concat())]);
    let mut results = context.builder.append(access.result(Type::Token));
    let is_prefetched = op.results.iter().any(|loaded| context.prefetched.contains(loaded));
    if let Some(token) = results.pop().filter(|_| !is_prefetched) {
        context.order.after(effect, token, &mut context.builder);
    }
    results
}

/// The attributes of an access that is not atomic.
pub fn plain(context: &Context<'_>) -> [Named; 2] {
    let latency = context.follows(Rule::Latency).then(|| context.stages.clamp(LATENCIES.0, LATENCIES.1));
    [ordering(MemoryOrdering::Weak), attributes::hints(context.options.sm, &[("latency", latency)])]
}

/// Tile IR has no cache modifiers or eviction policies, and those change no result.
pub fn load(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let result = context.result_type(op)?;
    let mut operands = context.tiles(op, &op.operands)?;
    match operands[..] {
        [_] | [_, _, _] => {}
        // Triton's PTX leaves zeros where the mask is off, and kernels rely on that.
        [_, _] => operands.push(context.builder.zeros(result.clone())),
        _ => return Err(op.malformed("needs pointers, and at most a mask and a value")),
    }
    let attributes = match op.attributes.is_true("isVolatile") {
        true => [ordering(MemoryOrdering::Relaxed), scope(MemoryScope::System)],
        false => plain(context),
    };
    let load =
        context.builder.start(Opcode::LoadPtrTko, &operands).attrs(attributes).result(Type::Tile(result));
    let masks = usize::from(operands.len() > 1);
    Ok(access(context, op, load, &[1, masks, masks]))
}

/// The pointers, the values and perhaps a mask; and how many masks that is.
fn written(context: &Context<'_>, op: &Op) -> Result<(Vec<Value>, usize)> {
    match op.operands.len() {
        count @ (2 | 3) => Ok((context.tiles(op, &op.operands)?, count - 2)),
        _ => Err(op.malformed("needs pointers, values and at most a mask")),
    }
}

pub fn store(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let (operands, masks) = written(context, op)?;
    let store = context.builder.start(Opcode::StorePtrTko, &operands).attrs(plain(context));
    Ok(access(context, op, store, &[1, 1, masks]))
}

pub fn read_modify_write(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let (operands, masks) = written(context, op)?;
    let mode = atomic_mode(op, op.keyword(0)?)?;
    if mode != AtomicRMWMode::AddF {
        check_width(context, op)?;
    }
    let atomic = context.builder.start(Opcode::AtomicRMW, &operands).attrs(semantics(op, 1)?);
    let atomic = atomic.attrs([choice("mode", mode as u8)]).result(Type::Tile(context.result_type(op)?));
    Ok(access(context, op, atomic, &[1, 1, masks]))
}

pub fn compare_and_swap(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    check_width(context, op)?;
    let atomic = context.builder.start(Opcode::AtomicCAS, &context.operands::<3>(op)?);
    let atomic = atomic.attrs(semantics(op, 0)?).result(Type::Tile(context.result_type(op)?));
    Ok(access(context, op, atomic, &[1, 1, 1, 0]))
}

fn check_width(context: &Context<'_>, op: &Op) -> Result<()> {
    match context.result_element(op)?.byte_width() {
        4 | 8 => Ok(()),
        _ => Err(op.unsupported("Tile IR has this atomic only for 32 and 64 bits")),
    }
}

pub fn atomic_mode(op: &Op, name: &str) -> Result<AtomicRMWMode> {
    Ok(match name {
        "and" => AtomicRMWMode::And,
        "or" => AtomicRMWMode::Or,
        "xor" => AtomicRMWMode::Xor,
        "add" => AtomicRMWMode::Add,
        "fadd" => AtomicRMWMode::AddF,
        "max" => AtomicRMWMode::Max,
        "min" => AtomicRMWMode::Min,
        "umax" => AtomicRMWMode::UMax,
        "umin" => AtomicRMWMode::UMin,
        "exch" => AtomicRMWMode::Xchg,
        _ => return Err(op.unsupported(format!("Tile IR has no atomic `{name}`"))),
    })
}

/// An atomic's order and scope, which are its keywords from `position` on.
fn semantics(op: &Op, position: usize) -> Result<[Named; 2]> {
    let its_order = match op.keyword(position)? {
        "relaxed" => MemoryOrdering::Relaxed,
        "acquire" => MemoryOrdering::Acquire,
        "release" => MemoryOrdering::Release,
        "acq_rel" => MemoryOrdering::AcqRel,
        other => return Err(op.unsupported(format!("Tile IR has no memory order `{other}`"))),
    };
    let its_scope = match op.keyword(position + 1)? {
        "cta" => MemoryScope::TileBlock,
        "gpu" => MemoryScope::Device,
        "sys" => MemoryScope::System,
        other => return Err(op.unsupported(format!("Tile IR has no scope `{other}`"))),
    };
    Ok([ordering(its_order), scope(its_scope)])
}
