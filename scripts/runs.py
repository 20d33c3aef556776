"""What the scripts share: running tilespill, and reading the rows that it writes."""

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

Row = dict[str, Any]
REPOSITORY = Path(__file__).resolve().parent.parent
TILESPILL = os.environ.get("TILESPILL_BIN", str(REPOSITORY / "target/release/tilespill"))


def tilespill(*arguments: object) -> str:
    done = subprocess.run([TILESPILL, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"tilespill {arguments[0]} failed:\n{done.stderr}")
    return done.stdout


def rows(run: Path) -> list[Row]:
    return [json.loads(line) for line in (run / "points.jsonl").read_text().splitlines()]


def record(benchmark: str, machine: str, **figures: object) -> None:
    """Prints a row for results/performance.jsonl, which performance.py stores."""
    print(json.dumps({"benchmark": benchmark, "machine": machine, **figures}, ensure_ascii=False), flush=True)


def cost(*command: object, env: dict[str, str] | None = None, exits: int = 0) -> tuple[float, float, float]:
    """A command's wall seconds, its CPU seconds with its children's, and the peak MB among them."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet, env=env)
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) != exits:
        raise SystemExit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
