"""Copies a study into results/, less what would take that folder over its 15 MB.

store_study.py STUDY

Artifacts and reports stay behind, and so do some fields that no page reads.
So do the rows that say nothing: those that wait for the JIT of a card that was not there, the untimed ones of
a sweep that asks only for times, and a second card's untimed rows, which equal the first card's. A second
card keeps its medians and their intervals, but not the samples behind them.

Afterwards, copy results/cost/prices.json to crates/core/src/prices/built_in.json.

The real operators are captures that went through `backends --variants --arch sm_100,sm_120` and `profile`.
`liger` is of programs/liger.py 8192 16384 32768, with `--kernel ward_kernel`. `tritonbench` is of a like
program on TritonBench's kernels of commit db2155c: layer_norm (4,096 rows of 4,096, 8,192 and 15,872) and
softmax (of 4,096, 8,192 and 12,672) in f32; gemm and fp8_gemm at 4096³; int4_gemm at 16 x 8,192 x 7,168 and
4,096 x 8,192 x 1,280; template_attention and welford on their first shapes; gather_gemv at 8,192; and
low_mem_dropout on 2^19 elements.
"""

import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from runs import REPOSITORY, Row, rows, tilespill

RESULTS = REPOSITORY / "results"
# The manual shows these.
SHOWN = ["cost/prices.json", "specialised/tables/onsets.md", "tensor-cores/tables/onsets.md"]
ONLY_FOR_TIMES = ["speed"]
LEFT_OUT = ["ptx", "log", "workload", "peak_live_registers"]


def is_timed(row: Row) -> bool:
    return row["timing"] is not None


def is_settled(row: Row) -> bool:
    return bool(row["status"] != "pending")


def line_of(row: Row) -> str:
    # The traffic is there to hold the cost model against a time.
    left_out = LEFT_OUT if is_timed(row) else [*LEFT_OUT, "predicted_traffic"]

    def kept_of(fields: Row) -> Row:
        return {field: value for field, value in fields.items() if field not in left_out}

    stored = kept_of(row) | {"unknown": kept_of(row["unknown"])}
    return json.dumps(stored, ensure_ascii=False, separators=(",", ":")) + "\n"


def store_run(run: Path, stored: Path, is_kept: Callable[[Row], bool]) -> None:
    every_row = rows(run)
    kept = [line_of(row) for row in every_row if is_kept(row)]
    manifest = json.loads((run / "run.json").read_text())
    if manifest["rows"] is not None:
        manifest["rows"] -= len(every_row) - len(kept)

    shutil.rmtree(stored, ignore_errors=True)
    stored.mkdir(parents=True)
    (stored / "points.jsonl").write_text("".join(kept))
    (stored / "run.json").write_text(json.dumps(manifest, indent=2, ensure_ascii=False) + "\n")


def store_file(study: Path, file: Path) -> None:
    stored = RESULTS / file.relative_to(study)
    stored.parent.mkdir(exist_ok=True)
    shutil.copy(file, stored)


def store(study: Path) -> None:
    for run in [manifest.parent for manifest in study.glob("*/run.json")]:
        store_run(run, RESULTS / run.name, is_timed if run.name in ONLY_FOR_TIMES else is_settled)
        store_file(study, run / "samples.jsonl")
    for repeat in [manifest.parent for manifest in study.glob("*/*/run.json")]:
        store_run(repeat, RESULTS / repeat.relative_to(study), is_timed)
    for file in [*(study / name for name in SHOWN), *study.glob("*/cost/prices.json")]:
        store_file(study, file)
    print(tilespill("study", RESULTS), end="")


if __name__ == "__main__":
    match sys.argv[1:]:
        case [study]:
            store(Path(study))
        case _:
            sys.exit(__doc__)
