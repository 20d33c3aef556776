"""The motifs in cuTile; `unroll` is in chains.py. Names follow the Rust kernels.

`DESCRIPTOR` lets the compiler use TMA. Bounds checks are off, as in the other front ends.
"""

import inspect
import math

import cuda.tile as ct
from worker import cutiles_tileiras, numbers_of

EPSILON = 1e-5
LOG2_E = math.log2(math.e)


# No tile crosses a bound. Leaving out the checks takes a recent cuda-tile, and tileiras 13.4.
SKIPS_BOUNDS = "check_bounds" in inspect.signature(ct.load).parameters and numbers_of(cutiles_tileiras()) >= (
    13,
    4,
)


def load_tile(array: ct.Array, index: tuple[int, ...], shape: tuple[int, ...], tma: bool) -> ct.Tile:
    if SKIPS_BOUNDS:
        return ct.load(array, index, shape, allow_tma=tma, check_bounds=False)
    return ct.load(array, index, shape, allow_tma=tma)


def store_tile(array: ct.Array, index: tuple[int, ...], values: ct.Tile, tma: bool) -> None:
    if SKIPS_BOUNDS:
        ct.store(array, index, values.astype(array.dtype), allow_tma=tma, check_bounds=False)
    else:
        ct.store(array, index, values.astype(array.dtype), allow_tma=tma)


def reciprocal(value: ct.Tile, approx: bool, ftz: bool) -> ct.Tile:
    rounding = ct.RoundingMode.APPROX if approx else ct.RoundingMode.RN
    return ct.truediv(1.0, value, rounding_mode=rounding, flush_to_zero=ftz)


@ct.kernel
def reduction(
    x: ct.Array,
    y: ct.Array,
    SIZE: ct.Constant[int],
    APPROX: ct.Constant[bool],
    FTZ: ct.Constant[bool],
    DESCRIPTOR: ct.Constant[bool],
) -> None:
    row = load_tile(x, (ct.bid(0), 0), (1, SIZE), DESCRIPTOR)
    mean = ct.mul(ct.sum(row, flush_to_zero=FTZ), 1.0 / SIZE, flush_to_zero=FTZ)
    row = ct.sub(row, mean, flush_to_zero=FTZ)
    squares = ct.sum(ct.mul(row, row, flush_to_zero=FTZ), flush_to_zero=FTZ)
    variance = ct.mul(squares, 1.0 / SIZE, flush_to_zero=FTZ)
    rounding = ct.RoundingMode.APPROX if APPROX else ct.RoundingMode.RN
    deviation = ct.sqrt(
        ct.add(variance, EPSILON, flush_to_zero=FTZ), rounding_mode=rounding, flush_to_zero=FTZ
    )
    row = ct.mul(row, reciprocal(deviation, APPROX, FTZ), flush_to_zero=FTZ)
    store_tile(y, (ct.bid(0), 0), row, DESCRIPTOR)


@ct.kernel
def softmax(
    x: ct.Array,
    y: ct.Array,
    SIZE: ct.Constant[int],
    APPROX: ct.Constant[bool],
    FTZ: ct.Constant[bool],
    DESCRIPTOR: ct.Constant[bool],
) -> None:
    row = load_tile(x, (ct.bid(0), 0), (1, SIZE), DESCRIPTOR)
    row = ct.sub(row, ct.max(row, flush_to_zero=FTZ), flush_to_zero=FTZ)
    row = ct.exp(row, rounding_mode=ct.RoundingMode.APPROX) if APPROX else ct.exp(row)
    row = ct.mul(row, reciprocal(ct.sum(row, flush_to_zero=FTZ), APPROX, FTZ), flush_to_zero=FTZ)
    store_tile(y, (ct.bid(0), 0), row, DESCRIPTOR)


@ct.kernel
def tile(
    a: ct.Array,
    b: ct.Array,
    c: ct.Array,
    n: int,
    k: int,
    alpha: float,
    BLOCK_M: ct.Constant[int],
    BLOCK_N: ct.Constant[int],
    BLOCK_K: ct.Constant[int],
    DESCRIPTOR: ct.Constant[bool],
) -> None:
    down, across = ct.bid(1), ct.bid(0)
    acc = ct.zeros((BLOCK_M, BLOCK_N), ct.float32)
    for step in range(k // BLOCK_K):
        a_tile = load_tile(a, (down, step), (BLOCK_M, BLOCK_K), DESCRIPTOR)
        b_tile = load_tile(b, (step, across), (BLOCK_K, BLOCK_N), DESCRIPTOR)
        # f32 operands stay IEEE unless they are cast to ct.tfloat32.
        acc = ct.mma(a_tile, b_tile, acc)
    store_tile(c, (down, across), acc * alpha, DESCRIPTOR)


# The same source: fp16 inputs put the product on the tensor cores.
matmul = tile


@ct.kernel
def attention(
    q: ct.Array,
    k: ct.Array,
    v: ct.Array,
    o: ct.Array,
    sequence: int,
    scale: float,
    BLOCK_M: ct.Constant[int],
    BLOCK_N: ct.Constant[int],
    HEAD_DIM: ct.Constant[int],
    DESCRIPTOR: ct.Constant[bool],
) -> None:
    head, first_query = ct.bid(1), ct.bid(0) * BLOCK_M
    query_tile, first_key_tile = head * (sequence // BLOCK_M) + ct.bid(0), head * (sequence // BLOCK_N)
    query_places = first_query + ct.arange(BLOCK_M, dtype=ct.int32)[:, None]
    queries = load_tile(q, (query_tile, 0), (BLOCK_M, HEAD_DIM), DESCRIPTOR)
    highest = ct.full((BLOCK_M, 1), -math.inf, ct.float32)
    total = ct.zeros((BLOCK_M, 1), ct.float32)
    acc = ct.zeros((BLOCK_M, HEAD_DIM), ct.float32)
    for step in range(ct.cdiv(first_query + BLOCK_M, BLOCK_N)):
        keys = load_tile(k, (first_key_tile + step, 0), (BLOCK_N, HEAD_DIM), DESCRIPTOR)
        products = ct.mma(queries, keys.transpose(), ct.zeros((BLOCK_M, BLOCK_N), ct.float32))
        scores = products * (scale * LOG2_E)
        key_places = step * BLOCK_N + ct.arange(BLOCK_N, dtype=ct.int32)[None, :]
        scores = ct.where(key_places <= query_places, scores, -math.inf)
        new_highest = ct.maximum(highest, ct.max(scores, 1, keepdims=True))
        # Triton's exp2 flushes denormals, and its `/` is the "full" approximation.
        weights = ct.exp2(scores - new_highest, flush_to_zero=True)
        decay = ct.exp2(highest - new_highest, flush_to_zero=True)
        highest = new_highest
        total = total * decay + ct.sum(weights, 1, keepdims=True)
        values = load_tile(v, (first_key_tile + step, 0), (BLOCK_N, HEAD_DIM), DESCRIPTOR)
        acc = ct.mma(weights.astype(ct.float16), values, acc * decay)
    store_tile(o, (query_tile, 0), ct.truediv(acc, total, rounding_mode=ct.RoundingMode.FULL), DESCRIPTOR)
