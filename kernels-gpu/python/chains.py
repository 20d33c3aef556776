"""The `unroll` motif for Triton and cuTile.

Neither language has an array of registers, and a tile's sides must be powers of two. So that every
size exists, the kernel is written out with a variable for each chain.
"""

import linecache
from typing import Any

CHAIN_STRIDE = 1024

TRITON = """\
import triton
import triton.language as tl

@triton.jit
def unroll(x, y, a, b, trips, THREADS: tl.constexpr, DESCRIPTOR: tl.constexpr):
    first = tl.program_id(0) * THREADS
    element = first + tl.arange(0, THREADS)
    chain{c} = x.load([first + {start}]) if DESCRIPTOR else tl.load(x + element + {start})
    for _ in range(trips):
        chain{c} = tl.fma(chain{c}, a, b)
    total = tl.zeros([THREADS], tl.float32)
    total += chain{c}
    if DESCRIPTOR:
        y.store([first], total)
    else:
        tl.store(y + element, total)
"""

CUTILE = """\
import cuda.tile as ct
from cutile_kernels import load_tile, store_tile
@ct.kernel
def unroll(
    x, y, a: float, b: float, trips: int,
    THREADS: ct.Constant[int], FTZ: ct.Constant[bool], DESCRIPTOR: ct.Constant[bool],
):
    block = ct.bid(0)
    chain{c} = load_tile(x, (block + {start} // THREADS,), (THREADS,), DESCRIPTOR)
    for _ in range(trips):
        chain{c} = ct.add(ct.mul(chain{c}, a, flush_to_zero=FTZ), b, flush_to_zero=FTZ)
    total = ct.zeros((THREADS,), ct.float32)
    total = ct.add(total, chain{c}, flush_to_zero=FTZ)
    store_tile(y, (block,), total, DESCRIPTOR)
"""


def unroll(template: str, chains: int) -> Any:
    """The kernel of `template`, each line that mentions `{c}` repeated for every chain."""
    lines = [
        line.format(c=c, start=c * CHAIN_STRIDE)
        for line in template.splitlines(keepends=True)
        for c in range(chains if "{c}" in line else 1)
    ]
    source, name = "".join(lines), f"unroll_{chains}.py"
    # Both compilers fetch a kernel's text through `inspect`, which looks here first.
    linecache.cache[name] = (len(source), None, lines, name)
    scope: dict[str, Any] = {"__name__": __name__}
    exec(compile(source, name, "exec"), scope)
    return scope["unroll"]
