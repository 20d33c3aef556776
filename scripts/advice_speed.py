"""How long `advise` takes for each kernel of a Triton cache, on two cores. It prints Markdown.

advice_speed.py CACHE
  Nothing has been built before, but the tools have been fetched. The exit status is 1 if the median kernel
  that spills misses the target.
"""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from runs import TILESPILL, cost, tilespill

TARGET_SECONDS = 5.0
CORES = 2


def cold_cost(source: str, tools: Path) -> tuple[float, float]:
    """Wall and CPU seconds."""
    with tempfile.TemporaryDirectory() as cache:
        Path(cache, "tools").symlink_to(tools)
        wall, cpu, _ = cost(TILESPILL, "advise", source, env={**os.environ, "TILESPILL_CACHE": cache})
    return wall, cpu


def main(cache: str) -> bool:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    # This also fetches whatever is needed.
    kernels = json.loads(tilespill("advise", cache, "--json"))["kernels"]
    tools = Path(tilespill("cache").splitlines()[0], "tools")
    measured: dict[str, list[tuple[float, float]]] = {"that spill": [], "that do not": []}
    for kernel in kernels:
        kind = "that spill" if kernel["spill_store_bytes"] else "that do not"
        measured[kind].append(cold_cost(kernel["source"], tools))

    print("| kernels | median wall | longest wall | median CPU | most CPU |\n|---|---|---|---|---|")
    for kind, costs in measured.items():
        if costs:
            figures = [
                pick(seconds) for seconds in zip(*costs, strict=True) for pick in (statistics.median, max)
            ]
            print(f"| {len(costs)} {kind} | " + " | ".join(f"{seconds:.1f} s" for seconds in figures) + " |")
    if not measured["that spill"]:
        sys.exit(f"no kernel of {cache} spills, so the target was not tested")
    return statistics.median(wall for wall, _ in measured["that spill"]) <= TARGET_SECONDS


if __name__ == "__main__":
    match sys.argv[1:]:
        case [folder]:
            sys.exit(0 if main(folder) else f"the target of {TARGET_SECONDS} s was missed")
        case _:
            sys.exit(__doc__)
