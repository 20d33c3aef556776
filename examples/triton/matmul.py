"""A matrix product under the autotuner, with an optional bias."""

import triton
import triton.language as tl

CONFIGS = [
    triton.Config({"BLOCK_M": 64, "BLOCK_N": 64}, num_warps=4, num_stages=3),
    triton.Config({"BLOCK_M": 128, "BLOCK_N": 128}, num_warps=8, num_stages=5),
    triton.Config({"BLOCK_M": 256, "BLOCK_N": 128}, num_warps=4, num_stages=2),
]


@triton.heuristics({"HAS_BIAS": lambda arguments: arguments["bias"] is not None})
@triton.autotune(CONFIGS, key=["n", "k"])
@triton.jit
def matmul(
    a,
    b,
    bias,
    c,
    n,
    k,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    HAS_BIAS: tl.constexpr,
    BLOCK_K: tl.constexpr = 64,
):
    """Each side must be a whole number of blocks."""
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, k, BLOCK_K):
        depths = start + tl.arange(0, BLOCK_K)
        left = tl.load(a + rows * k + depths[None, :])
        right = tl.load(b + depths[:, None] * n + columns)
        total = tl.dot(left, right, total)
    if HAS_BIAS:
        total += tl.load(bias + columns)
    tl.store(c + rows * n + columns, total)
