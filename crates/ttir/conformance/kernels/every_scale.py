"""Each math function that the lowering knows, on inputs of every size, infinities and NaN.

A workload's tolerance forgives errors in results that are far below the median one. So these kernels store
the bits of each result, split in two: the high part must be the same, and the low part may differ by `ulps`.
"""

from typing import Any

import triton
import triton.language as tl
from cases import COUNT, DIFFERENCES, Array, Kernel, case, given, rows
from triton.language import constexpr, tensor
from triton.language.extra import libdevice
from values import SPECIAL_FLOATS, among, either, scales, uniform, whole

from kernels.common import ROW, get, put, put_rows

LOW_BITS = constexpr(24)
# The low part is stored above this, so that a relative tolerance counts units in the last place.
BASE = constexpr(2**30)
# It moves the place where the low part wraps away from round numbers.
OFFSET = constexpr(0x55_5555)

ORDINARY = either(uniform(-1, 1), uniform(-1.01, 1.01), uniform(-10, 10), uniform(-80, 80), whole(-9, 9))
INPUTS = {
    "f32": either(ORDINARY, scales(-30, 30), scales(-125, 127), SPECIAL_FLOATS),
    "f64": either(ORDINARY, scales(-60, 60), scales(-1000, 1023), SPECIAL_FLOATS),
}
DENORMAL = either(scales(-149, -126), scales(-149, -126), uniform(-104, -87), ORDINARY)


@triton.jit
def put_bits(high: tensor, low: tensor, value: tensor) -> None:
    # Which NaN it is does not matter.
    value = tl.where(value != value, 77.0, value)
    bits = value.to(tl.int32 if value.dtype == tl.float32 else tl.int64, bitcast=True).to(tl.int64) + OFFSET
    put(high, bits >> LOW_BITS)
    put(low, BASE + (bits & (1 << LOW_BITS) - 1))


@triton.jit
def libdevice_of_one(x: tensor, high: tensor, low: tensor, NAMES: constexpr) -> None:
    for row in tl.static_range(len(NAMES)):
        put_bits(high + row * ROW, low + row * ROW, getattr(libdevice, NAMES[row])(get(x)))


@triton.jit
def libdevice_of_two(x: tensor, y: tensor, high: tensor, low: tensor, NAMES: constexpr) -> None:
    for row in tl.static_range(len(NAMES)):
        put_bits(high + row * ROW, low + row * ROW, getattr(libdevice, NAMES[row])(get(x), get(y)))


@triton.jit
def builtins_of_one(x: tensor, high: tensor, low: tensor, NAMES: constexpr) -> None:
    for row in tl.static_range(len(NAMES)):
        put_bits(high + row * ROW, low + row * ROW, getattr(tl, NAMES[row])(get(x)))


def add(kernel: Kernel, variant: str, names: str, ulps: float = 0, **others: Any) -> None:
    """Row N of the outputs is the function N of `names`. `others` are the inputs, and settings of `case`."""
    listed = tuple(names.split())
    low = Array("write", "i32", (len(listed), COUNT), tolerance=ulps / BASE.value)
    case(variant, high=rows("i64", len(listed)), low=low, NAMES=listed, **others)(kernel)


def in_each_rounding(*operations: str) -> str:
    return " ".join(f"{operation}_{mode}" for operation in operations for mode in ("rn", "rz", "rd", "ru"))


ROUNDING = "abs floor ceil trunc rint nearbyint round"
NATIVE = "sqrt rsqrt exp exp2 log log2 sin cos tan sinh cosh tanh"
COMPOSED = "exp10 log10 expm1 log1p asin acos atan asinh acosh atanh"
BUILTINS = "exp exp2 log log2 sqrt rsqrt sin cos floor ceil"
# Where Tile IR cannot flush denormals, it is held against a PTX build that keeps them too.
UNFLUSHED = {"enable_reflect_ftz": False}

for element, values in INPUTS.items():
    x = given(element, values)
    add(libdevice_of_one, f"rounding_{element}", f"{ROUNDING} {in_each_rounding('sqrt', 'rcp')}", x=x)
    add(libdevice_of_one, f"native_{element}", NATIVE, x=x)
    add(libdevice_of_one, f"composed_{element}", COMPOSED, ulps=2, x=x)
    add(libdevice_of_two, f"rounding_{element}", in_each_rounding("add", "sub", "mul", "div"), x=x, y=x)
    add(libdevice_of_two, f"exact_{element}", "copysign fmod", x=x, y=x)
    add(libdevice_of_two, f"pow_{element}", "pow", ulps=6, x=x, y=x)
    add(libdevice_of_two, f"atan2_{element}", "atan2", ulps=2, x=x, y=x, options=UNFLUSHED)
    add(builtins_of_one, element, BUILTINS, x=x)

    x, y = given(element, either(ORDINARY, scales(-24, 24), SPECIAL_FLOATS)), given("i32", whole(-5, 5))
    add(libdevice_of_two, f"whole_power_{element}", "pow", ulps=4, x=x, y=y, options=UNFLUSHED)

add(builtins_of_one, "erf", "erf", ulps=2, x=given("f32", INPUTS["f32"]))

x = given("f32", DENORMAL)
add(builtins_of_one, "denormal", "exp exp2 log log2 sqrt rsqrt cos", x=x)
add(
    libdevice_of_one, "denormal", "trunc rint round sqrt_rn rcp_rn sqrt rsqrt exp exp2 log log2 cos cosh", x=x
)
add(libdevice_of_two, "denormal", "add_rn mul_rn div_rn copysign", x=x, y=x)
add(libdevice_of_one, "denormal_kept", "abs floor ceil sin tan sinh tanh", x=x, options=UNFLUSHED)

# Triton's PTX flushes these denormals to zero, and Tile IR keeps them.
add(builtins_of_one, "differs_on_denormals", "floor ceil sin", x=x, into=DIFFERENCES)
add(libdevice_of_one, "differs_on_denormals", "abs tan sinh tanh", x=x, into=DIFFERENCES)
x, y = given("f32", scales(-125, -120)), given("f32", uniform(100, 1000))
add(libdevice_of_two, "differs_in_denormal_results", "atan2", ulps=2, x=x, y=y, into=DIFFERENCES)

# libdevice overflows before it inverts, and gives 0. Tile IR gives the denormal.
x, y = given("f64", scales(513, 520)), given("i32", among(-2))
add(libdevice_of_two, "differs_in_whole_powers", "pow", ulps=4, x=x, y=y, into=DIFFERENCES)

# Tile IR has no fast forms of these, and gives the accurate results.
FAST = "fast_sinf fast_cosf fast_tanf fast_exp10f fast_logf fast_log2f fast_log10f"
add(
    libdevice_of_one, "differs_in_fast_forms", FAST, ulps=2, x=given("f32", uniform(0.1, 3)), into=DIFFERENCES
)


@case("f32", x=given("f32", ORDINARY), y=given("f32", ORDINARY), out=rows("f32", 5))
@case("f64", x=given("f64", ORDINARY), y=given("f64", ORDINARY), out=rows("f64", 5))
@triton.jit
def libdevice_of_three(x: tensor, y: tensor, out: tensor) -> None:
    a, b = get(x), get(y)
    put_rows(out, (libdevice.fma(a, b, a), libdevice.fma_rn(a, b, b), libdevice.fma_rz(a, b, b)))
    put_rows(out + 3 * ROW, (libdevice.fma_rd(a, b, b), libdevice.fma_ru(a, b, b)))


@case(
    x=given("f32", either(ORDINARY, scales(-3, 30), whole(-99, 99))),
    y=given("f64", INPUTS["f64"]),
    out=rows("i64", 11),
)
@triton.jit
def libdevice_with_integers(x: tensor, y: tensor, out: tensor) -> None:
    half, double = get(x) / 2, get(y)
    bits = libdevice.float_as_int(half)
    put_rows(
        out, (libdevice.llrint(half), libdevice.llrint(half.to(tl.float64)), libdevice.float2int_rn(half))
    )
    put_rows(out + 3 * ROW, (bits, libdevice.abs(bits), libdevice.int_as_float(bits & -256)))
    classes = (libdevice.isnan(double), libdevice.isinf(double), libdevice.isfinited(double))
    put_rows(out + 6 * ROW, classes)
    put_rows(out + 9 * ROW, (libdevice.signbit(double) != 0, libdevice.double_as_longlong(double)))
