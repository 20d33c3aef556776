//! The `math` dialect and libdevice. Triton takes most of the first from the second, so they share names.

use super::floats::{flushing, is_approximate};
use super::{context::Context, conversions, formulas};
use crate::emit::attributes::{rounding, signedness};
use crate::error::Result;
use crate::ir::Op;
use crate::options::Flush;
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{RoundingMode, ScalarType, Signedness, Value};

/// The approximations that Tile IR lacks.
const ONLY_EXACT: [&str; 8] =
    ["fast_sin", "fast_cos", "fast_tan", "fast_log", "fast_log2", "fast_log10", "fast_exp10", "fast_pow"];

pub fn lower(context: &mut Context<'_>, op: &Op) -> Result<Option<Value>> {
    if let Some(name) = op.name.strip_prefix("math.") {
        let operands = context.tiles(op, &op.operands)?;
        // The one function that Triton does not take from libdevice.
        let is_fast = name == "exp" && operands.iter().all(|operand| is_approximate(context, *operand));
        return function(context, op, if is_fast { "fast_exp" } else { name }, &operands);
    }
    if op.name != "tt.extern_elementwise" {
        return Ok(None);
    }
    let symbol = op.attributes.word("symbol").ok_or_else(|| op.malformed("lacks its `symbol`"))?;
    let operands = context.tiles(op, &op.operands)?;
    let mut result = None;
    if let (Some(name), Some(first)) = (symbol.strip_prefix("__nv_"), operands.first()) {
        let name = for_any_type(name, context.builder.element(*first));
        result = function(context, op, &name, &operands)?;
        if ONLY_EXACT.contains(&name.as_str()) {
            let place = op.place();
            context
                .warnings
                .push(format!("`{symbol}` at {place} became the exact function, since Tile IR has no other"));
        }
    }
    result.map(Some).ok_or_else(|| op.unsupported(format!("there is no rule for the function `{symbol}`")))
}

/// libdevice marks a function's type in its name: `erff` and `erf`, `fmaf_rn` and `fma_rn`.
fn for_any_type(name: &str, element: ScalarType) -> String {
    match element {
        ScalarType::F32 => name.strip_suffix('f').unwrap_or(name).replace("fmaf_", "fma_"),
        _ => name.into(),
    }
}

fn function(context: &mut Context<'_>, op: &Op, name: &str, operands: &[Value]) -> Result<Option<Value>> {
    let result = context.result_element(op)?;
    if let Some(native) = native(context, name, operands).or_else(|| directed(context, name, operands)) {
        return Ok(Some(native));
    }
    let builder = &mut context.builder;
    Ok(Some(match (name, operands) {
        ("erf", &[x]) if result == ScalarType::F32 => formulas::erf(builder, x),
        ("expm1", &[x]) => formulas::expm1(builder, x),
        ("exp10" | "fast_exp10", &[x]) => formulas::exp10(builder, x),
        ("log1p", &[x]) => formulas::log1p(builder, x),
        ("log10" | "fast_log10", &[x]) => formulas::log10(builder, x),
        ("atan", &[x]) => formulas::atan(builder, x),
        ("asin", &[x]) => formulas::asin(builder, x),
        ("acos", &[x]) => formulas::acos(builder, x),
        ("asinh", &[x]) => formulas::asinh(builder, x),
        ("acosh", &[x]) => formulas::acosh(builder, x),
        ("atanh", &[x]) => formulas::atanh(builder, x),
        ("trunc", &[x]) => formulas::trunc(builder, x),
        ("round", &[x]) => formulas::round(builder, x),
        ("rint" | "nearbyint", &[x]) => formulas::rint(builder, x),
        ("copysign", &[size, sign]) => formulas::copysign(builder, size, sign),
        ("llrint" | "float2int_rn", &[x]) => {
            let whole = formulas::rint(builder, x);
            conversions::to_integer(builder, whole, result, Signedness::Signed)
        }
        ("powi", &[base, exponent]) => {
            let exponent = conversions::from_integer(builder, exponent, result, Signedness::Signed);
            builder.apply(Opcode::Pow, &[base, exponent], [])
        }
        ("float_as_int" | "float_as_uint" | "int_as_float" | "uint_as_float", &[x]) => {
            builder.bitcast(x, result)
        }
        ("double_as_longlong" | "longlong_as_double", &[x]) => builder.bitcast(x, result),
        (_, &[x]) => {
            let answer = match name {
                "isnan" | "isnand" => builder.is_nan(x),
                "isinf" | "isinfd" => formulas::is_infinite(builder, x),
                "finite" | "isfinited" => formulas::is_finite(builder, x),
                "signbit" | "signbitd" => formulas::has_sign_bit(builder, x),
                _ => return Ok(None),
            };
            // As in C, the answer is an integer.
            builder.convert(Opcode::ExtI, answer, result, [signedness(Signedness::Unsigned)])
        }
        _ => return Ok(None),
    }))
}

/// The functions that are one operation of Tile IR.
fn native(context: &mut Context<'_>, name: &str, operands: &[Value]) -> Option<Value> {
    let first = *operands.first()?;
    let flush = flushing(context, first, Flush::InLibdevice);
    let root_mode =
        if is_approximate(context, first) { RoundingMode::Approx } else { RoundingMode::NearestEven };
    let (opcode, mode, flush) = match (name, operands.len()) {
        ("exp", 1) => (Opcode::Exp, Some(RoundingMode::Full), None),
        ("fast_exp", 1) => (Opcode::Exp, Some(RoundingMode::Approx), None),
        ("exp2", 1) => (Opcode::Exp2, None, flush),
        ("log" | "fast_log", 1) => (Opcode::Log, None, None),
        ("log2" | "fast_log2", 1) => (Opcode::Log2, None, None),
        ("pow" | "fast_pow", 2) => (Opcode::Pow, None, None),
        ("sqrt", 1) => (Opcode::Sqrt, Some(root_mode), flush),
        ("rsqrt", 1) => (Opcode::Rsqrt, None, flush),
        ("sin" | "fast_sin", 1) => (Opcode::Sin, None, None),
        ("cos" | "fast_cos", 1) => (Opcode::Cos, None, None),
        ("tan" | "fast_tan", 1) => (Opcode::Tan, None, None),
        ("sinh", 1) => (Opcode::SinH, None, None),
        ("cosh", 1) => (Opcode::CosH, None, None),
        ("tanh", 1) => (Opcode::TanH, Some(RoundingMode::Full), None),
        ("fast_tanh", 1) => (Opcode::TanH, Some(RoundingMode::Approx), None),
        ("atan2", 2) => (Opcode::Atan2, None, None),
        ("floor", 1) => (Opcode::Floor, None, None),
        ("ceil", 1) => (Opcode::Ceil, None, None),
        ("fmod", 2) => (Opcode::RemF, None, None),
        ("fast_fdivide", 2) => (Opcode::DivF, Some(RoundingMode::Approx), flush),
        ("fma", 3) => (Opcode::Fma, Some(RoundingMode::NearestEven), flush),
        ("fabs", 1) => (Opcode::AbsF, None, None),
        ("abs" | "llabs", 1) => return Some(super::integers::magnitude(context, first)),
        ("umulhi" | "umul64hi", 2) => (Opcode::MulhiI, None, None),
        _ => return None,
    };
    Some(context.builder.apply(opcode, operands, mode.map(rounding).into_iter().chain(flush)))
}

/// The functions whose name ends in a direction of rounding, such as `fdiv_rz`.
fn directed(context: &mut Context<'_>, name: &str, operands: &[Value]) -> Option<Value> {
    let (operation, direction) = name.split_once('_')?;
    let mode = match direction {
        "rn" => RoundingMode::NearestEven,
        "rz" => RoundingMode::Zero,
        "rd" => RoundingMode::NegativeInf,
        "ru" => RoundingMode::PositiveInf,
        _ => return None,
    };
    let (opcode, operands) = match (operation, operands) {
        ("fadd" | "dadd", [_, _]) => (Opcode::AddF, operands.to_vec()),
        ("fsub" | "dsub", [_, _]) => (Opcode::SubF, operands.to_vec()),
        ("fmul" | "dmul", [_, _]) => (Opcode::MulF, operands.to_vec()),
        ("fdiv" | "ddiv", [_, _]) => (Opcode::DivF, operands.to_vec()),
        ("fsqrt" | "dsqrt", [_]) => (Opcode::Sqrt, operands.to_vec()),
        ("fma", [_, _, _]) => (Opcode::Fma, operands.to_vec()),
        ("frcp" | "drcp", &[x]) => (Opcode::DivF, vec![context.builder.constant_like(x, 1.0), x]),
        _ => return None,
    };
    let flush = flushing(context, operands[0], Flush::InLibdevice);
    Some(context.builder.apply(opcode, &operands, [rounding(mode)].into_iter().chain(flush)))
}
