"""The motifs in Triton; `unroll` is in chains.py. Names follow the Rust kernels.

With `DESCRIPTOR` set, the arrays arrive as tensor descriptors, and otherwise as pointers.
"""

import math

import triton
import triton.language as tl
from triton.language.extra import libdevice

EPSILON = tl.constexpr(1e-5)
LOG2_E = tl.constexpr(math.log2(math.e))


@triton.jit
def load_tile(
    array: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    pitch: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DESCRIPTOR: tl.constexpr,
) -> tl.tensor:
    if DESCRIPTOR:
        values = array.load([row, column])
    else:
        offsets = tl.arange(0, ROWS)[:, None] * pitch + tl.arange(0, COLUMNS)[None, :]
        values = tl.load(array + (row * pitch + column) + offsets)
    return values


@triton.jit
def store_tile(
    array: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    pitch: tl.tensor,
    values: tl.tensor,
    DESCRIPTOR: tl.constexpr,
) -> None:
    if DESCRIPTOR:
        array.store([row, column], values.to(array.dtype))
    else:
        offsets = tl.arange(0, values.shape[0])[:, None] * pitch + tl.arange(0, values.shape[1])[None, :]
        tl.store(array + (row * pitch + column) + offsets, values)


@triton.jit
def reciprocal(value: tl.tensor, APPROX: tl.constexpr) -> tl.tensor:
    return 1.0 / value if APPROX else tl.div_rn(1.0, value)


@triton.jit
def reduction(
    x: tl.tensor, y: tl.tensor, SIZE: tl.constexpr, APPROX: tl.constexpr, DESCRIPTOR: tl.constexpr
) -> None:
    row = load_tile(x, tl.program_id(0), 0, SIZE, 1, SIZE, DESCRIPTOR)
    row -= tl.sum(row) * (1.0 / SIZE)
    variance = tl.sum(row * row) * (1.0 / SIZE)
    deviation = tl.sqrt(variance + EPSILON) if APPROX else tl.sqrt_rn(variance + EPSILON)
    store_tile(y, tl.program_id(0), 0, SIZE, row * reciprocal(deviation, APPROX), DESCRIPTOR)


@triton.jit
def softmax(
    x: tl.tensor, y: tl.tensor, SIZE: tl.constexpr, APPROX: tl.constexpr, DESCRIPTOR: tl.constexpr
) -> None:
    row = load_tile(x, tl.program_id(0), 0, SIZE, 1, SIZE, DESCRIPTOR)
    row -= tl.max(row)
    row = tl.exp(row) if APPROX else libdevice.exp(row)
    store_tile(y, tl.program_id(0), 0, SIZE, row * reciprocal(tl.sum(row), APPROX), DESCRIPTOR)


@triton.jit
def tile(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    alpha: tl.tensor,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    DESCRIPTOR: tl.constexpr,
) -> None:
    first_row, first_column = tl.program_id(1) * BLOCK_M, tl.program_id(0) * BLOCK_N
    acc = tl.zeros([BLOCK_M, BLOCK_N], tl.float32)
    for step in range(0, k, BLOCK_K):
        a_tile = load_tile(a, first_row, step, k, BLOCK_M, BLOCK_K, DESCRIPTOR)
        b_tile = load_tile(b, step, first_column, n, BLOCK_K, BLOCK_N, DESCRIPTOR)
        # Left alone, Triton would round f32 inputs to TF32.
        acc = tl.dot(a_tile, b_tile, acc, input_precision="ieee")
    store_tile(c, first_row, first_column, n, acc * alpha, DESCRIPTOR)


# The same source: fp16 inputs put the product on the tensor cores.
matmul = tile


@triton.jit
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    o: tl.tensor,
    sequence: tl.tensor,
    scale: tl.tensor,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    HEAD_DIM: tl.constexpr,
    DESCRIPTOR: tl.constexpr,
) -> None:
    tl.assume(sequence > 0)
    head_start, first_query = tl.program_id(1) * sequence, tl.program_id(0) * BLOCK_M
    query_places = first_query + tl.arange(0, BLOCK_M)[:, None]
    queries = load_tile(q, head_start + first_query, 0, HEAD_DIM, BLOCK_M, HEAD_DIM, DESCRIPTOR)
    highest = tl.full([BLOCK_M, 1], -math.inf, tl.float32)
    total = tl.zeros([BLOCK_M, 1], tl.float32)
    acc = tl.zeros([BLOCK_M, HEAD_DIM], tl.float32)
    for first_key in range(0, first_query + BLOCK_M, BLOCK_N):
        keys = load_tile(k, head_start + first_key, 0, HEAD_DIM, BLOCK_N, HEAD_DIM, DESCRIPTOR)
        scores = tl.dot(queries, keys.T) * (scale * LOG2_E)
        scores = tl.where(first_key + tl.arange(0, BLOCK_N)[None, :] <= query_places, scores, -math.inf)
        new_highest = tl.maximum(highest, tl.max(scores, 1, keep_dims=True))
        weights = tl.exp2(scores - new_highest)
        decay = tl.exp2(highest - new_highest)
        highest = new_highest
        total = total * decay + tl.sum(weights, 1, keep_dims=True)
        values = load_tile(v, head_start + first_key, 0, HEAD_DIM, BLOCK_N, HEAD_DIM, DESCRIPTOR)
        acc = tl.dot(weights.to(tl.float16), values, acc * decay)
    store_tile(o, head_start + first_query, 0, HEAD_DIM, acc / total, DESCRIPTOR)
