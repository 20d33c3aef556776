"""Prints results/advice.md from the lines that `check_advice.py record` wrote.

advice_page.py results/advice.jsonl > results/advice.md
"""

import json
import statistics
import sys
from collections import Counter
from pathlib import Path

from runs import Row

# A smaller difference counts as none, as in the study.
LEAST_GAIN = 1.02
# The parameters that name a point, each with the value that goes without saying.
USUAL: Row = {
    "threads": 128,
    "num_warps": 4,
    "num_ctas": 1,
    "access": "pointer",
    "own_flags": True,
    "min_blocks": None,
    "max_regs": None,
    "num_worker_warps": None,
    "occupancy_hint": None,
    "smem_spilling": False,
    "approx": False,
    "ftz": False,
    "head_dim": 128,
}
SUMMARY_HEADER = (
    "points | all | left | no first choice | faster | the same | slower | not timed | median gain (range)"
)


def gain(change: Row) -> float | None:
    """None unless both builds gave right results and were timed in turn."""
    before, after = change["before"]["timing"], change["after"]["timing"]
    if not before or not after or before["group"] != after["group"]:
        return None
    return float(before["median_us"] / after["median_us"])


def verdict(change: Row) -> str:
    ratio = gain(change)
    if ratio is None:
        failed = [change[side]["status"] for side in ("before", "after") if change[side]["status"] != "ok"]
        return failed[0].replace("_", " ") if failed else "not timed"
    before, after = change["before"]["timing"], change["after"]["timing"]
    overlap = after["low_us"] <= before["high_us"] and before["low_us"] <= after["high_us"]
    if overlap or max(ratio, 1 / ratio) < LEAST_GAIN:
        return "the same"
    return "faster" if ratio > 1 else "slower"


def name(case: Row) -> str:
    params = case["params"]
    unusual = [f"{key}={params[key]}" for key, usual in USUAL.items() if params.get(key, usual) != usual]
    return " ".join([case["motif"], str(params["size"]), *unusual]).lower()


def table(header: str, lines: list[list[object]]) -> str:
    rule = "|---" * (header.count("|") + 1) + "|"
    return "\n".join([f"| {header} |", rule, *("| " + " | ".join(map(str, line)) + " |" for line in lines)])


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}×"


def first_choice(case: Row) -> Row | None:
    is_made = case["changes"] and case["changes"][0]["recommended"] and not case["leave_it"]
    return case["changes"][0] if is_made else None


def summary(label: str, cases: list[Row]) -> list[object]:
    firsts = [first for case in cases if (first := first_choice(case))]
    verdicts = Counter(map(verdict, firsts))
    gains = [ratio for ratio in map(gain, firsts) if ratio is not None]
    left = sum(case["leave_it"] for case in cases)
    counts = [verdicts[word] for word in ("faster", "the same", "slower")]
    spread = (
        f"{times(statistics.median(gains))} ({times(min(gains))} to {times(max(gains))})" if gains else "-"
    )
    return [
        label,
        len(cases),
        left,
        len(cases) - left - len(firsts),
        *counts,
        len(firsts) - len(gains),
        spread,
    ]


def by_front_end(cases: list[Row]) -> str:
    lines = []
    for label, is_held_out in (("made from", False), ("held out", True)):
        part = [case for case in cases if case["held_out"] == is_held_out]
        lines.append(summary(f"**{label}**", part))
        for frontend in sorted({case["frontend"] for case in part}):
            lines.append(summary(f"`{frontend}`", [case for case in part if case["frontend"] == frontend]))
    return table(SUMMARY_HEADER, lines)


def by_motif(cases: list[Row]) -> str:
    motifs = sorted({case["motif"] for case in cases})
    lines = [summary(f"`{motif}`", [case for case in cases if case["motif"] == motif]) for motif in motifs]
    return table(SUMMARY_HEADER, lines)


def only_worth_timing(cases: list[Row]) -> str:
    offered = [case["changes"][0] for case in cases if case["changes"] and not case["leave_it"]]
    verdicts = Counter(verdict(change) for change in offered if not change["recommended"])
    return (
        "Where it only called changes worth timing, the first of them was faster on "
        f"{verdicts['faster']} points, the same on {verdicts['the same']} and slower on {verdicts['slower']}."
    )


def left_alone(cases: list[Row]) -> str:
    lines: list[list[object]] = []
    for case in cases:
        if case["leave_it"]:
            best = max(case["changes"], key=lambda change: gain(change) or 0, default=None)
            outcome = (
                [best["change"], times(gain(best)), verdict(best)] if best else ["none helped", "-", "-"]
            )
            lines.append([case["frontend"], name(case), case["spill_store_bytes"], *outcome])
    return table("front end | point | spill stores, bytes | fastest change shown | gain | verdict", lines)


def first_choices(cases: list[Row]) -> str:
    lines: list[list[object]] = []
    for case in cases:
        if first := first_choice(case):
            change = first["change"] + ("" if first["can_be_written"] else " †")
            outcome = [change, times(gain(first)), verdict(first)]
            point = name(case) + (" (held out)" if case["held_out"] else "")
            lines.append([case["frontend"], point, case["spill_store_bytes"], *outcome])
    return table("front end | point | spill stores, bytes | first choice | gain | verdict", lines)


def page(cases: list[Row]) -> str:
    timings = [change["before"]["timing"] for case in cases for change in case["changes"]]
    devices = " and ".join(sorted({timing["device"] for timing in timings if timing}))
    reproduced = sum(case["reproduced"] for case in cases)
    trips = " or ".join(sorted({str(case["params"]["trips"]) for case in cases if case["motif"] == "unroll"}))
    return f"""# Does `advise` make kernels faster?

[`advise`](../docs/advice.md) ranks changes from the cubin alone. This page times what it said of {len(cases)}
points of the suite that spill on sm_90, on an {devices}. It was given what a user of each front end
has: PTX, an entry of Triton's cache, or cuTile's bytecode. Its starting point had the very code of the
point's own cubin in {reproduced} of them.

Each build was checked against the motif's formula, and then timed in turn with the original. A gain is the
ratio of two medians. It counts as a difference if it is {LEAST_GAIN - 1:.0%} or more and the two intervals
do not overlap. The `unroll` points made {trips} trips. `scripts/check_advice.py` recorded
[the rows](advice.jsonl), and `scripts/advice_page.py` wrote this page from them.

A first choice is a change that `advise` recommends. Which kinds it recommends was **made from** timings of
the points so marked, and of Liger-Kernel's norms and activations. The others were **held out** of that: they
have other sizes, caps and hints, but the same motifs. [Real kernels](tuning.md#what-advise-chose) are scored
beside `tune`.

{by_front_end(cases)}

{only_worth_timing(cases)} All points by motif:

{by_motif(cases)}

## Where it said "leave it"

Each of these was timed against every change that `advise` showed for it.

{left_alone(cases)}

## Its first choices

† marks a change that the point's compiler has no setting for.

{first_choices(cases)}"""


if __name__ == "__main__":
    match sys.argv[1:]:
        case [file]:
            print(page([json.loads(line) for line in Path(file).read_text().splitlines()]))
        case _:
            sys.exit(__doc__)
