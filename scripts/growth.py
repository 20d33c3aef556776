"""How time, memory and output grow on large and hostile inputs. It prints rows for performance.py."""

import struct
import tempfile
from pathlib import Path

from runs import TILESPILL, Cost, cost, record, this_machine, tilespill

ONE_BUILD = """ptxas info    : Compiling entry function 'kernel' for 'sm_90'
ptxas info    : Function properties for kernel
    {spills} bytes stack frame, {spills} bytes spill stores, {spills} bytes spill loads
ptxas info    : Used {registers} registers, used 0 barriers
"""
WIDE_SWEEP = """motif = "unroll"
frontends = ["ptx"]
archs = ["sm_90"]
axes = { size = [16, 48], max_regs = [32, 40], trips = { from = 1, to = 2500 } }
"""


def show(what: str, measured: Cost) -> None:
    record(
        "growth", this_machine(), what=what, seconds=round(measured.seconds, 2), megabytes=measured.megabytes
    )


def builds_of_one_name(scratch: Path) -> None:
    """The new side has the same builds in the opposite order."""
    for count in (5_000, 20_000, 80_000):
        builds = [ONE_BUILD.format(spills=4 * (n // 200), registers=32 + n % 200) for n in range(count)]
        old, new = scratch / "old.log", scratch / "new.log"
        old.write_text("".join(builds))
        new.write_text("".join(reversed(builds)))
        show(f"`diff` of {count} builds of one name", cost(TILESPILL, "diff", old, new))


def zstd_of_zeros(size: int) -> bytes:
    """A frame of run-length blocks, each of which stands for 128 KiB."""
    block_bytes, run_length, last = 128 * 1024, 1 << 1, 1
    frame_header = struct.pack("<IBB", 0xFD2FB528, 0, 7 << 3)
    block_header = block_bytes << 3 | run_length
    block, last_block = (struct.pack("<I", header) for header in (block_header, block_header | last))
    return frame_header + block * (size // block_bytes - 1) + last_block


def fatbin_that_expands(scratch: Path) -> None:
    cubin, header_bytes, zstd, unpacked = 2, 64, 0x8000, 256 << 20
    packed = zstd_of_zeros(unpacked)
    header = struct.pack(
        "<IIQQIIQQQQ", cubin, header_bytes, len(packed), len(packed), 0, 90, 0, zstd, 0, unpacked
    )
    members = (header + packed) * 9
    fatbin = scratch / "expands.fatbin"
    fatbin.write_bytes(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(members)) + members)
    what = f"refusing a fatbin of {len(members) / 1e3:.0f} KB that unpacks to {9 * unpacked / 1e9:.1f} GB"
    show(what, cost(TILESPILL, "inspect", fatbin, exits=2))


def wide_sweep(scratch: Path) -> None:
    sweep, run = scratch / "wide.toml", scratch / "wide"
    sweep.write_text(WIDE_SWEEP)
    tilespill("sweep", sweep, "--no-gpu", "--out", run)
    show("a sweep of 10000 points again", cost(TILESPILL, "sweep", sweep, "--no-gpu", "--out", run))
    measured = cost(TILESPILL, "report", run)
    show(
        f"`report` of 5000 series, whose page is {(run / 'report.html').stat().st_size / 1e6:.1f} MB",
        measured,
    )


def silent_assembler(scratch: Path) -> None:
    ptxas = scratch / "ptxas"
    ptxas.write_text("#!/bin/sh\nsleep 600\n")
    ptxas.chmod(0o755)
    kernel = scratch / "kernel.ptx"
    kernel.write_text(".version 8.0\n.target sm_90\n.address_size 64\n.entry kernel() { ret; }\n")
    measured = cost(TILESPILL, "inspect", kernel, "--ptxas", ptxas, exits=2)
    show("giving up on a ptxas that never states its version", measured)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for benchmark in (fatbin_that_expands, silent_assembler, builds_of_one_name, wide_sweep):
            benchmark(Path(folder))
