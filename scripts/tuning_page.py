"""Prints results/tuning.md from the lines that check_tuning.py wrote.

tuning_page.py results/tuning.jsonl > results/tuning.md
"""

import json
import math
import statistics
import sys
from pathlib import Path

from advice_page import LEAST_GAIN, table, times
from runs import Row

REPLAYED = ("tuned", "kept")
# Its kernels were timed to choose which changes `advise` recommends.
MADE_FROM = "liger"
WAYS = ("alone", "run")


def of_kind(lines: list[Row], kind: str) -> list[Row]:
    return [line for line in lines if line["kind"] == kind]


def spills(kernel: Row) -> bool:
    return bool(kernel["before"]["spill_store_bytes"])


def mean_gain(gains: list[float]) -> str:
    return times(statistics.geometric_mean(gains) if gains else None)


def name(kernel: Row) -> str:
    grid, block = (math.prod(kernel["launch"][key]) for key in ("grid", "block"))
    return f"`{kernel['name']}`, {grid} × {block}"


def summary(label: str, kernels: list[Row]) -> list[object]:
    replayed = [kernel for kernel in kernels if kernel["status"] in REPLAYED]
    spilling = [kernel for kernel in replayed if spills(kernel)]
    return [
        label,
        len(kernels),
        len(replayed),
        sum(kernel["status"] == "tuned" for kernel in replayed),
        len(spilling),
        mean_gain([kernel["gain"] for kernel in spilling]),
        mean_gain([kernel["gain"] for kernel in replayed if not spills(kernel)]),
        f"{statistics.median(kernel['seconds'] for kernel in replayed):.1f} s",
    ]


def programs_of(kernels: list[Row]) -> list[str]:
    return list(dict.fromkeys(kernel["program"] for kernel in kernels))


def by_program(kernels: list[Row]) -> str:
    lines = []
    for program in programs_of(kernels):
        lines.append(summary(program, [kernel for kernel in kernels if kernel["program"] == program]))
    lines.append(summary("**all**", kernels))
    header = "program | kernels | replayed | faster | that spill | their gain"
    return table(f"{header} | gain of the others | median cost", lines)


def whole_program(program: Row) -> list[object]:
    checksums = zip(*(program[way]["checksums"] for way in ("tune", "alone", "run")), strict=True)
    steady = [(alone, swapped) for captured, alone, swapped in checksums if captured == alone]
    same = sum(alone == swapped for alone, swapped in steady)
    return [
        program["program"],
        f"{program['alone']['ms']:.0f} ms",
        f"{program['run']['ms']:.0f} ms",
        f"{1 - program['run']['ms'] / program['alone']['ms']:.1%}",
        f"{1 - 1 / program['expected_gain']:.1%}",
        f"{same} of {len(steady)}",
        len(program["alone"]["checksums"]) - len(steady),
        f"{program['tune']['seconds']:.0f} s",
    ]


def whole_programs(programs: list[Row], names: list[str]) -> str:
    timed = {program["program"]: whole_program(program) for program in programs}
    lines = [timed.get(name, [name, "not recorded", *["-"] * 6]) for name in names]
    header = "program | alone | under `run` | fall | expected | results the same | results that vary alone"
    return table(f"{header} | `tune`, with the program", lines)


def overhead(pairs: list[Row]) -> str:
    lines: list[list[object]] = []
    for program in programs_of(pairs):
        line: list[object] = [program]
        runs = [pair for pair in pairs if pair["program"] == program]
        for way in WAYS:
            each = [1000 * run[way]["ms"] / run["launches"] for run in runs]
            line.append(f"{statistics.median(each):.2f} µs ({min(each):.2f} to {max(each):.2f})")
        rest = {
            way: statistics.median(run[way]["seconds"] - run[way]["ms"] / 1000 for run in runs)
            for way in WAYS
        }
        lines.append([*line, f"{rest['run'] - rest['alone']:+.2f} s"])
    return table("program | a launch alone | under `run` | the rest of the process", lines)


def first_choices(kernels: list[Row]) -> str:
    lines: list[list[object]] = []
    for program in programs_of(kernels):
        scored = [kernel for kernel in kernels if kernel["program"] == program and kernel["advice"]]
        chosen = [kernel["advice"] for kernel in scored if kernel["advice"]["change"]]
        gains = [advice["gain"] for advice in chosen if advice["gain"]]
        faster, slower = (
            sum(gain >= LEAST_GAIN for gain in gains),
            sum(gain <= 1 / LEAST_GAIN for gain in gains),
        )
        counts = [faster, len(gains) - faster - slower, slower, len(chosen) - len(gains)]
        spread = (
            f"{times(statistics.median(gains))} ({times(min(gains))} to {times(max(gains))})"
            if gains
            else "-"
        )
        label = "made from" if program == MADE_FROM else "held out"
        lines.append([f"{program} ({label})", sum(map(spills, scored)), len(chosen), *counts, spread])
    header = "program | that spill | with a first choice | faster | the same | slower | not timed"
    return table(f"{header} | median gain (range)", lines)


def figures(side: Row) -> str:
    return f"{side['registers']} / {side['spill_store_bytes']}"


def winners_and_spillers(kernels: list[Row]) -> str:
    lines: list[list[object]] = []
    for kernel in kernels:
        is_tuned = kernel["status"] == "tuned"
        if is_tuned or (kernel["status"] == "kept" and spills(kernel)):
            after = figures(kernel["after"]) if is_tuned else "-"
            change = (kernel["change"] or "kept") + ("" if kernel["identical"] else " ‡")
            if is_tuned and (kernel["swap"] or {}).get("change") != kernel["change"]:
                change += " §"
            before = [
                kernel["program"],
                name(kernel),
                f"{kernel['baseline_us']:.0f}",
                figures(kernel["before"]),
            ]
            lines.append([*before, after, times(kernel["gain"]), change])
    return table("program | kernel, blocks × threads | µs | before | after | gain | change", lines)


def not_replayed(kernels: list[Row]) -> str:
    left = [kernel for kernel in kernels if kernel["status"] not in REPLAYED]
    lines: list[list[object]] = [[it["program"], name(it), it["message"]] for it in left]
    return table("program | kernel | why", lines) if lines else "There were none."


def page(lines: list[Row]) -> str:
    programs, pairs = of_kind(lines, "program"), of_kind(lines, "overhead")
    kernels = [kernel for kernel in of_kind(lines, "kernel") if kernel["status"] != "discarded"]
    devices = " and ".join(sorted({kernel["gpu"] for kernel in kernels}))
    return f"""# Does `tune` make programs faster?

[`tune`](../docs/programs.md) ran on {len(programs_of(kernels))} programs, on an {devices} with 16 cores.
[How to repeat that](../docs/programs.md#how-it-is-tested). `scripts/check_tuning.py` recorded
[the rows](tuning.jsonl), and `scripts/tuning_page.py` wrote this page from them.

## Kernels

These are all the kernels that came with PTX, each counted once for each shape of launch. A gain is the
original's time over the winner's, on samples that played no part in choosing it, and 1 where the original
stays. Gains are joined by their geometric mean. The cost is that of building, checking and timing one
kernel's variants.

{by_program(kernels)}

## What `advise` chose

Its first choice for each of those kernels was timed beside the original. A difference under
{LEAST_GAIN - 1:.0%} counts as none.

{first_choices(kernels)}

## Whole programs

Each program replays its steps in a CUDA graph, and times that with events. A result is one output tensor,
compared by a checksum of its bits. One that differs between two runs of the original is left out.

{whole_programs(programs, programs_of(kernels))}

## What `run` costs

`scripts/programs/launches.cu` launches a swapped kernel that ends at once, and `small_steps.py` adds to a
small tensor. Each makes {pairs[0]["launches"]:,} launches. These are medians and ranges of runs made in turn.

{overhead(pairs)}

## Kernels that spill, or were made faster

"Before" and "after" are registers / bytes of local spill stores. ‡ marks a kernel whose original does not
repeat its own bits, and § a change that can be made only in the source.

{winners_and_spillers(kernels)}

## Kernels that were not replayed

{not_replayed(kernels)}"""


if __name__ == "__main__":
    match sys.argv[1:]:
        case [file]:
            print(page([json.loads(line) for line in Path(file).read_text().splitlines()]))
        case _:
            sys.exit(__doc__)
