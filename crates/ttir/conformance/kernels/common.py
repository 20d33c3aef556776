"""What the kernels share."""

import triton
import triton.language as tl
from cases import BLOCKS, COUNT
from triton.language import constexpr, tensor

BLOCK = constexpr(COUNT // BLOCKS)
ROW = constexpr(COUNT)


@triton.jit
def lanes() -> tensor:
    """This block's share of an array."""
    return tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)


@triton.jit
def get(array: tensor) -> tensor:
    return tl.load(array + lanes())


@triton.jit
def put(array: tensor, value: tensor) -> None:
    tl.store(array + lanes(), value)


@triton.jit
def put_rows(array: tensor, values: tl.tuple) -> None:
    for row in tl.static_range(len(values)):
        put(array + row * ROW, values[row])


@triton.jit
def tile(HEIGHT: constexpr, WIDTH: constexpr) -> tensor:
    """This block's share of an array, as a matrix."""
    row = tl.program_id(0) * HEIGHT + tl.arange(0, HEIGHT)
    return row[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]


@triton.jit
def put_flat(array: tensor, value: tensor) -> None:
    """Stores a tile of any shape, behind those of the blocks before."""
    at = tl.program_id(0) * value.numel + tl.arange(0, value.numel)
    tl.store(array + tl.reshape(at, value.shape), value)
