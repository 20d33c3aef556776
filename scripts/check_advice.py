"""Times `tilespill advise`'s first choice against the kernel that it was given.

check_advice.py build OUT RUN...   advises on the runs' spilling sm_90 points, and builds OUT/run
tilespill measure OUT/run          on a Hopper GPU
check_advice.py judge OUT          prints the outcome as Markdown
"""

import json
import shutil
import statistics
import sys
from pathlib import Path

from runs import Row, rows, tilespill

HEADER = """frontends = ["command"]
archs = ["sm_90"]
command.run = ["cp", "{case}-{side}.ptx", "{output}"]
"""


def part(row: Row, side: str, assembler: str) -> str:
    axes = {"size": row["params"]["size"], "threads": row["threads"], "case": row["id"], "side": side}
    listed = ", ".join(f"{name} = {json.dumps(value)}" for name, value in axes.items())
    return f'[[part]]\nmotif = "{row["motif"]}"\nassemblers = ["{assembler}"]\naxes = {{ {listed} }}\n'


def build(out: Path, runs: list[Path]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    sweep, cases = HEADER, {}
    for run, row in [(folder, found) for folder in runs for found in rows(folder)]:
        wanted = (row["status"], row["frontend"], row["arch"], row["assembler"]) == (
            "ok",
            "rust",
            "sm_90",
            "ptxas",
        )
        if not wanted or row["id"] in cases or not row["spill_store_bytes"] + row["shared_spill_store_bytes"]:
            continue
        before, after = (out / f"{row['id']}-{side}.ptx" for side in ("before", "after"))
        shutil.copy(run / row["ptx"], before)
        (kernel,) = json.loads(tilespill("advise", before, "--json", "--write", after))["kernels"]
        first = None if kernel["leave_it"] or not kernel["advice"] else kernel["advice"][0]
        verdict = first["change"] if first else "leave it" if kernel["leave_it"] else "nothing helped"
        cases[row["id"]] = {"motif": row["motif"], "params": row["params"], "advice": verdict}
        if first:
            assembler = f"ptxas@{first['ptxas']}" if first["ptxas"] else "ptxas"
            sweep += part(row, "before", "ptxas") + part(row, "after", assembler)
    (out / "cases.json").write_text(json.dumps(cases, indent=1))
    (out / "advice.toml").write_text(sweep)
    tilespill("sweep", out / "advice.toml", "--out", out / "run", "--no-gpu")


def judge(out: Path) -> None:
    cases = json.loads((out / "cases.json").read_text())
    timings = {(row["params"]["case"], row["params"]["side"]): row["timing"] for row in rows(out / "run")}
    lines, gains, verdicts = [], [], []
    for case, about in cases.items():
        if (case, "before") not in timings:
            continue
        before, after = timings[case, "before"], timings[case, "after"]
        gain = before["median_us"] / after["median_us"]
        apart = after["high_us"] < before["low_us"] or before["high_us"] < after["low_us"]
        real = before["group"] == after["group"] and apart and max(gain, 1 / gain) >= 1.02
        gains.append(gain)
        verdicts.append("the same" if not real else "faster" if gain > 1 else "slower")
        shown = ("size", "threads", "min_blocks", "max_regs", "smem_spilling")
        point = " ".join(f"{name}={about['params'][name]}" for name in shown if about["params"][name])
        lines.append(f"| {about['motif']} {point} | {about['advice']} | {gain:.2f}× | {verdicts[-1]} |")
    counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in ("faster", "the same", "slower"))
    left = [about["advice"] for about in cases.values()]
    print(
        f"# Is the first choice of `advise` faster?\n\n"
        f"Measured on {before['device']} by scripts/check_advice.py."
    )
    print(f"Of {len(cases)} spilling points, it said to leave {left.count('leave it')}", end=" ")
    print(
        f"and found nothing for {left.count('nothing helped')}. Its first choice on the other {len(gains)}:"
    )
    print(
        f"**{counts}; median {statistics.median(gains):.2f}×, from {min(gains):.2f}× to {max(gains):.2f}×.**"
    )
    print("\n| point | first choice | gain | verdict |\n|---|---|---|---|", *lines, sep="\n")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["build", out, *runs] if runs:
            build(Path(out), [Path(run) for run in runs])
        case ["judge", out]:
            judge(Path(out))
        case _:
            sys.exit(__doc__)
