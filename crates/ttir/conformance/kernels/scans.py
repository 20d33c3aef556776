"""Scans. Several have an operator that does not commute, so that the order of its operands shows."""

import triton
import triton.language as tl
from cases import case, given, result, rows
from triton.language import constexpr, tensor
from values import among, any_integer, either, uniform, whole

from kernels.common import ROW, get, put, put_flat, tile

NUMBERS = whole(-50, 50)


@case("i32", x=given("i32", any_integer("i32")), out=rows("i32", 4))
@case("f32", x=given("f32", NUMBERS), out=rows("f32", 4))
@triton.jit
def running_sums(x: tensor, out: tensor) -> None:
    a = tl.load(x + tile(8, 32))
    put_flat(out, tl.cumsum(a, 0))
    put_flat(out + ROW, tl.cumsum(a, 1))
    put_flat(out + 2 * ROW, tl.cumsum(a, 0, reverse=True))
    put_flat(out + 3 * ROW, tl.cumsum(a, 1, reverse=True))


@triton.jit
def larger(a: tensor, b: tensor) -> tensor:
    return tl.maximum(a, b)


@case(x=given("f32", uniform(0.9, 1.1)), product=result("f32", ulps=8), highest=result("f32"))
@triton.jit
def running_product_and_maximum(x: tensor, product: tensor, highest: tensor) -> None:
    put(product, tl.cumprod(get(x), 0))
    put(highest, tl.associative_scan(-get(x), 0, larger))


@triton.jit
def last_that_is_set(earlier: tensor, later: tensor) -> tensor:
    return tl.where(later != 0, later, earlier)


@case("forward", x=given("i32", either(among(0), among(0), NUMBERS)), out=result("i32"), REVERSE=False)
@case("reverse", x=given("i32", either(among(0), among(0), NUMBERS)), out=result("i32"), REVERSE=True)
@triton.jit
def fill_gaps(x: tensor, out: tensor, REVERSE: constexpr) -> None:
    put(out, tl.associative_scan(get(x), 0, last_that_is_set, reverse=REVERSE))


@triton.jit
def compose(scale_a: tensor, shift_a: tensor, scale_b: tensor, shift_b: tensor) -> tl.tuple:
    return scale_a * scale_b, shift_a * scale_b + shift_b


ODD = among(-3, -1, 1, 3, 5)


@case("forward", x=given("i32", ODD), y=given("i32", NUMBERS), out=rows("i32", 2), REVERSE=False)
@case("reverse", x=given("i32", ODD), y=given("i32", NUMBERS), out=rows("i32", 2), REVERSE=True)
@case(
    "f32",
    x=given("f32", uniform(0.5, 1)),
    y=given("f32", uniform(1, 2)),
    out=rows("f32", 2, ulps=4),
    REVERSE=False,
)
@triton.jit
def linear_recurrence(x: tensor, y: tensor, out: tensor, REVERSE: constexpr) -> None:
    at = tile(4, 64)
    scale, shift = tl.associative_scan((tl.load(x + at), tl.load(y + at)), 1, compose, reverse=REVERSE)
    put_flat(out, scale)
    put_flat(out + ROW, shift)


@triton.jit
def add_within_segments(sum_a: tensor, starts_a: tensor, sum_b: tensor, starts_b: tensor) -> tl.tuple:
    return tl.where(starts_b, sum_b, sum_a + sum_b), starts_a | starts_b


@case(x=given("f32", whole(1, 50)), flags=given("i32", whole(0, 9)), out=result("f32"))
@triton.jit
def segmented_sum(x: tensor, flags: tensor, out: tensor) -> None:
    total, _ = tl.associative_scan((get(x), get(flags) == 0), 0, add_within_segments)
    put(out, total)


@triton.jit
def the_earlier(earlier: tensor, later: tensor) -> tensor:
    return earlier


@case(x=given("i32", whole(1, 999), 4 * 4096), first=result("i32", 4 * 4096), total=result("i64", 4 * 4096))
@triton.jit
def long_scan_with_no_identity(x: tensor, first: tensor, total: tensor) -> None:
    a = tl.load(x + tile(2, 2048))
    put_flat(first, tl.associative_scan(a, 1, the_earlier))
    put_flat(total, tl.cumsum(a.to(tl.int64) << 30, 1, reverse=True))
