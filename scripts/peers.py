"""Benchmarks that need no GPU: `inspect` beside its peers, and how sweeps scale. It prints Markdown.

peers.py CUXRAY CUOBJDUMP LIBCURAND
  From PyPI: cuxray==0.6.0, nvidia-cuda-cuobjdump and nvidia-curand==10.4.0.35.
  ptxas and nvdisasm must lie beside cuobjdump, as their packages put them.
"""

import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from runs import REPOSITORY, TILESPILL, cost, rows, tilespill

REPEATS = 5
SCALING = """motif = "unroll"
frontends = ["ptx"]
archs = ["sm_90"]
axes = {{ size = {{ from = 1, to = 100 }}, max_regs = [64, 255], trips = {{ from = 1, to = {} }} }}
"""


def median_cost(*command: object, repeats: int = REPEATS) -> tuple[float, float]:
    """Wall seconds and peak MB."""
    costs = [cost(*command) for _ in range(repeats)]
    return statistics.median(wall for wall, _, _ in costs), max(peak for _, _, peak in costs)


def show(what: str, measured: tuple[float, float]) -> None:
    print(f"| {what} | {measured[0]:.3f} s | {measured[1]:.0f} MB |", flush=True)


def many_kernels(scratch: Path, ptxas: Path) -> Path:
    """A cubin of the scaling sweep's capped kernels, some of which spill, and 34 that use a local array."""
    run = scratch / "1000"
    capped = [row for row in rows(run) if (row["params"]["max_regs"], row["params"]["trips"]) == (64, 1)]
    array = (REPOSITORY / "host/tests/fixtures/ptx/frame_is_not_spill.ptx").read_text()
    texts = [(run / row["ptx"]).read_text() for row in capped] + [array] * 34
    entries = [
        f".visible .entry k{n}(" + text.split(".entry")[1].split("(", 1)[1] for n, text in enumerate(texts)
    ]
    (scratch / "many.ptx").write_text(".version 8.0\n.target sm_90\n.address_size 64\n" + "".join(entries))
    subprocess.run([ptxas, "-arch=sm_90", "many.ptx", "-o", "many.cubin"], cwd=scratch, check=True)
    return scratch / "many.cubin"


def against_readers(scratch: Path, cuxray: str, cuobjdump: str, library: str) -> list[str]:
    show("`inspect --json` on libcurand", median_cost(TILESPILL, "inspect", library, "--json"))
    show("`cuobjdump -res-usage` on libcurand", median_cost(cuobjdump, "-res-usage", library))
    show(
        "`inspect --json` on libcurand, given 4 times",
        median_cost(TILESPILL, "inspect", *[library] * 4, "--json"),
    )
    cubin = many_kernels(scratch, Path(cuobjdump).with_name("ptxas"))
    inside = json.loads(tilespill("inspect", cubin, "--json"))["kernels"]
    ours = median_cost(TILESPILL, "inspect", cubin)
    theirs = median_cost(cuxray, "report", "--fast", "--no-cache", cubin, repeats=3)
    show(f"`inspect` on a cubin of {len(inside)} kernels", ours)
    show("`cuxray report --fast --no-cache` on the same", theirs)

    nvdisasm = str(Path(cuobjdump).with_name("nvdisasm"))
    marks = subprocess.check_output([nvdisasm, "-c", cubin], text=True).count("SpillRefill")
    counted = sum(
        depth["instructions"] for kernel in inside for depth in kernel["spills_by_loop_depth"].values()
    )
    listing = subprocess.check_output([cuobjdump, "-res-usage", library], text=True)
    expected = Counter(re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", listing))
    kernels = json.loads(tilespill("inspect", library, "--json"))["kernels"]
    found = Counter(
        (kernel["name"], str(kernel["registers"]), str(kernel["stack_bytes"])) for kernel in kernels
    )
    return [
        f"`inspect` is {theirs[0] / ours[0]:.0f} times as fast as cuxray.",
        f"In that cubin it counts {counted} spill instructions, and nvdisasm marks {marks}.",
        f"On libcurand it finds {len(kernels)} kernels. Registers and frame agree with cuobjdump on"
        f" {(found & expected).total()} of its {expected.total()}.",
    ]


def scaling(scratch: Path) -> None:
    for points in (1000, 10000):
        sweep = scratch / f"{points}.toml"
        sweep.write_text(SCALING.format(points // 200))
        command = [TILESPILL, "sweep", sweep, "--no-gpu", "--out", scratch / str(points)]
        cost(*command)
        show(f"a sweep of {points} points again", median_cost(*command, repeats=3))


def cold_sweep(scratch: Path) -> list[str]:
    """`quick` with its tools at hand and no build cached."""
    cache = Path(tilespill("cache").splitlines()[0])
    (scratch / "cache").mkdir()
    (scratch / "cache/tools").symlink_to(cache / "tools")
    environment = {**os.environ, "TILESPILL_CACHE": str(scratch / "cache")}
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [TILESPILL, "sweep", "quick", "--no-gpu", "--out", str(scratch / "quick")]
    child = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    # Until it is reaped, an ended process still shows its own CPU time apart from its children's.
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    wall = time.perf_counter() - start
    own = sum(map(int, Path(f"/proc/{child.pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")
    child.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    total = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    busy = total / wall / (os.cpu_count() or 1)
    return [
        f"A cold `sweep quick` takes {wall:.1f} s, with {1 - own / total:.1%} of its CPU time"
        f" in the compilers and the cores {busy:.0%} busy."
    ]


if __name__ == "__main__":
    if len(sys.argv) != 4 or not shutil.which(sys.argv[1]):
        sys.exit(__doc__)
    print("| what | wall time | peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        scaling(Path(folder))
        notes = against_readers(Path(folder), *sys.argv[1:]) + cold_sweep(Path(folder))
    print("", *notes, sep="\n")
