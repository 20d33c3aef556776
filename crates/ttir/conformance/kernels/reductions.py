"""Reductions. Their inputs are chosen so that a wrong starting value would show."""

import math

import triton
import triton.language as tl
from cases import case, given, result
from triton.language import constexpr, tensor
from values import among, any_integer, either, shuffled, uniform, whole

from kernels.common import get, put_flat, tile

NEGATIVE = whole(-100, -1)
POSITIVE = whole(1, 100)


@case("negative_f32", x=given("f32", NEGATIVE), out=result("f32", (3, 32)), AXIS=1)
@case("positive_f16", x=given("f16", POSITIVE), out=result("f16", (3, 128)), AXIS=0)
@case("negative_i32", x=given("i32", NEGATIVE), out=result("i32", (3, 128)), AXIS=0)
@case("i64", x=given("i64", whole(2**40, 2**50)), out=result("i64", (3, 32)), AXIS=1)
@case("u32", x=given("u32", whole(2**31 - 2**28, 2**32 - 1)), out=result("u32", (3, 128)), AXIS=0)
@case("i8", x=given("i8", whole(-128, 127)), out=result("i32", (3, 32)), AXIS=1)
@triton.jit
def sum_min_and_max(x: tensor, out: tensor, AXIS: constexpr) -> None:
    a = tl.load(x + tile(8, 32))
    total = tl.sum(a, AXIS)
    put_flat(out, total)
    put_flat(out + 4 * total.numel, tl.min(a, AXIS))
    put_flat(out + 8 * total.numel, tl.max(a, AXIS))


@case(
    x=given("f32", whole(-50, 50)),
    middle=result("f32", 128),
    everything=result("f32", 4),
    centred=result("f32"),
)
@triton.jit
def axes_of_a_box(x: tensor, middle: tensor, everything: tensor, centred: tensor) -> None:
    box = get(x).reshape(4, 8, 8)
    put_flat(middle, tl.sum(box, 1))
    tl.store(everything + tl.program_id(0), tl.sum(box))
    put_flat(centred, box - tl.max(box, 2, keep_dims=True) + tl.sum(tl.min(box, 0, keep_dims=True), 0)[None])


@triton.jit
def times(a: tensor, b: tensor) -> tensor:
    return a * b


@triton.jit
def both(a: tensor, b: tensor) -> tensor:
    return a & b


@triton.jit
def one_or_other(a: tensor, b: tensor) -> tensor:
    return a | b


@case(x=given("i32", any_integer("i32")), out=result("i32", (7, 256)))
@triton.jit
def other_operators(x: tensor, out: tensor) -> None:
    a = tl.load(x + tile(64, 4))
    bits = (tl.xor_sum(a, 1), tl.reduce(a, 1, both), tl.reduce(a, 1, one_or_other))
    truths = (tl.reduce(a > 0, 1, both), tl.reduce(a > 5, 1, one_or_other))
    products = (tl.reduce(a, 1, times), tl.reduce((a % 9).to(tl.float32), 1, times))
    results = bits + truths + products
    for row in tl.static_range(7):
        put_flat(out + row * 256, results[row])


@triton.jit
def larger_or_nan(a: tensor, b: tensor) -> tensor:
    return tl.where((a > b) | (a != a), a, b)


@case(
    x=given("f32", either(*[uniform(-9, -1)] * 3, among(math.nan, -math.inf))),
    ignoring=result("f32", 256),
    keeping=result("f32", 256),
)
@triton.jit
def maximum_with_nan(x: tensor, ignoring: tensor, keeping: tensor) -> None:
    """Every eighth row is all NaN. The second operator is Inductor's."""
    at = tile(64, 4)
    a = tl.where(at // 4 % 8 == 0, float("nan"), tl.load(x + at))
    highest, kept = tl.max(a, 1), tl.reduce(a, 1, larger_or_nan)
    put_flat(ignoring, tl.where(highest != highest, 77.0, highest))
    put_flat(keeping, tl.where(kept != kept, 77.0, kept))


@case("f32", x=given("f32", whole(-9, -5)), index=result("i32", (2, 32)), value=result("f32", 32), AXIS=1)
@case("i32", x=given("i32", whole(5, 7)), index=result("i32", (2, 128)), value=result("i32", 128), AXIS=0)
@case(
    "infinite",
    x=given("f32", among(*[-math.inf] * 9, math.inf)),
    index=result("i32", (2, 128)),
    value=result("f32", 128),
    AXIS=0,
)
@triton.jit
def argmax_with_ties(x: tensor, index: tensor, value: tensor, AXIS: constexpr) -> None:
    a = tl.load(x + tile(8, 32))
    highest, first = tl.max(a, AXIS, return_indices=True)
    put_flat(value, highest)
    put_flat(index, first)
    put_flat(index + 4 * first.numel, tl.argmin(a, AXIS))


@triton.jit
def merge_moments(
    mean_a: tensor, squares_a: tensor, count_a: tensor, mean_b: tensor, squares_b: tensor, count_b: tensor
) -> tl.tuple:
    count = count_a + count_b
    share = tl.where(count == 0, 0.0, count_b / count)
    gap = mean_b - mean_a
    return mean_a + gap * share, squares_a + squares_b + gap * gap * count_a * share, count


@case(
    x=given("f32", uniform(1, 3)),
    means=result("f32", 16, ulps=2),
    squares=result("f32", 16, ulps=4),
    counts=result("f32", 16),
    width=53,
)
@triton.jit
def welford(x: tensor, means: tensor, squares: tensor, counts: tensor, width: tensor) -> None:
    at = tile(4, 64)
    inside = at % 64 < width
    a = tl.load(x + at, mask=inside, other=0.0)
    mean, square, count = tl.reduce((a, tl.zeros_like(a), inside.to(tl.float32)), 1, merge_moments)
    put_flat(means, mean)
    put_flat(squares, square)
    put_flat(counts, count)


@triton.jit
def widen_range(
    low_a: tensor, high_a: tensor, sum_a: tensor, low_b: tensor, high_b: tensor, sum_b: tensor
) -> tl.tuple:
    return tl.minimum(low_a, low_b), tl.maximum(high_a, high_b), sum_a + sum_b


@case(x=given("i32", POSITIVE), out=result("f32", (3, 64)))
@triton.jit
def three_values_of_three_types(x: tensor, out: tensor) -> None:
    a = tl.load(x + tile(16, 16))
    low, high, total = tl.reduce((a, -a.to(tl.float32), a.to(tl.int64)), 1, widen_range)
    put_flat(out, low)
    put_flat(out + 64, high)
    put_flat(out + 128, total)


@triton.jit
def add_and_one(a: tensor, b: tensor) -> tensor:
    return a + b + 1


@case(x=given("i32", POSITIVE), out=result("i32", 32))
@triton.jit
def operator_with_an_unusual_identity(x: tensor, out: tensor) -> None:
    """It looks like a sum, but starts from -1."""
    put_flat(out, tl.reduce(tl.load(x + tile(8, 32)), 1, add_and_one))


@case(
    x=given("f32", uniform(-4, 4), (4, 1000)),
    softmax=result("f32", (4, 1000), ulps=4),
    norm=result("f32", (4, 1000), ulps=4),
    width=1000,
    options={"num_warps": 8},
)
@triton.jit
def softmax_and_layer_norm(x: tensor, softmax: tensor, norm: tensor, width: tensor) -> None:
    inside = tl.arange(0, 1024) < width
    at = tl.program_id(0) * width + tl.arange(0, 1024)
    a = tl.load(x + at, mask=inside, other=float("-inf"))
    weights = tl.exp(a - tl.max(a, 0))
    tl.store(softmax + at, weights / tl.sum(weights, 0), mask=inside)
    centred = tl.where(inside, a - tl.sum(tl.where(inside, a, 0.0), 0) / width, 0.0)
    tl.store(norm + at, centred * tl.rsqrt(tl.sum(centred * centred, 0) / width + 1e-5), mask=inside)


@case(x=given("i32", whole(-20, 20), 128), out=result("i32", (2, 128)))
@triton.jit
def sort_and_flip(x: tensor, out: tensor) -> None:
    a = tl.load(x + tile(4, 8))
    put_flat(out, tl.sort(a, 1))
    put_flat(out + 128, tl.flip(a, 1))


@triton.jit
def plus(a: tensor, b: tensor) -> tensor:
    return a + b


@triton.jit
def larger(a: tensor, b: tensor) -> tensor:
    return tl.maximum(a, b).to(a.dtype)


@case("f16", x=given("f16", whole(-7, -1)), out=result("f16", (3, 32)))
@case("bf16", x=given("bf16", whole(-7, -1)), out=result("bf16", (3, 32)))
@case("f64", x=given("f64", whole(-(2**40), -1)), out=result("f64", (3, 32)))
@case("u8", x=given("u8", whole(0, 255)), out=result("u8", (3, 32)))
@triton.jit
def reductions_that_keep_their_type(x: tensor, out: tensor) -> None:
    """`tl.sum` and `tl.max` would widen these. The last reduction is over one element."""
    a = tl.load(x + tile(8, 32))
    put_flat(out, tl.reduce(a, 1, plus))
    put_flat(out + 32, tl.reduce(a, 1, larger))
    put_flat(out + 64, tl.reduce(tl.load(x + tile(8, 1)), 1, plus))


@triton.jit
def larger_in_magnitude(a: tensor, b: tensor) -> tensor:
    if tl.abs(a) > tl.abs(b):
        return a
    return b


@case(x=given("i32", shuffled), out=result("i32", 32))
@triton.jit
def operator_with_a_branch(x: tensor, out: tensor) -> None:
    put_flat(out, tl.reduce(4 * tl.load(x + tile(8, 32)) - 2047, 1, larger_in_magnitude))


@triton.jit
def merge_softmax(highest_a: tensor, sum_a: tensor, highest_b: tensor, sum_b: tensor) -> tl.tuple:
    highest = tl.maximum(highest_a, highest_b)
    return highest, sum_a * tl.exp2(highest_a - highest) + sum_b * tl.exp2(highest_b - highest)


@case(x=given("f32", whole(-309, -300)), out=result("f32", (2, 32)))
@triton.jit
def online_softmax(x: tensor, out: tensor) -> None:
    """Starting from minus infinity would give NaN, and starting from 0 would give 0."""
    a = tl.load(x + tile(8, 32))
    highest, total = tl.reduce((a, tl.full(a.shape, 1, tl.float32)), 1, merge_softmax)
    put_flat(out, highest)
    put_flat(out + 32, total)
