"""Times each command that needs no GPU beside its peer, through the command line and through Python.

commands.py CACHE CUXRAY CUOBJDUMP LIBRARY...
  CACHE is a Triton cache for sm_90 in which some kernel spills. The rest is from PyPI: cuxray,
  nvidia-cuda-cuobjdump with ptxas and nvdisasm beside it, and libraries such as those of nvidia-cublas.
  It prints rows for performance.py.
"""

import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from runs import REPOSITORY, TILESPILL, Cost, Row, cost, record, this_machine, tilespill

REPEATS = 5
GPU = "sm_100"
# Another command's name, and its words.
Peer = tuple[str, list[object]]


@contextmanager
def nothing_built() -> Iterator[dict[str, str]]:
    """An environment whose cache has the tools and no builds."""
    with tempfile.TemporaryDirectory() as cache:
        Path(cache, "tools").symlink_to(Path(tilespill("cache").splitlines()[0], "tools"))
        yield {**os.environ, "TILESPILL_CACHE": cache}


def command_line(
    what: str, given: str, *words: object, peer: Peer | None = None, cold: bool = False, exits: int = 0
) -> None:
    """Ours and the peer take turns, after one run that fetches the tools and fills the caches."""

    def ours() -> Cost:
        if not cold:
            return cost(TILESPILL, *words, exits=exits)
        with nothing_built() as environment:
            return cost(TILESPILL, *words, env=environment, exits=exits)

    cost(TILESPILL, *words, exits=exits)
    runs = [(ours(), peer and cost(*peer[1])) for _ in range(1 if cold else REPEATS)]
    figures: Row = {
        "seconds": round(statistics.median(own.seconds for own, _ in runs), 3),
        "megabytes": max(own.megabytes for own, _ in runs),
    }
    if peer:
        seconds = statistics.median(theirs.seconds for _, theirs in runs if theirs)
        figures |= {"peer": peer[0], "peer_seconds": round(seconds, 3)}
    record("commands", this_machine(), command=what, input=given, cold=cold, **figures)


def in_python(what: str, given: str, call: Callable[[], object]) -> None:
    def once() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    seconds = statistics.median([once() for _ in range(1 + REPEATS)][1:])
    record("commands", this_machine(), command=what, input=given, cold=False, seconds=round(seconds, 3))


def kernels_of(*words: object) -> list[Row]:
    return list(json.loads(tilespill("inspect", *words, "--json"))["kernels"])


def on_a_library(library: Path, cuobjdump: str) -> None:
    kernels = kernels_of(library)
    given = f"{library.name.split('.')[0]}, {len(kernels):,} kernels"
    peer: Peer = ("cuobjdump -res-usage", [cuobjdump, "-res-usage", library])
    command_line("inspect", given, "inspect", library, peer=peer)
    command_line("inspect --json", given, "inspect", library, "--json", peer=peer)
    of_a_gpu = (f"{peer[0]} -arch", [*peer[1], "-arch", GPU])
    command_line(f"inspect --arch {GPU}", given, "inspect", library, "--arch", GPU, peer=of_a_gpu)
    symbol = kernels[len(kernels) // 2]["name"]
    command_line("inspect --kernel", given, "inspect", library, "--kernel", symbol)

    listing = subprocess.check_output([cuobjdump, "-res-usage", library], text=True)
    theirs = Counter(re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", listing))
    ours = Counter((it["name"], str(it["registers"]), str(it["stack_bytes"])) for it in kernels)
    record("agreement", this_machine(), input=given, ours=len(kernels), agree=(ours & theirs).total())


def on_the_largest_module(library: Path, cuxray: str, cuobjdump: str, scratch: Path) -> None:
    subprocess.run([cuobjdump, "-xptx", "all", library], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
    ptx = max(scratch.glob("*.ptx"), key=lambda file: file.stat().st_size)
    kernels = kernels_of(ptx)
    given = f"{ptx.stat().st_size / 1e6:.0f} MB of PTX, {len(kernels)} kernels"
    cubin, log = scratch / "module.cubin", scratch / "module.log"
    assemble = [Path(cuobjdump).with_name("ptxas"), "-v", f"-arch={kernels[0]['target']}", ptx, "-o", cubin]
    worst = ["--kernel", kernels[0]["name"]]
    command_line("inspect", given, "inspect", ptx, peer=("ptxas -v", assemble), cold=True)
    command_line("why --kernel", given, "why", ptx, *worst, cold=True)
    command_line("advise --kernel", given, "advise", ptx, *worst, cold=True)

    report = ("cuxray report --fast", [cuxray, "report", "--fast", "--no-cache", cubin])
    command_line("inspect", "its cubin", "inspect", cubin, peer=report)
    command_line("why", "its cubin", "why", cubin)
    printed = subprocess.run(list(map(str, assemble)), capture_output=True, text=True).stderr
    failure = "ptxas k.ptx, line 2; error   : PTX .version 7.0 does not support .target sm_90\n"
    for repeats in (0, 5_000_000 // len(printed)):
        log.write_text(printed * repeats + failure)
        command_line("explain", f"a log of {log.stat().st_size:,} bytes", "explain", log, exits=1)


def on_a_cache(cache: Path, scratch: Path) -> None:
    kernels = kernels_of(cache)
    entry, baseline = Path(kernels[0]["source"]), scratch / "baseline.json"
    whole, one = f"a Triton cache, {len(kernels)} kernels", "its worst entry"
    for command in ("inspect", "why"):
        command_line(command, whole, command, cache)
    command_line(f"inspect --arch {GPU}", one, "inspect", entry, "--arch", GPU, cold=True)
    command_line(f"inspect --arch {GPU}", one, "inspect", entry, "--arch", GPU)
    command_line("why", one, "why", entry)
    command_line("advise", one, "advise", entry, cold=True)
    command_line("advise", one, "advise", entry)
    ttir = entry.with_suffix(".ttir")
    command_line("lower", one, "lower", ttir, "--arch", GPU, "--out", scratch / "lowered.cubin", cold=True)

    sys.path.insert(0, str(REPOSITORY / "python"))
    os.environ["PATH"] = f"{Path(TILESPILL).parent}{os.pathsep}{os.environ['PATH']}"
    module = importlib.import_module("tilespill")
    in_python("tilespill.inspect()", whole, partial(module.inspect, cache))
    for function in ("inspect", "why", "advise"):
        in_python(f"tilespill.{function}()", one, partial(getattr(module, function), entry))
    gpus = {"arch": ["sm_90", GPU, "sm_120"]}
    module.save_baseline(entry, baseline, **gpus)
    assertion = partial(module.assert_no_new_spills, entry, baseline, **gpus)
    in_python("tilespill.assert_no_new_spills()", f"{one}, on three GPUs", assertion)


def on_sweeps(scratch: Path) -> None:
    for name in ("quick", "backend"):
        sweep = ["sweep", name, "--no-gpu", "--out", scratch / name]
        command_line("sweep --no-gpu", f"`{name}`", *sweep, cold=True)
        command_line("sweep --no-gpu", f"`{name}`", *sweep)
    command_line("report", "`backend`", "report", scratch / "backend")


def main(cache: Path, cuxray: str, cuobjdump: str, libraries: list[Path], scratch: Path) -> None:
    for library in libraries:
        on_a_library(library, cuobjdump)
    first, baseline = libraries[0], scratch / "library.json"
    baseline.write_text(tilespill("inspect", first, "--baseline"))
    name = first.name.split(".")[0]
    command_line("diff", f"{name} against its baseline", "diff", baseline, first, "--allow-unknown")
    command_line("why", name, "why", first)
    on_the_largest_module(first, cuxray, cuobjdump, scratch)
    on_a_cache(cache, scratch)
    on_sweeps(scratch)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [cache, cuxray, cuobjdump, *libraries] if libraries:
            with tempfile.TemporaryDirectory() as folder:
                main(Path(cache), cuxray, cuobjdump, [Path(it).resolve() for it in libraries], Path(folder))
        case _:
            sys.exit(__doc__)
