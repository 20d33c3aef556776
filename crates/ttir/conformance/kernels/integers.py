"""Integer arithmetic. No divisor is 0, no quotient overflows, and no shift is as wide as its type."""

import triton
import triton.language as tl
from cases import Scalar, case, given, result, rows
from triton.language import tensor
from values import among, any_integer, either, whole

from kernels.common import ROW, get, lanes, put, put_rows

SIGNED_DIVISORS = either(whole(-100, -2), whole(1, 100))


@case("i8", x=given("i8", any_integer("i8")), y=given("i8", any_integer("i8")), out=rows("i8", 9))
@case("i32", x=given("i32", any_integer("i32")), y=given("i32", any_integer("i32")), out=rows("i32", 9))
@case("i64", x=given("i64", any_integer("i64")), y=given("i64", any_integer("i64")), out=rows("i64", 9))
@triton.jit
def wrapping_arithmetic(x: tensor, y: tensor, out: tensor) -> None:
    a, b = get(x), get(y)
    put_rows(out, (a + b, a - b, a * b, -a, tl.abs(a), a & b, a | b, a ^ b, ~a))


@case(x=given("i32", any_integer("i32")), out=rows("i32", 4))
@triton.jit
def overflow_is_defined(x: tensor, out: tensor) -> None:
    """A compiler that was told that sums do not wrap would fold each of these."""
    a = get(x)
    put_rows(out, (a + 1 > a, a * 2 // 2, (a + 7).to(tl.int64) >> 32, a - 1 < a))


@case("i16", x=given("i16", any_integer("i16")), y=given("i16", SIGNED_DIVISORS), out=rows("i16", 6))
@case("i32", x=given("i32", any_integer("i32")), y=given("i32", SIGNED_DIVISORS), out=rows("i32", 6))
@case("i64", x=given("i64", any_integer("i64")), y=given("i64", SIGNED_DIVISORS), out=rows("i64", 6))
@case("u32", x=given("u32", any_integer("u32")), y=given("u32", among(1, 7, 2**31 + 1)), out=rows("u32", 6))
@triton.jit
def division(x: tensor, y: tensor, out: tensor) -> None:
    a, b = get(x), get(y)
    put_rows(out, (a // b, a % b, a // 8, a % 8, a // 7, a % 7))


@case(out=rows("i32", 10), shift=-37, divisor=-5)
@triton.jit
def division_of_negative_indices(out: tensor, shift: tensor, divisor: tensor) -> None:
    """Each left side starts from indices, which are not negative, and becomes negative in its own way."""
    # With an even number in place of 501, Triton's own PTX is wrong: it gives neighbours one quotient.
    at = lanes()
    lowered, shifted, wrapped, narrowed = at - 501, at + shift, at * 4_194_304, at.to(tl.int8).to(tl.int32)
    put_rows(out, (lowered // 16, lowered % 16, shifted // 4, shifted % 4, wrapped // 3, narrowed % 8))
    block = tl.program_id(0) - 2
    put_rows(out + 6 * ROW, (at + block // 4, at + shift % 8, at // divisor // 4, tl.cdiv(shifted, 8)))


@case("i8", x=given("i8", any_integer("i8")), y=given("i8", whole(0, 7)), out=rows("i8", 3))
@case("i32", x=given("i32", any_integer("i32")), y=given("i32", whole(0, 31)), out=rows("i32", 3))
@case("u64", x=given("u64", any_integer("u64")), y=given("u64", whole(0, 63)), out=rows("u64", 3))
@triton.jit
def shifts(x: tensor, y: tensor, out: tensor) -> None:
    a, b = get(x), get(y)
    put_rows(out, (a << b, a >> b, a >> 3))


@case("i32", x=given("i32", any_integer("i32")), y=given("i32", any_integer("i32")), out=rows("i32", 8))
@case("u16", x=given("u16", any_integer("u16")), y=given("u16", any_integer("u16")), out=rows("u16", 8))
@triton.jit
def integer_order(x: tensor, y: tensor, out: tensor) -> None:
    a, b = get(x), get(y)
    put_rows(out, (a < b, a <= b, a > b, a >= b, a == b, a != b, tl.minimum(a, b), tl.maximum(a, b)))


@case("u32", x=given("u32", any_integer("u32")), y=given("u32", any_integer("u32")), out=result("u32"))
@case("i64", x=given("i64", any_integer("i64")), y=given("i64", any_integer("i64")), out=result("i64"))
@triton.jit
def high_product(x: tensor, y: tensor, out: tensor) -> None:
    put(out, tl.umulhi(get(x), get(y)))


@case(x=given("bool", whole(0, 1)), y=given("bool", whole(0, 1)), out=rows("bool", 7), flag=Scalar("bool", 1))
@triton.jit
def booleans(x: tensor, y: tensor, out: tensor, flag: tensor) -> None:
    a, b = get(x), get(y)
    put_rows(out, (a & b, a | b, a ^ b, ~a, a == b, a > b, tl.where(flag, a, b)))


@case(integers=result("u32"), floats=result("f32"), seed=20_240_229)
@triton.jit
def philox(integers: tensor, floats: tensor, seed: tensor) -> None:
    put(integers, tl.randint(seed, lanes()))
    put(floats, tl.rand(seed, lanes()))


@case(out=result("i32", (5, 3, 2)), grid=(2, 3, 5))
@triton.jit
def grid_of_three_sides(out: tensor) -> None:
    x, y, z = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    at = (z * tl.num_programs(1) + y) * tl.num_programs(0) + x
    tl.store(out + at, x + 10 * y + 100 * z + 1000 * tl.num_programs(2))


@case(
    out=rows("f64", 6),
    tiny=Scalar("i8", -3),
    wide=Scalar("i64", -(2**40) - 1),
    short=Scalar("u16", 65_000),
    double=Scalar("f64", 1 / 3),
    single=-0.1,
    unsigned=Scalar("u32", 2**32 - 5),
)
@triton.jit
def scalar_arguments(
    out: tensor, tiny: tensor, wide: tensor, short: tensor, double: tensor, single: tensor, unsigned: tensor
) -> None:
    at = lanes().to(tl.float64)
    put_rows(out, (at + tiny, at + wide, at + short, at + double, at + single, at + unsigned))


@case(x=given("i32", any_integer("i32")), out=rows("i32", 12), shift=-37)
@triton.jit
def division_of_what_looks_positive(x: tensor, out: tensor, shift: tensor) -> None:
    """The magnitude of the least integer is negative, and so is each of the others in some lane."""
    a, at = get(x), lanes()
    positive = a & 0x7FFF_FFFF
    put_rows(out, (tl.abs(a) // 7, (a % 100) // 8, (a >> 4) % 8, (positive + positive) // 7))
    put_rows(
        out + 4 * ROW, ((at << 22) // 7, tl.minimum(at, shift) % 8, tl.where(a > 0, at, a) // 8, (at | a) % 8)
    )
    unsigned = (a.to(tl.uint32) // 1).to(tl.int32)
    squares = (at * 99) * (at * 99)
    put_rows(out + 8 * ROW, (unsigned // 7, squares % 7, (at ^ shift) // 8, tl.cumsum(positive, 0) % 7))


@case(x=given("i32", whole(-99, 99)), out=rows("i32", 3), large=2**30 + 1, wide=Scalar("i64", 2**33 - 5))
@triton.jit
def division_of_scalars_that_wrap(x: tensor, out: tensor, large: tensor, wide: tensor) -> None:
    tl.assume(large > 0)
    tl.assume(wide > 0)
    a, block = get(x), tl.program_id(0)
    put_rows(out, (a + block * large % 7, a + (large + large) // 1024, a + wide.to(tl.int32) % 4))
