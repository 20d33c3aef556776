"""Times what `tilespill advise` says of the suite's spilling points on Hopper.

check_advice.py build OUT RUN...   advises on the runs' spilling sm_90 points, and builds OUT/run
tilespill measure OUT/run          on a Hopper GPU
check_advice.py record OUT         prints each point with its advice and timings, as lines of JSON
tilespill study results            scores them, if they are saved as results/advice.jsonl

results/advice.jsonl is of the runs of MADE_FROM, of backend, configs, limits and matmul,
and of advice_held_out.toml.
"""

import json
import os
import shutil
import sys
import uuid
from pathlib import Path
from unittest import mock

from runs import Row, rows, tilespill

FRONT_ENDS = ("rust", "ptx", "triton", "tileir")
# The points of these runs were timed to choose which changes `advise` recommends.
MADE_FROM = ("access", "math-mode", "num-ctas", "occupancy", "onset", "reduction", "tile", "unroll")
# A quarter of the suite's, since a collapsed `unroll` kernel takes most of a second. The code is the same.
TRIPS = 128
SWEEP = """frontends = ["command"]
archs = ["sm_90"]

[command]
run = ["cp", "{case}/{side}.cubin", "{output}"]
writes = "cubin"
workload = "{case}/{side}.json"
"""
# The suite's compile workers throw Triton's cache away. Ahead of Python on the PATH, this keeps it.
KEEP_TRITONS_CACHE = '#!/bin/sh\nTRITON_CACHE_DIR="$TRITON_KEEP" exec "{python}" "$@"\n'


def spilling_points(runs: list[Path]) -> list[Row]:
    """Each once, as its front end's usual assembler built it."""
    points: dict[str, Row] = {}
    for sweep, row in [(run.name, row) for run in runs for row in rows(run)]:
        is_usual = row["frontend"] in FRONT_ENDS and row["assembler"] in ("ptxas", "tileiras")
        if not is_usual or (row["arch"], row["status"]) != ("sm_90", "ok"):
            continue
        if row["spill_store_bytes"] or row["shared_spill_store_bytes"]:
            # The amount of work is no part of the code.
            params = {
                name: value for name, value in row["params"].items() if name not in ("elements", "trips")
            }
            point = points.setdefault(str([row["motif"], row["frontend"], params]), row | {"params": params})
            point["held_out"] = point.get("held_out", True) and sweep not in MADE_FROM
    return sorted(points.values(), key=lambda row: (row["motif"], row["params"]["size"], row["id"]))


def toml_table(values: Row) -> str:
    pairs = [f"{name} = {json.dumps('none' if value is None else value)}" for name, value in values.items()]
    return "{ " + ", ".join(pairs) + " }"


def build_again(point: Row, folder: Path) -> Row:
    """Builds the point into `folder`/run, and has its compiler leave its intermediate files in `folder`."""
    params = point["params"] | ({"trips": TRIPS} if point["motif"] == "unroll" else {})
    sweep = folder / "point.toml"
    sweep.write_text(
        f'motif = "{point["motif"]}"\nfrontends = ["{point["frontend"]}"]\narchs = ["sm_90"]\n'
        f"axes = {toml_table(params)}\n"
    )
    python = folder / "python3"
    python.write_text(KEEP_TRITONS_CACHE.format(python=shutil.which("python3")))
    python.chmod(0o755)
    variables = {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "TRITON_KEEP": str(folder / "triton"),
        "CUDA_TILE_DUMP_BYTECODE": str(folder / "bytecode"),
        # A cached build would leave no such files. Builds are keyed on all variables with this prefix.
        "TRITON_NEW_BUILD": uuid.uuid4().hex,
    }
    with mock.patch.dict(os.environ, variables):
        tilespill("sweep", sweep, "--out", folder / "run", "--no-gpu")
    (row,) = rows(folder / "run")
    return row


def what_its_user_has(row: Row, folder: Path) -> Path:
    """cuTile's bytecode, Triton's cache entry, or else the PTX with its cubin beside it."""
    for bytecode in folder.glob("bytecode/*"):
        return bytecode
    entries = list(folder.glob(f"triton/*/{row['symbol']}.ttir"))
    # The suite makes these two changes in the PTX, so the TTIR is no longer the kernel's.
    was_edited = row["params"].get("min_blocks") or row["params"].get("ftz")
    ptx = entries[0].with_suffix(".ptx") if entries and not was_edited else folder / "kernel.ptx"
    shutil.copy(folder / "run" / row["ptx"], ptx)
    shutil.copy(folder / "run" / row["cubin"], ptx.with_suffix(".cubin"))
    return ptx


def add_side(row: Row, folder: Path, side: str, cubin: Path, figures: Row) -> None:
    """Saves a cubin with the point's workload, launched as that cubin needs."""
    workload = json.loads((folder / "run" / row["workload"]).read_text())
    if row["origin"] == "ptx":
        workload["launch"]["block"] = [figures["threads"], 1, 1]
        workload["launch"]["dynamic_shared_bytes"] = figures["dynamic_shared_bytes"]
    (folder / f"{side}.json").write_text(json.dumps(workload))
    shutil.copy(cubin, folder / f"{side}.cubin")


def advise_on(point: Row, folder: Path) -> Row:
    """A kernel that is to be left is timed against every change shown, and any other against the first."""
    folder.mkdir(parents=True, exist_ok=True)
    row = build_again(point, folder)
    launch = ["--arch", "sm_90", "--dynamic-shared", row["dynamic_shared_bytes"]]
    given = what_its_user_has(row, folder)
    (kernel,) = json.loads(tilespill("advise", given, *launch, "--cubins", folder, "--json"))["kernels"]
    changes = kernel["advice"] if kernel["leave_it"] else kernel["advice"][:1]
    add_side(row, folder, "0", folder / "run" / row["cubin"], row)
    for side, change in enumerate(changes, 1):
        add_side(row, folder, str(side), Path(change["cubin"]), change["after"])

    (built,) = json.loads(tilespill("inspect", folder / "0.cubin", "--json"))["kernels"]
    case = {field: row[field] for field in ("motif", "frontend", "params", "registers")}
    return case | {
        "held_out": point["held_out"],
        "spill_store_bytes": row["spill_store_bytes"] + row["shared_spill_store_bytes"],
        "reproduced": kernel["digest"] == built["digest"],
        "leave_it": kernel["leave_it"],
        "changes": [
            {key: change[key] for key in ("change", "can_be_written", "recommended")} for change in changes
        ],
    }


def build(out: Path, runs: list[Path]) -> None:
    sweep, cases = SWEEP, []
    for point in spilling_points(runs):
        case = advise_on(point, out / point["id"])
        cases.append(case)
        # Rows of one motif and size are sampled in turn, so each case has a size of its own.
        axes = {"size": len(cases), "case": point["id"], "side": list(range(len(case["changes"]) + 1))}
        if case["changes"]:
            sweep += f'\n[[part]]\nmotif = "advice"\naxes = {toml_table(axes)}\n'
    (out / "cases.json").write_text(json.dumps(cases, indent=1))
    (out / "advice.toml").write_text(sweep)
    tilespill("sweep", out / "advice.toml", "--out", out / "run", "--no-gpu")


def outcome(row: Row) -> Row:
    fields = ("device", "median_us", "low_us", "high_us", "samples", "group")
    timing = row["timing"] and {field: row["timing"][field] for field in fields}
    return {"status": row["status"], "timing": timing}


def record(out: Path) -> None:
    measured = {(row["params"]["size"], row["params"]["side"]): row for row in rows(out / "run")}
    for number, case in enumerate(json.loads((out / "cases.json").read_text()), 1):
        for side, change in enumerate(case["changes"], 1):
            change["before"] = outcome(measured[number, 0])
            change["after"] = outcome(measured[number, side])
        print(json.dumps(case, separators=(",", ":")))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["build", out, *runs] if runs:
            build(Path(out).resolve(), [Path(run) for run in runs])
        case ["record", out]:
            record(Path(out))
        case _:
            sys.exit(__doc__)
