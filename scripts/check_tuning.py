"""Measures `tune` and `run` on a GPU, and prints lines of JSON for results/tuning.jsonl.

check_tuning.py program NAME OUT PROGRAM...   tunes all its kernels with flags alone into OUT, and runs it
                                              with and without the winners
check_tuning.py model NAME OUT PROGRAM...     the same under the defaults of `tune`
check_tuning.py overhead OUT LAUNCHES         what `run` adds to programs/launches.cu, and to PyTorch

The stored rows are of programs/liger.py 4096 8192 16384 32768, liger_others.py 8192 16384 32768 and
flex.py 64 128 256, with torch 2.11, Triton 3.6 and liger-kernel 0.8.5, and of both models of models.py.
Set TRITON_CACHE_AUTOTUNING=1 and run each once first, so that every run has the same configs.

A program prints `checksum` with a word for each result, and `milliseconds`, as those in programs/ do.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from runs import TILESPILL, Row

KERNEL_FIELDS = (
    *("name", "gpu", "launch", "status", "message", "calls", "share", "baseline_us", "tuned_us", "gain"),
    *("change", "identical", "tried", "rejected", "seconds", "advice"),
)
STATIC_FIELDS = ("registers", "stack_bytes", "spill_store_bytes", "shared_spill_store_bytes", "occupancy")
OVERHEAD_RUNS = 7
LAUNCHES = 200_000


def execute(*command: object) -> Row:
    """What the program in this command printed, and how long the whole command took."""
    began = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    seconds = time.perf_counter() - began
    print(done.stdout, done.stderr, file=sys.stderr)
    printed = {words[0]: words[1:] for line in done.stdout.splitlines() if (words := line.split())}
    if "milliseconds" not in printed:
        raise SystemExit(f"{command} failed")
    return {"checksums": printed["checksum"], "ms": float(printed["milliseconds"][0]), "seconds": seconds}


def kernel_line(program: str, kernel: Row) -> Row:
    line = {"kind": "kernel", "program": program} | {field: kernel.get(field) for field in KERNEL_FIELDS}
    line["swap"] = kernel["swap"] and {field: kernel["swap"][field] for field in ("change", "gain")}
    for side in ("before", "after"):
        line[side] = {field: kernel[side][field] for field in STATIC_FIELDS}
    return line


def check_program(name: str, out: str, options: list[str], program: list[str]) -> list[Row]:
    tuning = execute(TILESPILL, "tune", *options, "--out", out, "--", *program)
    alone = execute(*program)
    swapped = execute(TILESPILL, "run", "--with", out, "--", *program)
    tuned = json.loads((Path(out) / "tuned.json").read_text())
    whole = {"kind": "program", "program": name, "expected_gain": tuned["expected_gain"]}
    whole |= {"tune": tuning, "alone": alone, "run": swapped}
    whole["under_the_defaults"] = not options
    whole["folder_bytes"] = sum(file.stat().st_size for file in Path(out).rglob("*"))
    with_ptx = [kernel for kernel in tuned["kernels"] if kernel["status"] != "no_ptx"]
    return [whole, *(kernel_line(name, kernel) for kernel in with_ptx)]


def check_overhead(out: str, launches: str) -> list[Row]:
    execute(TILESPILL, "tune", "--out", out, "--", launches, 4, 100)
    (kernel,) = json.loads((Path(out) / "tuned.json").read_text())["kernels"]
    if not kernel["swap"]:
        raise SystemExit("no variant won, so `run` would swap nothing")
    small_steps = Path(__file__).parent / "programs/small_steps.py"
    lines = []
    for name, program in (("CUDA C++", [launches, 0]), ("PyTorch", [sys.executable, small_steps])):
        for _ in range(OVERHEAD_RUNS):
            alone = execute(*program, LAUNCHES)
            swapped = execute(TILESPILL, "run", "--with", out, "--", *program, LAUNCHES)
            lines.append(
                {"kind": "overhead", "program": name, "launches": LAUNCHES, "alone": alone, "run": swapped}
            )
    return lines


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["program", name, out, *program]:
            lines = check_program(name, out, ["--max-disk=32GiB", "--score-advice", "--no-rewrite"], program)
        case ["model", name, out, *program]:
            lines = check_program(name, out, [], program)
        case ["overhead", out, launches]:
            lines = check_overhead(out, launches)
        case _:
            raise SystemExit(__doc__)
    for line in lines:
        print(json.dumps(line, ensure_ascii=False))
