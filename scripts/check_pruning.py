"""Times each autotuning in a Python program with `tilespill.prune` and without. It needs the wheel and a GPU.

check_pruning.py OUT PROGRAM ARGS...   adds a line of JSON to OUT for each kernel and key
check_pruning.py OUT                   sums up such a file
"""

import json
import math
import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from runs import Row, json_lines


def only_launch(launch: Callable[[], None], quantiles: list[float]) -> list[float]:
    launch()
    return [0.0 for _ in quantiles]


def tune_again(tuner: Any, key: object, launch: Callable[[], object]) -> tuple[float, dict[Any, float]]:
    """The seconds that it took, and Triton's own milliseconds for each config that it tried."""
    del tuner.cache[key]
    tuner.configs_timings = {}
    start = time.perf_counter()
    launch()
    seconds = time.perf_counter() - start
    return seconds, {config: quantiles[0] for config, quantiles in tuner.configs_timings.items()}


def compare(tuner: Any, key: object, launch: Callable[[], object]) -> Row:
    import tilespill
    import torch

    with mock.patch.object(tuner, "prune_configs", tuner.prune_configs):
        tilespill.prune(tuner)
        pruned_seconds, tried = tune_again(tuner, key, launch)
    # Some releases do not time a config that is the only one left.
    kept = {*tried, tuner.best_config}
    seconds, timings = tune_again(tuner, key, launch)
    # Triton gives an infinite time to a config that it could not build or load.
    configs = [[ms if math.isfinite(ms) else None, config in kept] for config, ms in timings.items()]
    return {
        "gpu": torch.cuda.get_device_name(),
        "kernel": f"{tuner.base_fn.__module__}.{tuner.base_fn.__name__}",
        "key": str(key),
        "seconds": round(seconds, 3),
        "pruned_seconds": round(pruned_seconds, 3),
        "milliseconds_and_kept": configs,
    }


def record(out: Path, program: str, arguments: list[str]) -> None:
    from triton.runtime.autotuner import Autotuner

    tritons_run = Autotuner.run

    def run(tuner: Any, /, *args: Any, **keywords: Any) -> object:
        def launch() -> object:
            return tritons_run(tuner, *args, **keywords)

        tuner.cache_results = False
        known = set(tuner.cache)
        # This builds and loads every config, so that neither of the timed tunings has to.
        with mock.patch.object(tuner, "do_bench", only_launch):
            result = launch()
        for key in tuner.cache.keys() - known:
            with out.open("a") as file:
                print(json.dumps(compare(tuner, key, launch)), file=file)
        return result

    sys.argv = [program, *arguments]
    sys.path.insert(0, str(Path(program).parent))
    with mock.patch.object(Autotuner, "run", run):
        runpy.run_path(program, run_name="__main__")


def loss(row: Row) -> float:
    """The time of the best config that was kept, over that of the best of all."""
    ran = [(ms, kept) for ms, kept in row["milliseconds_and_kept"] if ms is not None]
    return float(min((ms for ms, kept in ran if kept), default=math.inf) / min(ms for ms, _ in ran))


def slow_ones_dropped(row: Row) -> int:
    return sum(ms is not None and not kept for ms, kept in row["milliseconds_and_kept"])


def summary_of(name: str, rows: list[Row]) -> list[object]:
    configs = [config for row in rows for config in row["milliseconds_and_kept"]]
    return [
        name,
        len(rows),
        len({row["kernel"] for row in rows}),
        len(configs),
        sum(ms is None and not kept for ms, kept in configs),
        sum(map(slow_ones_dropped, rows)),
        sum(loss(row) == 1 for row in rows),
        f"{max(map(loss, rows)):.2f}×",
        f"{sum(row['seconds'] for row in rows):.1f} s",
        f"{sum(row['pruned_seconds'] for row in rows):.1f} s",
    ]


def summarise(file: Path) -> None:
    rows = json_lines(file)
    lines = [summary_of("all", rows)]
    if with_losers := list(filter(slow_ones_dropped, rows)):
        lines.append(summary_of("those with a predicted loser", with_losers))
    header = " | tunings | kernels | configs | cannot launch | predicted to lose | best kept | worst loss"
    print(f"|{header} | time without | time with |\n" + "|---" * len(lines[0]) + "|")
    for line in lines:
        print("| " + " | ".join(map(str, line)) + " |")


if __name__ == "__main__":
    match sys.argv[1:]:
        case [out]:
            summarise(Path(out))
        case [out, program, *arguments]:
            record(Path(out), program, arguments)
        case _:
            sys.exit(__doc__)
