"""What the scripts share: running tilespill, and reading the rows that it writes."""

import json
import os
import platform
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

Row = dict[str, Any]
REPOSITORY = Path(__file__).resolve().parent.parent
TILESPILL = os.environ.get("TILESPILL_BIN", str(REPOSITORY / "target/release/tilespill"))


class Cost(NamedTuple):
    seconds: float
    # The peak of the largest process.
    megabytes: int


def tilespill(*arguments: object) -> str:
    done = subprocess.run([TILESPILL, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"tilespill {arguments[0]} failed:\n{done.stderr}")
    return done.stdout


def json_lines(file: Path) -> list[Row]:
    return [json.loads(line) for line in file.read_text().splitlines()]


def rows(run: Path) -> list[Row]:
    return json_lines(run / "points.jsonl")


def this_machine() -> str:
    return f"{len(os.sched_getaffinity(0))} {platform.machine()} cores"


def record(benchmark: str, machine: str, **figures: object) -> None:
    """Prints a row for results/performance.jsonl, which performance.py stores."""
    print(json.dumps({"benchmark": benchmark, "machine": machine, **figures}, ensure_ascii=False), flush=True)


def cost(*command: object, env: dict[str, str] | None = None, exits: int = 0) -> Cost:
    """Needs GNU time, since a child of this process would inherit its peak memory."""
    timed = ["time", "--format", "%M", *map(str, command)]
    start = time.perf_counter()
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=env)
    seconds = time.perf_counter() - start
    if done.returncode != exits:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr}")
    return Cost(seconds, round(int(done.stderr.split()[-1]) / 1024))
