"""The motifs in Triton; `unroll` is in chains.py. Names follow the Rust kernels.

With `DESCRIPTOR` set, the arrays arrive as tensor descriptors, and otherwise as pointers.
"""

import triton
import triton.language as tl
from triton.language.extra import libdevice

EPSILON = tl.constexpr(1e-5)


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
