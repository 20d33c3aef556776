//! What the kernel's author or Triton's launcher has promised, passed on to tileiras.

use super::{context::Context, signs};
use crate::error::Result;
use crate::ir::{Attributes, Op, ValueId};
use crate::options::Rule;
use cutile_ir::ir::{Attribute, Bounded, DivBy, SameElements, TileElementType, Value};

/// Triton draws on a hint for no more neighbours than one access moves, so authors are careless beyond that.
const MAX_NEIGHBOURS: i64 = 16;

fn assume_about(context: &mut Context<'_>, tile: Value, predicate: Attribute) -> Value {
    let assumed = context.builder.assume(tile, predicate);
    if let Some(index) = context.indices.get(&tile).copied() {
        context.indices.insert(assumed, index);
    }
    assumed
}

/// Tile IR has use only for the powers of two in a divisor.
fn divisible(context: &mut Context<'_>, tile: Value, divisor: u64, run: Option<(i64, i64)>) -> Value {
    let divisor = divisor & divisor.wrapping_neg();
    if divisor <= 1 || !context.follows(Rule::Divisibility) {
        return tile;
    }
    let (every, along) = run.unzip();
    assume_about(context, tile, Attribute::DivBy(DivBy { divisor, every, along }))
}

fn multiple_of(context: &mut Context<'_>, tile: Value, divisor: u64) -> Value {
    divisible(context, tile, divisor, None)
}

fn at_least(context: &mut Context<'_>, tile: Value, least: i64) -> Value {
    // A new value even with no bound, so that what is noted of it stays within the assumption's reach.
    let bounds = Bounded { lb: context.follows(Rule::Signs).then_some(least), ub: None };
    assume_about(context, tile, Attribute::Bounded(bounds))
}

/// Applies `tl.multiple_of`, `tl.max_contiguous`, `tl.max_constancy` and the alignment of an argument.
pub fn from_hints(context: &mut Context<'_>, mut tile: Value, hints: &Attributes) -> Value {
    let its_type = context.builder.type_of(tile);
    // Triton counts a pointer's divisibility in bytes, and its contiguity in elements.
    let step = match &its_type.element_type {
        TileElementType::Pointer(pointer) => pointer.pointee.byte_width() as i64,
        TileElementType::Scalar(number) if number.is_integer() => 1,
        TileElementType::Scalar(_) => return tile,
    };
    let divisors = hints.integers("tt.divisibility").unwrap_or_default();
    if let ([], [divisor]) = (&its_type.shape[..], &divisors[..]) {
        return multiple_of(context, tile, divisor.unsigned_abs());
    }

    // A tensor's divisibility holds only for the first of each run of consecutive values, so it needs their length.
    let runs = hints.integers("tt.contiguity").unwrap_or_default();
    for (axis, ((side, divisor), run)) in (0..).zip(its_type.shape.iter().zip(divisors).zip(runs)) {
        let run = run.min(MAX_NEIGHBOURS).min(*side);
        if run > 1 {
            tile = divisible(context, tile, divisor.min(run * step).unsigned_abs(), Some((run, axis)));
        }
    }

    let equal = hints.integers("tt.constancy").filter(|equal| equal.len() == its_type.shape.len());
    if let Some(equal) = equal.filter(|equal| !equal.is_empty() && context.follows(Rule::Divisibility)) {
        let values = equal.iter().zip(&its_type.shape).map(|(run, side)| MAX_NEIGHBOURS.min(*run).min(*side));
        tile =
            assume_about(context, tile, Attribute::SameElements(SameElements { values: values.collect() }));
    }
    tile
}

/// `tl.assume`. From here to the end of its block, the value that it speaks of carries the assumption.
/// A condition of another form than `x % n == 0`, `x > n` or `x >= n` is dropped, which is always safe.
pub fn from_condition(context: &mut Context<'_>, op: &Op) -> Result<()> {
    let [condition] = op.operands[..] else { return Err(op.malformed("needs one condition")) };
    let Some((predicate, subject, number)) = comparison(context, condition) else { return Ok(()) };
    match predicate {
        "sgt" | "sge" if number >= 0 => {
            let bounded = at_least(context, context.tile(op, subject)?, number);
            signs::note_unbounded(context, bounded, true);
            context.bind(subject, bounded);
        }
        "eq" if number == 0 => {
            if let Some((dividend, divisor)) = remainder(context, subject) {
                let multiple = multiple_of(context, context.tile(op, dividend)?, divisor.unsigned_abs());
                context.bind(dividend, multiple);
            }
        }
        _ => {}
    }
    Ok(())
}

/// A comparison with a constant, which MLIR puts on the right.
fn comparison<'a>(context: &Context<'a>, condition: ValueId) -> Option<(&'a str, ValueId, i64)> {
    let op = context.definition(condition).filter(|op| op.name == "arith.cmpi")?;
    let [subject, number] = op.operands[..] else { return None };
    Some((op.keyword(0).ok()?, subject, context.constant_integer(number)?))
}

fn remainder(context: &Context<'_>, value: ValueId) -> Option<(ValueId, i64)> {
    let op =
        context.definition(value).filter(|op| matches!(op.name.as_str(), "arith.remsi" | "arith.remui"))?;
    let [dividend, divisor] = op.operands[..] else { return None };
    Some((dividend, context.constant_integer(divisor)?))
}
