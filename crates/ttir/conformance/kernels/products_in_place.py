"""Matrix products that overwrite an operand. Compilers fetch their loads ahead, on other warps or by TMA.

Each block writes only rows that it alone reads, and never inside its loop.
"""

from typing import Any

import triton
import triton.language as tl
from cases import Alias, Descriptor, case, given, result, updated
from triton.language import constexpr, tensor
from values import whole

from kernels.common import put_flat

SMALL = whole(-2, 2)
DEPTH = 256
BLOCKS = 8


def operands(element: str, side: int) -> dict[str, Any]:
    a = updated(element, SMALL, (BLOCKS * side, DEPTH))
    return {"a": a, "b": given(element, SMALL, (DEPTH, side)), "depth": DEPTH, "SIDE": side, "grid": BLOCKS}


def described(element: str, side: int) -> dict[str, Any]:
    arguments = operands(element, side)
    for name, tile in (("a", (side, 32)), ("b", (32, side))):
        arguments[name] = Descriptor(arguments[name], arguments[name].shape, tile)
    return arguments


@triton.jit
def corner(depth: tensor, SIDE: constexpr, WIDTH: constexpr) -> tensor:
    """The first columns of this block's rows of `a`."""
    row = tl.program_id(0) * SIDE + tl.arange(0, SIDE)
    return row[:, None] * depth + tl.arange(0, WIDTH)[None, :]


@triton.jit
def last_columns(depth: tensor, SIDE: constexpr) -> tensor:
    """What the last trips read."""
    return depth - SIDE + corner(depth, SIDE, SIDE)


@triton.jit
def product(a: tensor, b: tensor, depth: tensor, SIDE: constexpr) -> tensor:
    right = tl.arange(0, 32)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
    total = tl.zeros([SIDE, SIDE], tl.float32)
    for start in range(0, depth, 32):
        left = tl.load(a + start + corner(depth, SIDE, 32))
        total = tl.dot(left, tl.load(b + start * SIDE + right), total, input_precision="ieee")
    return total


@case("f16_small", **operands("f16", 32), c=Alias("a"))
@case("f16_large", **operands("f16", 128), c=Alias("a"), options={"num_warps": 8})
@case("f32_small", **operands("f32", 16), c=Alias("a"))
@case("f32_large", **operands("f32", 64), c=Alias("a"))
@triton.jit
def product_into_an_alias(a: tensor, b: tensor, c: tensor, depth: tensor, SIDE: constexpr) -> None:
    tl.store(c + last_columns(depth, SIDE), product(a, b, depth, SIDE))


@case("f16", **operands("f16", 64))
@case("f32", **operands("f32", 32))
@triton.jit
def product_into_its_operand(a: tensor, b: tensor, depth: tensor, SIDE: constexpr) -> None:
    tl.store(a + last_columns(depth, SIDE), product(a, b, depth, SIDE))


@case("f16", **operands("f16", 64), same=Alias("a"), c=result("f32", (BLOCKS, 64, 64)))
@case("f32", **operands("f32", 32), same=Alias("a"), c=result("f32", (BLOCKS, 32, 32)))
@triton.jit
def operand_zeroed_after_a_product(
    a: tensor, b: tensor, same: tensor, c: tensor, depth: tensor, SIDE: constexpr
) -> None:
    """The zeros depend on nothing that the loop computes, and come after a store that does."""
    put_flat(c, product(a, b, depth, SIDE))
    tl.store(same + last_columns(depth, SIDE), 0)


@case(**operands("f16", 64), same=Alias("a"), c=result("f32", (BLOCKS, 64, 64)))
@triton.jit
def operand_zeroed_before_the_result_is_stored(
    a: tensor, b: tensor, same: tensor, c: tensor, depth: tensor, SIDE: constexpr
) -> None:
    total = product(a, b, depth, SIDE)
    tl.store(same + last_columns(depth, SIDE), 0)
    put_flat(c, total)


@case(**operands("f16", 64), same=Alias("a"), c=result("f32", (BLOCKS, 64, 64)))
@triton.jit
def operand_written_before_a_product(
    a: tensor, b: tensor, same: tensor, c: tensor, depth: tensor, SIDE: constexpr
) -> None:
    """These are the columns that the first trip reads."""
    at = corner(depth, SIDE, SIDE)
    tl.store(same + at, at % 3)
    tl.debug_barrier()
    put_flat(c, product(a, b, depth, SIDE))


@case("f16_small", **described("f16", 32), c=Alias("a"))
@case("f16_large", **described("f16", 128), c=Alias("a"), options={"num_warps": 8})
@case("f32", **described("f32", 64), c=Alias("a"))
@triton.jit
def descriptor_product_into_an_alias(
    a: tl.tensor_descriptor, b: tl.tensor_descriptor, c: tensor, depth: tensor, SIDE: constexpr
) -> None:
    total = tl.zeros([SIDE, SIDE], tl.float32)
    for start in range(0, depth, 32):
        left = a.load([tl.program_id(0) * SIDE, start])
        total = tl.dot(left, b.load([start, 0]), total, input_precision="ieee")
    tl.store(c + last_columns(depth, SIDE), total)
