"""Measures the rewrites of PTX, and prints lines of JSON for results/rewrites.jsonl.

measure_rewrites.py timed SET CAPTURE [--held-out]
    Tunes the kernels of a capture that spill, without rewrites and with them. The others are dropped from it.
measure_rewrites.py whole SET CAPTURE [--held-out] -- PROGRAM...
    The same for every kernel. Then it runs the captured program with and without the winners.
measure_rewrites.py compiled SET ARCH ENTRY...
    Builds entries of a Triton cache for another GPU, as they are and rewritten.

--held-out says that the set played no part in choosing the strategies.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from check_tuning import execute, kernel_line
from runs import TILESPILL, Row, rows, tilespill


def leave_out_clean_kernels(folder: Path) -> None:
    spilling = {row["id"] for row in rows(folder) if row["spill_store_bytes"]}
    captured = json.loads((folder / "capture.json").read_text())
    captured["kernels"] = [it for it in captured["kernels"] if it["id"] in spilling and it["recording"]]
    (folder / "capture.json").write_text(json.dumps(captured))


def tune(folder: Path, *flags: str) -> Row:
    # Its status is 1 if no kernel could be timed, which the rows say too.
    subprocess.run([TILESPILL, "tune", folder, "--python", sys.executable, *flags], stdout=sys.stderr)
    tuned: Row = json.loads((folder / "tuned.json").read_text())
    return tuned


def timed(options: argparse.Namespace) -> Iterator[Row]:
    folder, copy = options.capture, options.capture.with_suffix(".flags")
    if options.mode == "timed":
        leave_out_clean_kernels(folder)
    # The buffers are only read, so the copy may share them.
    subprocess.run(["cp", "-al", folder, copy], check=True)
    subprocess.run(["cp", "--remove-destination", *folder.glob("*.json*"), copy], check=True)
    flags_gains = {it["id"]: it["gain"] for it in tune(copy, "--no-rewrite")["kernels"] if it["tried"]}
    tuned = tune(folder)
    for kernel in (it for it in tuned["kernels"] if it["before"]["spill_store_bytes"]):
        line = kernel_line(options.set, kernel)
        yield line | {"held_out": options.held_out, "flags_gain": flags_gains.get(kernel["id"])}
    if options.mode == "whole":
        alone = execute(*options.program)
        swapped = execute(TILESPILL, "run", "--with", folder, "--", *options.program)
        whole = {"kind": "program", "program": options.set, "expected_gain": tuned["expected_gain"]}
        yield whole | {"alone": alone, "run": swapped}


def compiled(options: argparse.Namespace) -> Iterator[Row]:
    for entry in options.entries:
        advise = ["advise", entry, "--arch", options.arch, "--rewrite", "--try-ptxas=13.5.79", "--json"]
        for kernel in json.loads(tilespill(*advise))["kernels"]:
            rewrites = [it["after"] for it in kernel["advice"] if "rewrite=" in it["key"]]
            line = {"kind": "compiled", "program": options.set, "arch": options.arch}
            line |= {field: kernel[field] for field in ("name", "threads", "launches", "spill_store_bytes")}
            line["refusal"] = next((note for note in kernel["notes"] if "not rewritten" in note), None)
            yield line | {"rewritten_bytes": min((it["spill_store_bytes"] for it in rewrites), default=None)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    modes = parser.add_subparsers(dest="mode", required=True)
    for name in ("timed", "whole"):
        mode = modes.add_parser(name)
        mode.add_argument("set")
        mode.add_argument("capture", type=Path)
        mode.add_argument("--held-out", action="store_true")
    mode.add_argument("program", nargs="+")
    mode = modes.add_parser("compiled")
    for name in ("set", "arch"):
        mode.add_argument(name)
    mode.add_argument("entries", nargs="+")
    options = parser.parse_args()
    for line in compiled(options) if options.mode == "compiled" else timed(options):
        print(json.dumps(line, ensure_ascii=False), flush=True)
