"""Dots. With small whole numbers every order of summing is exact, so most must have the same bits."""

from typing import Any

import triton
import triton.language as tl
from cases import Descriptor, case, given, result, updated
from triton.language import constexpr, tensor
from values import Values, uniform, whole

from kernels.common import put_flat, tile

SMALL = whole(-4, 4)
REAL = uniform(-1, 1)


def square(element: str, values: Values, total: str, ulps: float = 0) -> dict[str, Any]:
    """The arrays of one product of 64 x 64 matrices."""
    matrix = given(element, values, (64, 64))
    return {"a": matrix, "b": matrix, "c": updated(total, SMALL, (64, 64), ulps), "grid": 1}


@case("f16", **square("f16", SMALL, "f32"), PRECISION=None)
@case("f16_into_f16", **square("f16", SMALL, "f16"), PRECISION=None)
@case("bf16", **square("bf16", REAL, "f32", ulps=4), PRECISION=None)
@case("f8e4m3", **square("f8e4m3", SMALL, "f32"), PRECISION=None)
@case("f8e5m2", **square("f8e5m2", SMALL, "f32"), PRECISION=None)
@case("i8", **square("i8", whole(-128, 127), "i32"), PRECISION=None)
@case("tf32_whole", **square("f32", whole(-300, 300), "f32"), PRECISION="tf32")
# An input keeps 10 bits, whether it is cut off or rounded.
@case("tf32", **square("f32", REAL, "f32", ulps=2**15), PRECISION="tf32")
@case("tf32x3", **square("f32", REAL, "f32", ulps=8), PRECISION="tf32x3")
@case("bf16x3", **square("f32", REAL, "f32", ulps=8), PRECISION="bf16x3")
@case("bf16x6", **square("f32", REAL, "f32", ulps=8), PRECISION="bf16x6")
@case("ieee", **square("f32", REAL, "f32", ulps=16), PRECISION="ieee")
@case("f64", **square("f64", REAL, "f64", ulps=16), PRECISION="ieee")
@triton.jit
def dot(a: tensor, b: tensor, c: tensor, PRECISION: constexpr) -> None:
    at = tile(64, 64)
    total = tl.load(c + at)
    total = tl.dot(tl.load(a + at), tl.load(b + at), total, input_precision=PRECISION, out_dtype=total.dtype)
    tl.store(c + at, total)


@case(
    a=given("f16", SMALL, (4, 16, 32)),
    b=given("f16", SMALL, (4, 32, 16)),
    c=result("f32", (4, 16, 16)),
    grid=2,
)
@triton.jit
def batched_dot(a: tensor, b: tensor, c: tensor) -> None:
    left = tl.load(a + tile(32, 32)).reshape(2, 16, 32)
    right = tl.load(b + tile(64, 16)).reshape(2, 32, 16)
    put_flat(c, tl.dot(left, right))


@case(
    a=given("f16", SMALL, (100, 75)),
    b=given("f16", SMALL, (75, 90)),
    c=result("f16", (101, 90)),
    m=100,
    n=90,
    k=75,
    grid=(2, 2),
)
@triton.jit
def ragged_matmul(a: tensor, b: tensor, c: tensor, m: tensor, n: tensor, k: tensor) -> None:
    row = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    column = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    depth = tl.arange(0, 32)
    left = a + (row % m) * k + depth[None, :]
    right = b + depth[:, None] * n + column % n
    total = tl.zeros([64, 64], tl.float32)
    for done in range(0, k, 32):
        inside = depth < k - done
        total += tl.dot(tl.load(left, inside[None, :], 0.0), tl.load(right, inside[:, None], 0.0))
        left += 32
        right += 32 * n
    tl.store(c + row * n + column, total, mask=(row < m) & (column < n))


@case(
    a=Descriptor(given("bf16", SMALL, (128, 256)), sides=(100, 200), tile=(64, 64)),
    b=Descriptor(given("bf16", SMALL, (128, 256)), sides=(120, 200), tile=(64, 64)),
    c=Descriptor(result("f32", (128, 128)), sides=(100, 120), tile=(64, 64)),
    grid=(2, 2),
)
@triton.jit
def descriptor_matmul(a: tl.tensor_descriptor, b: tl.tensor_descriptor, c: tl.tensor_descriptor) -> None:
    row, column = 64 * tl.program_id(0), 64 * tl.program_id(1)
    total = tl.zeros([64, 64], tl.float32)
    for depth in range(8, a.shape[1], 64):
        total = tl.dot(a.load([row, depth]), b.load([column, depth]).T, total)
    c.store([row, column], total)


@case(
    q=given("f16", REAL, (128, 32)),
    k=given("f16", REAL, (128, 32)),
    v=given("f16", REAL, (128, 32)),
    out=result("f32", (128, 32), ulps=8),
    grid=2,
)
@triton.jit
def causal_attention(q: tensor, k: tensor, v: tensor, out: tensor) -> None:
    queries = tl.load(q + tile(64, 32))
    row = tl.program_id(0) * 64 + tl.arange(0, 64)
    highest = tl.full([64], float("-inf"), tl.float32)
    weight = tl.zeros([64], tl.float32)
    total = tl.zeros([64, 32], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * 64, 32):
        key = start + tl.arange(0, 32)
        at = key[:, None] * 32 + tl.arange(0, 32)[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * 0.25
        scores = tl.where(key[None, :] <= row[:, None], scores, float("-inf"))
        higher = tl.maximum(highest, tl.max(scores, 1))
        weights = tl.exp2(scores - higher[:, None])
        fade = tl.exp2(highest - higher)
        weight = weight * fade + tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.float16), tl.load(v + at), total * fade[:, None])
        highest = higher
    put_flat(out, total / weight[:, None])


@case(
    a=Descriptor(given("f16", SMALL, (128, 256)), sides=(100, 200), tile=(64, 64)),
    b=Descriptor(given("f16", SMALL, (256, 64)), sides=(200, 64), tile=(64, 64)),
    c=result("f32", (128, 64)),
    start=-24,
    grid=2,
)
@triton.jit
def descriptor_matmul_from_a_negative_offset(
    a: tl.tensor_descriptor, b: tl.tensor_descriptor, c: tensor, start: tensor
) -> None:
    total = tl.zeros([64, 64], tl.float32)
    for depth in range(start, a.shape[1], 64):
        total = tl.dot(a.load([64 * tl.program_id(0) - 1, depth]), b.load([depth, 0]), total)
    put_flat(c, total)
