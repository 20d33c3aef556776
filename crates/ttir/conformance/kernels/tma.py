"""Descriptors for which Tile IR uses TMA too.

tileiras does so for tiles that feed a dot or come from one, if it can see that their offsets are aligned.
"""

import triton
import triton.language as tl
from cases import Array, Descriptor, case, given, result, updated
from triton.language import constexpr, tensor
from values import whole

from kernels.common import put_flat, tile

NUMBERS = whole(1, 120)


def large(array: Array) -> Descriptor:
    return Descriptor(array, sides=(150, 136), tile=(64, 64))


LARGE = large(given("f16", NUMBERS, (256, 256)))
TILES = result("f16", (16, 64, 64))


@triton.jit
def through_a_dot(value: tensor) -> tensor:
    """The same values, since the other factor is the identity."""
    index = tl.arange(0, 64)
    return tl.dot(value, (index[:, None] == index[None, :]).to(value.dtype)).to(value.dtype)


@case("whole_tiles", x=LARGE, out=TILES, TOP=0, LEFT=0, grid=16)
@case("shifted", x=LARGE, out=TILES, TOP=3, LEFT=8, grid=16)
@case("negative_tiles", x=LARGE, out=TILES, TOP=-64, LEFT=-64, grid=16)
@case("negative", x=LARGE, out=TILES, TOP=-5, LEFT=-24, grid=16)
@triton.jit
def tma_load(x: tl.tensor_descriptor, out: tensor, TOP: constexpr, LEFT: constexpr) -> None:
    """Some tiles lie inside, some across an edge, and some wholly outside."""
    block = tl.program_id(0)
    put_flat(out, through_a_dot(x.load([TOP + block // 4 * 64, LEFT + block % 4 * 64])))


@case(
    "whole_tiles",
    x=given("f16", NUMBERS, (16, 64, 64)),
    out=large(result("f16", (256, 256))),
    TOP=0,
    LEFT=0,
    grid=16,
)
@case(
    "shifted",
    x=given("f16", NUMBERS, (16, 64, 64)),
    out=large(result("f16", (256, 256))),
    TOP=3,
    LEFT=8,
    grid=16,
)
@triton.jit
def tma_store(x: tensor, out: tl.tensor_descriptor, TOP: constexpr, LEFT: constexpr) -> None:
    block = tl.program_id(0)
    out.store([TOP + block // 4 * 64, LEFT + block % 4 * 64], through_a_dot(tl.load(x + tile(64, 64))))


@case(x=given("f16", NUMBERS, (256, 256)), out=result("f32", (4, 64, 64)), height=150, width=136, first=-1)
@triton.jit
def tma_load_in_a_loop(x: tensor, out: tensor, height: tensor, width: tensor, first: tensor) -> None:
    """Only the launch tells that the first trip lies before the array, and the last behind it."""
    matrix = tl.make_tensor_descriptor(x, [height, width], [256, 1], [64, 64])
    total = tl.zeros([64, 64], tl.float32)
    for step in tl.range(first, first + 5, num_stages=1):
        value = through_a_dot(matrix.load([64 * tl.program_id(0), 64 * step]))
        total = 2 * total + value
    put_flat(out, total)


@case(x=large(updated("f16", NUMBERS, (256, 256))))
@triton.jit
def tma_in_place(x: tl.tensor_descriptor) -> None:
    """Each trip overwrites the tile that the trip before has read."""
    row = 64 * tl.program_id(0)
    for step in tl.range(0, x.shape[1] // 64 + 1, num_stages=1):
        x.store([row, 64 * step], through_a_dot(x.load([row, 64 * step + 64])) + step)
