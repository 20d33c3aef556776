"""Holds our timer against Triton's own launch and `do_bench`, on the very same cubins.

Run it on a GPU machine, with a Python that has Triton and torch. It prints rows for performance.py.
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import triton
from runs import REPOSITORY, Row, record, rows, tilespill

sys.path.insert(0, str(REPOSITORY / "kernels-gpu/python"))
import chains  # noqa: E402
import triton_kernels  # noqa: E402

AGREEMENT = """
part = [
  { motif = "unroll", axes.size = 64 },
  { motif = "tile", axes.size = 64 },
  { motif = "matmul", axes.size = 128 },
  { motif = "reduction", axes.size = [4096, 32768] },
  { motif = "softmax", axes.size = 16384 },
]
"""
# Caps that this kernel never reaches make 32 points of the same code.
COST = """motif = "reduction"
axes = {{ size = 4096, elements = {elements}, max_regs = {{ from = 224, to = 255 }} }}
"""
REPEATS = 10


def build(scratch: Path, name: str, text: str) -> Path:
    arch = "".join(map(str, torch.cuda.get_device_capability()))
    (scratch / f"{name}.toml").write_text(f'frontends = ["triton"]\narchs = ["sm_{arch}"]\n{text}')
    tilespill(
        "sweep", scratch / f"{name}.toml", "--out", scratch / name, "--no-gpu", "--python", sys.executable
    )
    return scratch / name


def launcher(run: Path, row: Row) -> Callable[[], Any]:
    """Triton's launch of the row's cubin, on inputs like ours."""
    params, motif, grid = row["params"], row["motif"], tuple(row["launch"]["grid"])
    size = params["size"]

    def random(*shape: int, low: float, width: float, dtype: Any = torch.float32) -> Any:
        return (low + width * torch.rand(shape, device="cuda")).to(dtype)

    arguments: list[Any]
    if motif == "unroll":
        x = random(params["elements"] + 1024 * size, low=0.5, width=1)
        kernel = chains.unroll(chains.TRITON, size)
        arguments = [x, torch.empty_like(x), -0.9993, 0.07, params["trips"], 128]
    elif motif in ("tile", "matmul"):
        m, n, k = params["m"], params["n"], params["k"]
        dtype, depth = (torch.float32, 16) if motif == "tile" else (torch.float16, 64)
        matrices = [random(*shape, low=-1, width=2, dtype=dtype) for shape in ((m, k), (k, n), (m, n))]
        kernel, arguments = (
            triton_kernels.tile,
            [*matrices, n, k, 0.7, m // grid[1], n // grid[0], depth, False],
        )
    else:
        x = random(grid[0], size, low=-0.5, width=2)
        kernel, arguments = getattr(triton_kernels, motif), [x, torch.empty_like(x), size, False, False]
    compiled = kernel.warmup(*arguments, grid=grid)
    if compiled.metadata.shared != row["launch"]["dynamic_shared_bytes"]:
        sys.exit(f"Triton would launch {motif} with other shared memory")
    # The next launch loads this cubin in place of Triton's own.
    compiled.kernel, compiled.module = (run / row["cubin"]).read_bytes(), None
    return lambda: kernel[grid](*arguments)


def do_bench(launch: Callable[[], Any]) -> tuple[float, float]:
    """The median in microseconds, and the wall time in milliseconds that it took."""
    start = time.perf_counter()
    median = triton.testing.do_bench(launch, return_mode="median")
    return 1e3 * median, 1e3 * (time.perf_counter() - start)


def relative_range(medians: list[float]) -> float:
    return round((max(medians) - min(medians)) / statistics.median(medians), 4)


def main(scratch: Path) -> None:
    machine = f"{torch.cuda.get_device_name()}, Triton {triton.__version__}"
    run = build(scratch, "agreement", AGREEMENT)
    tilespill("measure", run)
    for row in rows(run):
        ours, (theirs, _) = row["timing"]["median_us"], do_bench(launcher(run, row))
        name = f"{row['motif']} {row['params']['size']}"
        record("timer", machine, kernel=name, microseconds=[ours, round(theirs, 2)])

    for elements in (9 << 20, 70 << 20):
        run = build(scratch, f"cost-{elements}", COST.format(elements=elements))
        medians, walls = [], []
        for repeat in range(REPEATS):
            out = scratch / f"{run.name}-{repeat}"
            tilespill("measure", run, "--out", out)
            medians.append(rows(out)[0]["timing"]["median_us"])
            walls.append(1e3 * json.loads((out / "run.json").read_text())["stages"][-1]["seconds"] / 32)
        launch = launcher(run, rows(run)[0])
        do_bench(launch)
        peer = [do_bench(launch) for _ in range(REPEATS)]
        record(
            "timer's cost",
            machine,
            microseconds=round(statistics.median(medians), 1),
            ranges=[relative_range(medians), relative_range([median for median, _ in peer])],
            milliseconds=[round(statistics.median(it), 1) for it in (walls, [wall for _, wall in peer])],
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
