//! The functions of libdevice that Tile IR lacks, written in those that it has.
//!
//! In the conformance suite they lie within 2 units in the last place of libdevice's, and `pow` within 6.

use crate::emit::{Builder, attributes::rounding, types};
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{ComparisonPredicate, RoundingMode, ScalarType, Signedness, Value};
use std::f64::consts::{LN_2, LOG10_E};

/// `erf(x) / x - 1` for x up to 1, as a polynomial in x², from the constant term on.
/// This and the next are minimax fits. Evaluated in f32, they give erf to about one unit in the last place.
const ERF_NEAR_ZERO: [f64; 7] =
    [0.12837917, -0.37612626, 0.112836, -0.026854444, 0.005189535, -0.0008020842, 7.889122e-5];
/// `log2(1 - erf(x))` for x from 1 to [`ERF_IS_ONE_FROM`], as a polynomial in x.
const ERF_TAIL: [f64; 7] =
    [-0.00051030406, -1.6259751, -0.920765, -0.14865154, 0.03145844, -0.0042409613, 0.00026772716];
const ERF_IS_ONE_FROM: f64 = 4.0;

/// From here on x² + 1 equals x² even in f64, and x² does not yet overflow f32.
const HUGE: f64 = 1e9;

fn polynomial(builder: &mut Builder, x: Value, coefficients: [f64; 7]) -> Value {
    let [lower @ .., highest] = coefficients;
    let mut sum = builder.constant_like(x, highest);
    for coefficient in lower.into_iter().rev() {
        sum = builder.multiply_add(sum, x, coefficient);
    }
    sum
}

pub fn erf(builder: &mut Builder, x: Value) -> Value {
    let square = builder.multiply(x, x);
    let correction = polynomial(builder, square, ERF_NEAR_ZERO);
    let near_zero = builder.multiply_add(correction, x, x);

    let size = builder.unary(Opcode::AbsF, x);
    let limit = builder.constant_like(x, ERF_IS_ONE_FROM);
    let is_beyond = builder.is_less(limit, size);
    let clamped = builder.select(is_beyond, limit, size);
    let exponent = polynomial(builder, clamped, ERF_TAIL);
    let tail = builder.unary(Opcode::Exp2, exponent);
    let far = builder.subtract_from(1.0, tail);
    let far = copysign(builder, far, x);

    let is_near_zero = builder.is_less(size, 1.0);
    builder.select(is_near_zero, near_zero, far)
}

/// Near zero, `x / log(exp(x))` undoes the error of rounding `exp(x)`.
pub fn expm1(builder: &mut Builder, x: Value) -> Value {
    let power = builder.apply(Opcode::Exp, &[x], [rounding(RoundingMode::Full)]);
    let plain = builder.subtract(power, 1.0);
    let logarithm = builder.unary(Opcode::Log, power);
    let correction = builder.divide(x, logarithm);
    let corrected = builder.multiply(plain, correction);
    let is_tiny = builder.is_equal(power, 1.0);
    let near_zero = builder.select(is_tiny, x, corrected);
    let size = builder.unary(Opcode::AbsF, x);
    let is_near_zero = builder.is_less(size, 1.0);
    builder.select(is_near_zero, near_zero, plain)
}

/// `x / ((1 + x) - 1)` undoes the error of rounding `1 + x`.
pub fn log1p(builder: &mut Builder, x: Value) -> Value {
    let sum = builder.add(x, 1.0);
    let plain = builder.unary(Opcode::Log, sum);
    let rounded_x = builder.subtract(sum, 1.0);
    let correction = builder.divide(x, rounded_x);
    let corrected = builder.multiply(plain, correction);
    let is_tiny = builder.is_equal(sum, 1.0);
    let moderate = builder.select(is_tiny, x, corrected);
    let is_moderate = builder.is_less(x, HUGE);
    builder.select(is_moderate, moderate, plain)
}

pub fn exp10(builder: &mut Builder, x: Value) -> Value {
    let ten = builder.constant_like(x, 10.0);
    builder.apply(Opcode::Pow, &[ten, x], [])
}

pub fn log10(builder: &mut Builder, x: Value) -> Value {
    let natural = builder.unary(Opcode::Log, x);
    builder.multiply(natural, LOG10_E)
}

pub fn atan(builder: &mut Builder, x: Value) -> Value {
    let one = builder.constant_like(x, 1.0);
    builder.apply(Opcode::Atan2, &[x, one], [])
}

/// `sqrt(1 - x²)`, in factors that lose nothing near ±1.
fn other_leg(builder: &mut Builder, x: Value) -> Value {
    let below = builder.subtract_from(1.0, x);
    let above = builder.add(x, 1.0);
    let square = builder.multiply(below, above);
    builder.sqrt(square)
}

pub fn asin(builder: &mut Builder, x: Value) -> Value {
    let cosine = other_leg(builder, x);
    builder.apply(Opcode::Atan2, &[x, cosine], [])
}

pub fn acos(builder: &mut Builder, x: Value) -> Value {
    let sine = other_leg(builder, x);
    builder.apply(Opcode::Atan2, &[sine, x], [])
}

/// `log(1 + excess)`, or `log(2x)` where x is so large that `excess` may have overflowed.
fn area(builder: &mut Builder, x: Value, excess: Value) -> Value {
    let moderate = log1p(builder, excess);
    let logarithm = builder.unary(Opcode::Log, x);
    let huge = builder.add(logarithm, LN_2);
    let is_moderate = builder.is_less(x, HUGE);
    builder.select(is_moderate, moderate, huge)
}

/// `log1p(x + x² / (1 + sqrt(1 + x²)))`
pub fn asinh(builder: &mut Builder, x: Value) -> Value {
    let size = builder.unary(Opcode::AbsF, x);
    let square = builder.multiply(x, x);
    let radicand = builder.add(square, 1.0);
    let root = builder.sqrt(radicand);
    let divisor = builder.add(root, 1.0);
    let quotient = builder.divide(square, divisor);
    let excess = builder.add(size, quotient);
    let unsigned = area(builder, size, excess);
    copysign(builder, unsigned, x)
}

/// `log1p(x - 1 + sqrt(x - 1) sqrt(x + 1))`
pub fn acosh(builder: &mut Builder, x: Value) -> Value {
    let below = builder.subtract(x, 1.0);
    let above = builder.add(x, 1.0);
    let [lower_root, upper_root] = [below, above].map(|radicand| builder.sqrt(radicand));
    let excess = builder.multiply_add(lower_root, upper_root, below);
    area(builder, x, excess)
}

/// `log1p(2x / (1 - x)) / 2`
pub fn atanh(builder: &mut Builder, x: Value) -> Value {
    let size = builder.unary(Opcode::AbsF, x);
    let twice = builder.add(size, size);
    let rest = builder.subtract_from(1.0, size);
    let quotient = builder.divide(twice, rest);
    let logarithm = log1p(builder, quotient);
    let unsigned = builder.multiply(logarithm, 0.5);
    copysign(builder, unsigned, x)
}

pub fn trunc(builder: &mut Builder, x: Value) -> Value {
    let size = builder.unary(Opcode::AbsF, x);
    let whole = builder.unary(Opcode::Floor, size);
    copysign(builder, whole, x)
}

/// Halves go away from zero.
pub fn round(builder: &mut Builder, x: Value) -> Value {
    let size = builder.unary(Opcode::AbsF, x);
    let below = builder.unary(Opcode::Floor, size);
    let above = builder.add(below, 1.0);
    let fraction = builder.subtract(size, below);
    let goes_down = builder.is_less(fraction, 0.5);
    let whole = builder.select(goes_down, below, above);
    copysign(builder, whole, x)
}

/// Halves go to the even side. Adding a number so large that it has no fraction does the rounding.
pub fn rint(builder: &mut Builder, x: Value) -> Value {
    let digits =
        if builder.element(x) == ScalarType::F64 { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS };
    let always_whole = (1_u64 << (digits - 1)) as f64;
    let size = builder.unary(Opcode::AbsF, x);
    let shifted = builder.add(size, always_whole);
    let whole = builder.subtract(shifted, always_whole);
    let rounded = copysign(builder, whole, x);
    let may_have_a_fraction = builder.is_less(size, always_whole);
    builder.select(may_have_a_fraction, rounded, x)
}

pub fn copysign(builder: &mut Builder, size: Value, sign: Value) -> Value {
    let element = builder.element(size);
    let shape = builder.type_of(size).shape;
    let sign_bit =
        builder.constant_bits(&shape, types::integer_like(element), 1 << (types::bits(element) - 1));
    let size = builder.unary(Opcode::AbsF, size);
    let [size, sign] = [size, sign].map(|float| builder.bits_of(float));
    let sign = builder.apply(Opcode::AndI, &[sign, sign_bit], []);
    let both = builder.apply(Opcode::OrI, &[size, sign], []);
    builder.bitcast(both, element)
}

pub fn has_sign_bit(builder: &mut Builder, x: Value) -> Value {
    let bits = builder.bits_of(x);
    builder.compare_integers(bits, ComparisonPredicate::LessThan, 0.0, Signedness::Signed)
}

pub fn is_infinite(builder: &mut Builder, x: Value) -> Value {
    let size = builder.unary(Opcode::AbsF, x);
    builder.is_equal(size, f64::INFINITY)
}

pub fn is_finite(builder: &mut Builder, x: Value) -> Value {
    let size = builder.unary(Opcode::AbsF, x);
    builder.is_less(size, f64::INFINITY)
}
