"""A layer norm with no weights. Each block holds one whole row in registers."""

import cuda.tile as ct


@ct.kernel
def layer_norm(x, y, columns, epsilon, BLOCK: ct.Constant[int]):
    row = ct.load(x, (ct.bid(0), 0), (1, BLOCK), padding_mode=ct.PaddingMode.ZERO)
    inside = ct.arange(BLOCK, dtype=ct.int32) < columns
    centred = ct.where(inside, row - ct.sum(row) / columns, 0.0)
    variance = ct.sum(centred * centred) / columns
    ct.store(y, (ct.bid(0), 0), centred * ct.rsqrt(variance + epsilon))
