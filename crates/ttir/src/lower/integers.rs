//! Arithmetic on integers, booleans and pointers.

use super::{context::Context, signs};
use crate::emit::attributes::{Named, choice, signedness, wrapping};
use crate::error::Result;
use crate::ir::Op;
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::Signedness::{Signed, Unsigned};
use cutile_ir::ir::{ComparisonPredicate, RoundingMode, Value};

pub fn lower(context: &mut Context<'_>, op: &Op) -> Result<Option<Value>> {
    Ok(Some(match op.name.as_str() {
        "arith.cmpi" => compare(context, op)?,
        "arith.select" => {
            let [condition, if_true, if_false] = context.operands(op)?;
            context.builder.select(condition, if_true, if_false)
        }
        "math.absi" => {
            let [tile] = context.operands(op)?;
            magnitude(context, tile)
        }
        name => {
            let Some((opcode, attributes)) = binary(name) else { return Ok(None) };
            let mut operands: [Value; 2] = context.operands(op)?;
            if matches!(name, "arith.divsi" | "arith.remsi") {
                operands = operands.map(|operand| signs::stated(context, operand));
            }
            context.builder.apply(opcode, &operands, attributes)
        }
    }))
}

/// That of the least integer is itself, and negative. Tile IR's `absi` gives an unsigned result, and tileiras 13.5 divides it as such.
pub fn magnitude(context: &mut Context<'_>, tile: Value) -> Value {
    let builder = &mut context.builder;
    let zero = builder.constant_like(tile, 0.0);
    let negated = builder.apply(Opcode::SubI, &[zero, tile], [wrapping()]);
    builder.apply(Opcode::MaxI, &[tile, negated], [signedness(Signed)])
}

fn binary(name: &str) -> Option<(Opcode, Vec<Named>)> {
    let toward_zero = || choice("rounding", RoundingMode::Zero as u8);
    Some(match name {
        "arith.addi" => (Opcode::AddI, vec![wrapping()]),
        "arith.subi" => (Opcode::SubI, vec![wrapping()]),
        "arith.muli" => (Opcode::MulI, vec![wrapping()]),
        "arith.divsi" => (Opcode::DivI, vec![signedness(Signed), toward_zero()]),
        "arith.divui" => (Opcode::DivI, vec![signedness(Unsigned), toward_zero()]),
        "arith.remsi" => (Opcode::RemI, vec![signedness(Signed)]),
        "arith.remui" => (Opcode::RemI, vec![signedness(Unsigned)]),
        "arith.maxsi" => (Opcode::MaxI, vec![signedness(Signed)]),
        "arith.maxui" => (Opcode::MaxI, vec![signedness(Unsigned)]),
        "arith.minsi" => (Opcode::MinI, vec![signedness(Signed)]),
        "arith.minui" => (Opcode::MinI, vec![signedness(Unsigned)]),
        "arith.shli" => (Opcode::ShLI, vec![wrapping()]),
        "arith.shrsi" => (Opcode::ShRI, vec![signedness(Signed)]),
        "arith.shrui" => (Opcode::ShRI, vec![signedness(Unsigned)]),
        "arith.andi" => (Opcode::AndI, vec![]),
        "arith.ori" => (Opcode::OrI, vec![]),
        "arith.xori" => (Opcode::XOrI, vec![]),
        "tt.mulhiui" => (Opcode::MulhiI, vec![]),
        "tt.addptr" => (Opcode::Offset, vec![]),
        _ => return None,
    })
}

fn compare(context: &mut Context<'_>, op: &Op) -> Result<Value> {
    let [left, right] = context.operands(op)?;
    let keyword = op.keyword(0)?;
    let predicate = predicate(op, keyword.trim_start_matches(['s', 'u']))?;
    let sign = if keyword.starts_with('u') { Unsigned } else { Signed };
    Ok(context.builder.compare_integers(left, predicate, right, sign))
}

/// A comparison by its last two letters, which integers and floats share.
pub fn predicate(op: &Op, letters: &str) -> Result<ComparisonPredicate> {
    Ok(match letters {
        "eq" => ComparisonPredicate::Equal,
        "ne" => ComparisonPredicate::NotEqual,
        "lt" => ComparisonPredicate::LessThan,
        "le" => ComparisonPredicate::LessThanOrEqual,
        "gt" => ComparisonPredicate::GreaterThan,
        "ge" => ComparisonPredicate::GreaterThanOrEqual,
        _ => return Err(op.unsupported(format!("there is no rule for the comparison `{}`", op.keyword(0)?))),
    })
}
