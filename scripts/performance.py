"""Makes results/performance.md from the rows in results/performance.jsonl.

performance.py [NEW...]   Each NEW is what a benchmark printed. Its rows replace those of that benchmark.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from runs import REPOSITORY, Row, json_lines

ROWS = REPOSITORY / "results/performance.jsonl"
OPENING = """<!-- Written by scripts/performance.py from performance.jsonl. -->
# Performance

Each figure was measured beside its peer in one run. [The study](README.md) has the motifs' rates
and the gains of `tune`, and [cargo-bench.txt](cargo-bench.txt) is a run of the Criterion benches.
"""


@dataclass
class Section:
    benchmark: str
    title: str
    script: str
    method: str
    columns: dict[str, Callable[[Row], object]]

    def markdown(self, rows: list[Row]) -> str:
        lines = [list(self.columns), ["---"] * len(self.columns)]
        lines += [[str(cell(row)) for cell in self.columns.values()] for row in rows]
        table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        machines = "; ".join(sorted({row["machine"] for row in rows}))
        source = f"From `scripts/{self.script}`, on {machines}."
        return f"\n## {self.title}\n\n{self.method}\n\n{table}\n{source}\n"


def against(pair: list[float] | None) -> str:
    return f"{pair[0]:.0f} / {pair[1]:.0f} = {pair[0] / pair[1]:.0%}" if pair else "-"


def peer(row: Row) -> str:
    return f"`{row['peer']}`: {row['peer_seconds']:.3f} s" if "peer" in row else "-"


SECTIONS = [
    Section(
        "commands",
        "Commands that need no GPU",
        "commands.py",
        "Times are medians of five runs, in turn with the peer's. A cold run has the tools but no cached "
        "build, and is timed once. `inspect` uses every core, and decodes the machine code; cuobjdump uses "
        "one, and reads only attributes. Both must decompress each cubin. With `--arch`, `inspect` also "
        "lists the kernels that the driver would compile from PTX. It was tuned on cuRAND and cuBLAS of CUDA "
        "13.0, and `--kernel` on cuSOLVER too; cuSPARSE of CUDA 13.5 was held out. A cold sweep's "
        "time is that of its compilers, in `backend` mostly of tileiras.",
        {
            "command": lambda row: f"`{row['command']}`" + ", cold" * row["cold"],
            "input": lambda row: row["input"],
            "time": lambda row: f"{row['seconds']:.3f} s",
            "peak memory": lambda row: f"{row['megabytes']} MB" if "megabytes" in row else "-",
            "peer": peer,
            "ours / the peer's": lambda row: (
                f"{row['seconds'] / row['peer_seconds']:.2g}" if "peer" in row else "-"
            ),
        },
    ),
    Section(
        "agreement",
        "Agreement with cuobjdump",
        "commands.py",
        "A kernel agrees if cuobjdump lists it with the same registers and the same frame.",
        {"library": lambda row: row["input"], "agree": lambda row: f"{row['agree']:,}"},
    ),
    Section(
        "growth",
        "Large and hostile inputs",
        "growth.py",
        "Each is a single run.",
        {
            "what": lambda row: row["what"],
            "time": lambda row: f"{row['seconds']:.2f} s",
            "peak memory": lambda row: f"{row['megabytes']} MB",
        },
    ),
    Section(
        "tensor cores",
        "The Rust kernels on Hopper's tensor cores",
        "against_torch.py RUN --sustained 0.7",
        "The peers are cuDNN's causal attention and cuBLAS, as torch calls them. The data are normally "
        "distributed, and every element of the output is checked first. Single launches start from a cold "
        "L2, in turn with the peer's; sustained ones run back to back at the power limit. Each cell is ours "
        "/ the peer's, and rates are in TFLOP/s. The error is the largest in any row, over that row's root "
        "mean square. The kernels were tuned on 4096³ and 8192³, and on 128 × 2048 and 32 × 8192. The other "
        "shapes were held out. At a `head_dim` of 64, a step has half the multiplication for the same "
        "softmax.",
        {
            "motif": lambda row: row["motif"],
            "problem": lambda row: " × ".join(map(str, row["problem"])),
            "single launches": lambda row: against(row["single"]),
            "sustained": lambda row: against(row["sustained"]),
            "largest error": lambda row: "{:.1e} / {:.1e}".format(*row["error"]),
        },
    ),
    Section(
        "timer",
        "The timer beside Triton's",
        "against_triton.py",
        "Triton builds each cubin, and both we and its own launcher and `do_bench` time it. Both clear L2 by "
        "writing to a buffer before each launch.",
        {
            "kernel": lambda row: row["kernel"],
            "ours, µs": lambda row: f"{row['microseconds'][0]:.1f}",
            "do_bench, µs": lambda row: f"{row['microseconds'][1]:.1f}",
            "difference": lambda row: f"{row['microseconds'][0] / row['microseconds'][1] - 1:+.1%}",
        },
    ),
    Section(
        "timer's cost",
        "What a timing takes",
        "against_triton.py",
        "Ours is a measuring stage of 32 points, checks included, divided by 32. A range is that of ten "
        "medians, and ours come from ten processes.",
        {
            "kernel, µs": lambda row: f"{row['microseconds']:.1f}",
            "our ms a point": lambda row: row["milliseconds"][0],
            "do_bench's ms": lambda row: row["milliseconds"][1],
            "our range": lambda row: f"{row['ranges'][0]:.2%}",
            "do_bench's range": lambda row: f"{row['ranges'][1]:.2%}",
        },
    ),
]


def main(files: list[Path]) -> None:
    new = [row for file in files for row in json_lines(file)]
    replaced = {row["benchmark"] for row in new}
    rows = [row for row in json_lines(ROWS) if row["benchmark"] not in replaced] + new
    ROWS.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    page = OPENING
    for section in SECTIONS:
        if own := [row for row in rows if row["benchmark"] == section.benchmark]:
            page += section.markdown(own)
    ROWS.with_suffix(".md").write_text(page)


if __name__ == "__main__":
    main([Path(file) for file in sys.argv[1:]])
