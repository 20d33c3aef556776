"""Operations that move elements and compute nothing."""

import triton
import triton.language as tl
from cases import COUNT, case, given, result, rows
from triton.language import tensor
from values import shuffled, whole

from kernels.common import BLOCK, ROW, get, put, put_flat, tile


@case(x=given("i32", shuffled), out=rows("i32", 4))
@triton.jit
def reshape_and_permute(x: tensor, out: tensor) -> None:
    """The two rotations are each other's inverse, so an order that is read backwards shows."""
    a = get(x)
    box = a.reshape(4, 8, 8)
    put(out, tl.trans(a.reshape(8, 32)).reshape(BLOCK))
    put_flat(out + ROW, tl.permute(box, (1, 2, 0)))
    put_flat(out + 2 * ROW, tl.permute(box, (2, 0, 1)))
    put(out + 3 * ROW, tl.ravel(tl.permute(a.reshape(2, 4, 2, 16), (0, 2, 1, 3))))


@case(
    x=given("f16", shuffled),
    y=given("f16", whole(-99, -1)),
    joined=result("f16", 2 * COUNT),
    woven=result("f16", 2 * COUNT),
)
@triton.jit
def join(x: tensor, y: tensor, joined: tensor, woven: tensor) -> None:
    put_flat(joined, tl.join(tl.load(x + tile(16, 16)), tl.load(y + tile(16, 16))))
    put_flat(woven, tl.interleave(get(y), get(x)))


@case(x=given("f32", shuffled, 2 * COUNT), out=rows("f32", 2), swapped=result("f32", 8))
@triton.jit
def split(x: tensor, out: tensor, swapped: tensor) -> None:
    even, odd = tl.split(tl.load(x + tile(16, 32)).reshape(16, 16, 2))
    put_flat(out, even)
    put_flat(out + ROW, odd)
    first, second = tl.split(tl.load(x + 2 * tl.program_id(0) + tl.arange(0, 2)))
    put_flat(swapped, tl.join(second, first))


@case(x=given("i32", shuffled), out=rows("i32", 2))
@triton.jit
def broadcasts(x: tensor, out: tensor) -> None:
    short = tl.load(x + tl.program_id(0) + tl.arange(0, 4))
    long = tl.load(x + tl.arange(24, 32))
    put_flat(
        out, short[:, None, None] * 1_000_000 + long[None, :, None] * 1000 + tl.arange(8, 16)[None, None, :]
    )
    put_flat(out + ROW, tl.load(tl.broadcast_to((x + long)[:, None], (8, 32))))
