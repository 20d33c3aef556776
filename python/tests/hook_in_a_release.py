"""Prints how many of two configs the pruning hook keeps, under whichever Triton is installed."""

import os
import shutil
import warnings
from unittest import mock

import tilespill
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def norm(x, WIDTH: tl.constexpr):
    row = tl.load(x + tl.arange(0, WIDTH))
    row -= tl.sum(row) / WIDTH
    tl.store(x + tl.arange(0, WIDTH), row * tl.rsqrt(tl.sum(row * row)))


def kept(tuner, **keywords):
    tuner.nargs = {"x": triton.runtime.jit.MockTensor(tl.float32)}
    return len(tuner.prune_configs({"grid": (1,), "warmup": False, **keywords}))


warnings.filterwarnings("error", "tilespill.prune keeps")
driver = mock.MagicMock()
driver.get_current_device.return_value = 0
driver.get_current_target.return_value = GPUTarget("cuda", 90, 32)
triton.runtime.driver.set_active(driver)

autotune = triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 8)], key=[])
plain = tilespill.prune(autotune(norm))
with_heuristics = tilespill.prune(autotune(triton.heuristics({"WIDTH": lambda named: 32768})(norm)))
print(kept(plain, WIDTH=32768), kept(with_heuristics))
# Triton still holds the kernels in memory.
shutil.rmtree(os.environ["TRITON_CACHE_DIR"])
print(kept(plain, WIDTH=32768))
