"""Math functions on ordinary inputs. Equal bits show that both builds approximate in the same way."""

import triton
import triton.language as tl
from cases import case, given, result, rows
from triton.language import tensor
from triton.language.extra import libdevice
from values import SPECIAL_FLOATS, among, either, uniform, whole

from kernels.common import ROW, get, lanes, put, put_rows

ANY = either(SPECIAL_FLOATS, uniform(-3, 3))
HALVES = either(uniform(-9, 9), among(-2.5, -1.5, -0.5, -0.25, 0.5, 1.5, 2.5, 0.49999997, 8_388_609.0))


@case(x=given("f32", uniform(-8, 8)), exp=result("f32"), exp2=result("f32"), sigmoid=result("f32"))
@triton.jit
def exponentials(x: tensor, exp: tensor, exp2: tensor, sigmoid: tensor) -> None:
    a = get(x)
    put(exp, tl.exp(a))
    put(exp2, tl.exp2(a))
    put(sigmoid, tl.sigmoid(a))


@case(x=given("f32", uniform(0.01, 50)), log=result("f32"), log2=result("f32"), rsqrt=result("f32"))
@triton.jit
def logarithms(x: tensor, log: tensor, log2: tensor, rsqrt: tensor) -> None:
    a = get(x)
    put(log, tl.log(a))
    put(log2, tl.log2(a))
    put(rsqrt, tl.rsqrt(a))


@case(
    x=given("f32", uniform(-100, 100)),
    sin=result("f32"),
    cos=result("f32"),
    tan=result("f32"),
    atan2=result("f32", ulps=2),
)
@triton.jit
def trigonometry(x: tensor, sin: tensor, cos: tensor, tan: tensor, atan2: tensor) -> None:
    a = get(x)
    put(sin, tl.sin(a))
    put(cos, tl.cos(a))
    put(tan, libdevice.tan(a))
    put(atan2, libdevice.atan2(a, lanes().to(tl.float32) - 500))


@case(
    "wide",
    x=given("f32", uniform(-6, 6)),
    erf=result("f32", ulps=2),
    tanh=result("f32"),
    expm1=result("f32", ulps=2),
    log1p=result("f32", ulps=2),
)
@case(
    "tiny",
    x=given("f32", uniform(-1e-5, 1e-5)),
    erf=result("f32", ulps=2),
    tanh=result("f32"),
    expm1=result("f32", ulps=2),
    log1p=result("f32", ulps=2),
)
@triton.jit
def through_zero(x: tensor, erf: tensor, tanh: tensor, expm1: tensor, log1p: tensor) -> None:
    """Near zero, a formula such as exp(x) - 1 loses all its digits."""
    a = get(x)
    put(erf, libdevice.erf(a))
    put(tanh, libdevice.tanh(a))
    put(expm1, libdevice.expm1(a))
    put(log1p, libdevice.log1p(tl.maximum(a, -0.99)))


@case(x=given("f32", either(SPECIAL_FLOATS, among(-200, 200, 1e30, -1e30))), out=rows("f32", 7, ulps=2))
@triton.jit
def limits_of_functions(x: tensor, out: tensor) -> None:
    a = get(x)
    results = (
        tl.erf(a),
        libdevice.tanh(a),
        libdevice.expm1(a),
        libdevice.log1p(a),
        tl.exp(a),
        tl.log(a),
        tl.rsqrt(a),
    )
    for row in tl.static_range(7):
        # Which NaN it is does not matter.
        put(out + row * ROW, tl.where(results[row] != results[row], 77.0, results[row]))


@case("positive", x=given("f32", uniform(0.1, 4)), y=given("f32", uniform(-3, 3)), out=result("f32", ulps=2))
@case("negative", x=given("f32", uniform(-4, -0.1)), y=given("f32", whole(-3, 3)), out=result("f32", ulps=2))
@triton.jit
def power(x: tensor, y: tensor, out: tensor) -> None:
    put(out, libdevice.pow(get(x), get(y)))


@case(
    x=given("f32", uniform(0.1, 6)),
    exp=result("f32"),
    log=result("f32"),
    roots=rows("f32", 2),
    hyperbolic=rows("f32", 2),
)
@triton.jit
def libdevice_twins(x: tensor, exp: tensor, log: tensor, roots: tensor, hyperbolic: tensor) -> None:
    """Inductor calls these where a person would write `tl.exp`."""
    a = get(x)
    put(exp, libdevice.exp(a))
    put(log, libdevice.log(a))
    put_rows(roots, (libdevice.sqrt(a), libdevice.rsqrt(a)))
    put_rows(hyperbolic, (libdevice.sinh(a), libdevice.cosh(a)))


@case(
    x=given("f32", uniform(0.1, 4)),
    y=given("f32", uniform(0.5, 2)),
    exp=result("f32"),
    quotient=result("f32"),
)
@triton.jit
def fast_functions(x: tensor, y: tensor, exp: tensor, quotient: tensor) -> None:
    put(exp, libdevice.fast_expf(get(x)))
    put(quotient, libdevice.fast_dividef(get(x), get(y)))


@case(x=given("f32", HALVES), out=rows("f32", 7))
@triton.jit
def whole_numbers(x: tensor, out: tensor) -> None:
    a = get(x)
    put_rows(out, (tl.floor(a), tl.ceil(a), libdevice.floor(a), libdevice.trunc(a)))
    put_rows(out + 4 * ROW, (libdevice.rint(a), libdevice.nearbyint(a), libdevice.round(a)))


@case(x=given("f32", ANY), out=rows("i32", 4))
@triton.jit
def classes(x: tensor, out: tensor) -> None:
    a = get(x)
    put_rows(out, (libdevice.isnan(a), libdevice.isinf(a), libdevice.finitef(a), libdevice.signbit(a) != 0))


@case(
    x=given("f32", uniform(-50, 50)),
    y=given("f32", either(uniform(-7, -1), uniform(1, 7))),
    out=rows("f32", 2),
)
@triton.jit
def signs_and_remainders(x: tensor, y: tensor, out: tensor) -> None:
    put_rows(out, (libdevice.copysign(get(x), get(y)), libdevice.fmod(get(x), get(y))))


@case(x=given("f64", uniform(0.1, 3)), out=rows("f64", 8))
@triton.jit
def double_functions(x: tensor, out: tensor) -> None:
    a = get(x)
    put_rows(out, (tl.exp(a), tl.log(a), tl.sin(a), tl.rsqrt(a), libdevice.tanh(a), libdevice.pow(a, a)))
    put_rows(out + 6 * ROW, (tl.sqrt(a), tl.floor(a)))


@case(x=given("bf16", uniform(-5, 5)), gelu=result("bf16", ulps=1), silu=result("f16"))
@triton.jit
def activations(x: tensor, gelu: tensor, silu: tensor) -> None:
    a = get(x).to(tl.float32)
    put(gelu, 0.5 * a * (1 + tl.erf(a * 0.7071067811865476)))
    put(silu, a * tl.sigmoid(a))


@case(
    x=given("f32", uniform(0.1, 1.3)),
    angles=rows("f32", 3, ulps=8),
    logarithms=rows("f32", 3, ulps=8),
    powers=rows("f32", 2, ulps=8),
)
@triton.jit
def fast_functions_made_accurate(x: tensor, angles: tensor, logarithms: tensor, powers: tensor) -> None:
    """Tile IR has only the accurate forms, so the tolerance is the error of the fast ones."""
    a = get(x)
    put_rows(angles, (libdevice.fast_sinf(a), libdevice.fast_cosf(a), libdevice.fast_tanf(a)))
    put_rows(logarithms, (libdevice.fast_logf(a), libdevice.fast_log2f(a), libdevice.fast_log10f(a)))
    put_rows(powers, (libdevice.fast_exp10f(a), libdevice.fast_powf(a, 2 - a)))
