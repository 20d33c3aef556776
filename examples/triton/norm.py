"""A layer norm with no weights. Each block holds one whole row in registers."""

import triton
import triton.language as tl


@triton.jit
def layer_norm(x, y, columns, epsilon, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * columns + column
    inside = column < columns
    row = tl.load(x + offsets, mask=inside, other=0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / columns, 0.0)
    variance = tl.sum(centred * centred) / columns
    tl.store(y + offsets, centred * tl.rsqrt(variance + epsilon), mask=inside)
