"""Float arithmetic. Whatever IEEE 754 defines must have the same bits in both builds."""

import triton
import triton.language as tl
from cases import case, given, result, rows
from triton.language import constexpr, tensor
from triton.language.extra import libdevice
from values import SPECIAL_FLOATS, among, either, uniform, whole

from kernels.common import BLOCK, ROW, get, put, put_rows

NOT_ZERO = either(uniform(-8, -0.125), uniform(0.125, 8))
ANY = either(SPECIAL_FLOATS, uniform(-3, 3))
DENORMAL = uniform(-1e-38, 1e-38)


@case("f64", x=given("f64", NOT_ZERO), y=given("f64", NOT_ZERO), out=rows("f64", 6))
@case("f32", x=given("f32", NOT_ZERO), y=given("f32", NOT_ZERO), out=rows("f32", 6))
@case("f16", x=given("f16", NOT_ZERO), y=given("f16", NOT_ZERO), out=rows("f16", 6))
@case("bf16", x=given("bf16", NOT_ZERO), y=given("bf16", NOT_ZERO), out=rows("bf16", 6))
@case("denormal", x=given("f32", DENORMAL), y=given("f32", either(DENORMAL, NOT_ZERO)), out=rows("f32", 6))
@triton.jit
def float_arithmetic(x: tensor, y: tensor, out: tensor) -> None:
    a, b = get(x), get(y)
    put_rows(out, (a + b, a - b, a * b, -a, tl.abs(a), tl.fma(b, b, a)))


@case(x=given("f32", NOT_ZERO), y=given("f32", NOT_ZERO), out=rows("f32", 4, ulps=2))
@triton.jit
def products_and_sums(x: tensor, y: tensor, out: tensor) -> None:
    """Either build may fuse these. A product is rounded or not, and the signs must come out right."""
    a, b = get(x), get(y)
    put_rows(out, (a * 0.3 + b, a * 0.7 - b, b - a * 0.9, -(b * 0.6) - a))


@case(
    x=given("f32", NOT_ZERO),
    y=given("f32", NOT_ZERO),
    rounded=rows("f32", 2),
    quotient=result("f32"),
    root=result("f32"),
)
@triton.jit
def quotients_and_roots(x: tensor, y: tensor, rounded: tensor, quotient: tensor, root: tensor) -> None:
    a, b = get(x), get(y)
    put_rows(rounded, (tl.div_rn(a, b), tl.sqrt_rn(tl.abs(a))))
    put(quotient, a / b)
    put(root, tl.sqrt(tl.abs(a)))


@case(x=given("f32", uniform(1e38, 3e38)), y=given("f32", uniform(1e38, 3e38)), out=result("f32"))
@triton.jit
def huge_divisors(x: tensor, y: tensor, out: tensor) -> None:
    """PTX's fastest division gives 0 for a divisor above 2^126. Triton's does not."""
    put(out, get(x) / get(y))


@case("f64", x=given("f64", NOT_ZERO), y=given("f64", NOT_ZERO), out=result("f64"))
@case("f16", x=given("f16", NOT_ZERO), y=given("f16", NOT_ZERO), out=result("f16"))
@triton.jit
def quotient(x: tensor, y: tensor, out: tensor) -> None:
    put(out, get(x) / get(y))


@case(x=given("f32", whole(-500, 500)), y=given("f32", among(-8, -0.5, 2, 16)), out=result("f32", ulps=1))
@triton.jit
def float_remainder(x: tensor, y: tensor, out: tensor) -> None:
    """The tolerance is for the sign of a zero alone."""
    put(out, get(x) % get(y))


@case("f32", x=given("f32", ANY), y=given("f32", ANY), out=rows("i8", 7))
@case("bf16", x=given("bf16", ANY), y=given("bf16", ANY), out=rows("i8", 7))
@triton.jit
def float_order(x: tensor, y: tensor, out: tensor) -> None:
    a, b = get(x), get(y)
    put_rows(out, (a < b, a <= b, a > b, a >= b, a == b, a != b, a != a))


@case("f32", x=given("f32", ANY), y=given("f32", ANY), out=rows("f32", 6))
@case("f16", x=given("f16", ANY), y=given("f16", ANY), out=rows("f16", 6))
@triton.jit
def extremes_with_nan(x: tensor, y: tensor, out: tensor) -> None:
    a, b = get(x), get(y)
    put_rows(out, (tl.minimum(a, b), tl.maximum(a, b), tl.clamp(a, -1.5, 0.5)))
    keep: constexpr = tl.PropagateNan.ALL
    put_rows(out + 3 * ROW, (tl.minimum(a, b, keep), tl.maximum(a, b, keep), tl.clamp(a, -1.5, 0.5, keep)))


@case(
    x=given("i32", whole(0, 1)),
    single=rows("f32", 4),
    half=rows("f16", 2),
    brain=result("bf16"),
    double=result("f64"),
)
@triton.jit
def constants(x: tensor, single: tensor, half: tensor, brain: tensor, double: tensor) -> None:
    """TTIR writes some constants in decimal, and others as their bits."""
    which = get(x) == 1
    put(single, tl.where(which, float("-inf"), 3.4028234663852886e38))
    put(single + ROW, tl.where(which, 0.1, -1.17549435e-38))
    put(single + 2 * ROW, tl.where(which, tl.full([BLOCK], 1e-42, tl.float32), 16_777_215.0))
    put(single + 3 * ROW, tl.where(which, 1.4426950408889634, 1e-5))
    put(half, tl.where(which, tl.full([BLOCK], 0.1, tl.float16), tl.full([BLOCK], float("inf"), tl.float16)))
    put(half + ROW, tl.where(which, tl.full([BLOCK], 6e-8, tl.float16), tl.full([BLOCK], -65504, tl.float16)))
    put(brain, tl.where(which, tl.full([BLOCK], 0.3, tl.bfloat16), tl.full([BLOCK], -1e30, tl.bfloat16)))
    put(double, tl.where(which, tl.full([BLOCK], 1 / 3, tl.float64), tl.full([BLOCK], -1e300, tl.float64)))


@case(x=given("f32", NOT_ZERO), y=given("f32", NOT_ZERO), out=rows("f32", 3))
@triton.jit
def products_that_must_be_rounded(x: tensor, y: tensor, out: tensor) -> None:
    """Each is a rounding error, or exactly 0, and would be the other if it were fused differently."""
    a, b = get(x), get(y)
    rounded = libdevice.mul_rn(a, b)
    narrowed = (a * b).to(tl.float16).to(tl.float32)
    put_rows(out, (tl.fma(a, b, -rounded), libdevice.mul_rn(a, -b) + rounded, narrowed - rounded))
