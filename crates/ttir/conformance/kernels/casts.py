"""Casts, which are all exact. No float is outside the range of the integer that it becomes."""

import math

import triton
import triton.language as tl
from cases import case, given, result, rows
from triton.language import tensor
from values import among, any_integer, either, uniform

from kernels.common import ROW, get, lanes, put, put_rows

# Halfway between two values of f16, bf16, f8e4m3 and f8e5m2, below an even one and below an odd one.
TIES = among(*(sign * (1 + odd * 2.0**-bits) for bits in (11, 8, 4, 3) for odd in (1, 3) for sign in (1, -1)))


@case(x=given("i64", any_integer("i64")), out=rows("i64", 8))
@triton.jit
def integer_widths(x: tensor, out: tensor) -> None:
    a = get(x)
    put_rows(out, (a.to(tl.int8), a.to(tl.uint8), a.to(tl.int16), a.to(tl.uint16)))
    put_rows(out + 4 * ROW, (a.to(tl.int32), a.to(tl.uint32), a.to(tl.int1), a.to(tl.int8).to(tl.uint32)))


@case(
    x=given("i64", any_integer("i64")),
    single=rows("f32", 6),
    double=rows("f64", 2),
    half=rows("f16", 2),
    brain=result("bf16"),
)
@triton.jit
def integers_to_floats(x: tensor, single: tensor, double: tensor, half: tensor, brain: tensor) -> None:
    a = get(x)
    put_rows(single, (a, a.to(tl.uint64), a.to(tl.int32), a.to(tl.uint32), a.to(tl.int8), a > 0))
    put_rows(double, (a, a.to(tl.uint32)))
    put_rows(half, (a.to(tl.int16), a.to(tl.uint8)))
    put(brain, a.to(tl.int16))


@case(x=given("f32", either(uniform(-127, 127), among(-2.5, -0.5, 0.0, 0.5, 1.5))), out=rows("i64", 8))
@triton.jit
def floats_to_integers(x: tensor, out: tensor) -> None:
    a = get(x)
    put_rows(out, (a.to(tl.int8), a.to(tl.int32), (a * 1e15).to(tl.int64), (tl.abs(a) * 3e7).to(tl.uint32)))
    half, brain, double = a.to(tl.float16), a.to(tl.bfloat16), a.to(tl.float64)
    put_rows(out + 4 * ROW, (half.to(tl.int16), brain.to(tl.int32), double.to(tl.int32), a.to(tl.int1)))


@case(
    x=given("f32", either(uniform(-4, 4), uniform(-1e5, 1e5), uniform(-1e-5, 1e-5), TIES)),
    half=rows("f16", 3),
    brain=rows("bf16", 3),
    single=rows("f32", 3),
)
@triton.jit
def float_widths(x: tensor, half: tensor, brain: tensor, single: tensor) -> None:
    a = get(x)
    as_half, as_brain = a.to(tl.float16), a.to(tl.bfloat16)
    put_rows(half, (as_half, as_brain.to(tl.float16), a.to(tl.float64).to(tl.float16)))
    put_rows(brain, (as_brain, as_half.to(tl.bfloat16), -as_brain))
    put_rows(single, (as_half, as_brain, a.to(tl.float64) * 1.1))


@case(x=given("f32", either(uniform(-4, 4), TIES)), half=result("f16"), brain=result("bf16"))
@triton.jit
def rounding_towards_zero(x: tensor, half: tensor, brain: tensor) -> None:
    put(half, get(x).to(tl.float16, fp_downcast_rounding="rtz"))
    put(brain, get(x).to(tl.bfloat16, fp_downcast_rounding="rtz"))


FOR_FP8 = either(uniform(-4, 4), uniform(-400, 400), uniform(-0.02, 0.02), TIES)
PAST_FP8 = either(uniform(-1000, 1000), uniform(-1e5, 1e5), among(math.inf, -math.inf))


@case("f32", x=given("f32", FOR_FP8), e4m3=result("f8e4m3"), e5m2=result("f8e5m2"))
@case("f16", x=given("f16", FOR_FP8), e4m3=result("f8e4m3"), e5m2=result("f8e5m2"))
@case("bf16", x=given("bf16", FOR_FP8), e4m3=result("f8e4m3"), e5m2=result("f8e5m2"))
@case("saturating", x=given("f32", PAST_FP8), e4m3=result("f8e4m3"), e5m2=result("f8e5m2"))
@triton.jit
def to_fp8(x: tensor, e4m3: tensor, e5m2: tensor) -> None:
    put(e4m3, get(x).to(tl.float8e4nv))
    put(e5m2, get(x).to(tl.float8e5))


@case(
    e4m3=given("f8e4m3", FOR_FP8),
    e5m2=given("f8e5m2", FOR_FP8),
    single=rows("f32", 2),
    half=rows("f16", 2),
    brain=rows("bf16", 2),
)
@triton.jit
def from_fp8(e4m3: tensor, e5m2: tensor, single: tensor, half: tensor, brain: tensor) -> None:
    both = (get(e4m3), tl.load(e5m2 + lanes(), mask=lanes() < 1000, other=0.0))
    put_rows(single, both)
    put_rows(half, both)
    put_rows(brain, both)


@case(x=given("f32", uniform(-9, 9)), bits=rows("i32", 3), floats=result("f32"))
@triton.jit
def bitcasts(x: tensor, bits: tensor, floats: tensor) -> None:
    a = get(x)
    word = a.to(tl.int32, bitcast=True)
    short = a.to(tl.bfloat16).to(tl.int16, bitcast=True)
    put_rows(bits, (word, short, a.to(tl.float64).to(tl.int64, bitcast=True) >> 29))
    put(floats, (word & -4096).to(tl.float32, bitcast=True))


@case(x=given("i32", any_integer("i32")), out=rows("i32", 3))
@triton.jit
def pointer_casts(x: tensor, out: tensor) -> None:
    as_bytes = x.to(tl.pointer_type(tl.int8))
    through_integer = (x.to(tl.int64) + 4).to(tl.pointer_type(tl.int32))
    each = ((x + lanes()).to(tl.int64) ^ 4).to(tl.pointer_type(tl.int32))
    put_rows(out, (get(as_bytes + 3), tl.load(through_integer + lanes() // 2), tl.load(each)))
