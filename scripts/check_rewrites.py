"""Launches rewrites of a Triton program's spilling kernels on other data, and compares their bits.

check_rewrites.py PROGRAM.py [ARGUMENT...]

The rewrites are those that `advise --rewrite` shows. Each gets the program's own data, random bit patterns in
every float tensor, and two tensors that are one. It prints a line of JSON for each rewrite.
"""

import json
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from runs import TILESPILL, Row
from triton.backends.nvidia.driver import CudaLauncher
from triton.compiler.compiler import CompiledKernel
from triton.runtime import driver

# A race in the original would make any comparison void, so it must repeat its own bits this often.
REPEATS = 3


@dataclass
class Launch:
    kernel: CompiledKernel
    grid: tuple[int, ...]
    arguments: list[Any]


def copied(arguments: list[Any]) -> list[Any]:
    """Arguments that are one tensor stay one."""
    copies = {id(it): it.detach().clone() for it in arguments if torch.is_tensor(it)}
    return [copies.get(id(it), it) for it in arguments]


def first_launches(program: list[str]) -> list[Launch]:
    """Runs the program, and gives the first launch of each kernel that spills."""
    kernels: dict[int, CompiledKernel] = {}
    launches: dict[int, Launch] = {}
    load, launch = CompiledKernel._init_handles, CudaLauncher.__call__

    def load_and_note(kernel: CompiledKernel) -> None:
        load(kernel)
        kernels[kernel.function] = kernel

    def note_and_launch(launcher: CudaLauncher, *all: Any) -> None:
        x, y, z, _stream, function, *arguments = all
        if function not in launches and kernels[function].n_spills > 0:
            launches[function] = Launch(kernels[function], (x, y, z), copied(arguments))
        launch(launcher, *all)

    CompiledKernel._init_handles, CudaLauncher.__call__ = load_and_note, note_and_launch
    sys.argv, sys.path[0] = program, str(Path(program[0]).parent)
    runpy.run_path(program[0], run_name="__main__")
    CudaLauncher.__call__ = launch
    return list(launches.values())


def cases(arguments: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    yield "own", arguments
    scrambled = copied(arguments)
    floats = [at for at, it in enumerate(arguments) if torch.is_tensor(it) and it.is_floating_point()]
    for at in floats:
        # Only in part, since one NaN can flood all that it is summed with.
        words = scrambled[at].flatten().view(torch.int16)
        words[: len(words) // 8].random_(-(1 << 15), 1 << 15)
    yield "random_bits", scrambled
    # The first is an input. Of those that fit into it, the last is likeliest to be an output.
    first = arguments[floats[0]]
    fitting = [at for at in floats[1:] if arguments[at].nbytes <= first.nbytes]
    alike = [at for at in fitting if arguments[at].shape == first.shape]
    for merged in (alike or fitting)[-1:]:
        yield "overlapping", [first if at == merged else it for at, it in enumerate(arguments)]


def bits_after(launch: Launch, function: int, arguments: list[Any]) -> torch.Tensor:
    arguments = copied(arguments)
    launch.kernel.run(*launch.grid, torch.cuda.current_stream().cuda_stream, function, *arguments)
    return torch.cat([it.flatten().view(torch.uint8) for it in arguments if torch.is_tensor(it)])


def check(launch: Launch, folder: str) -> Iterator[Row]:
    kernel = launch.kernel
    entry = Path(next(iter(kernel.metadata_group.values()))).parent
    command = [TILESPILL, "advise", str(entry), "--rewrite", "--json", "--cubins", folder]
    (advised,) = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["kernels"]
    for advice in (it for it in advised["advice"] if "rewrite=" in it["key"]):
        cubin = Path(advice["cubin"]).read_bytes()
        rewrite = driver.active.utils.load_binary(kernel.name, cubin, kernel.metadata.shared, 0)[1]
        same: dict[str, bool | None] = {}
        for name, arguments in cases(launch.arguments):
            wanted = bits_after(launch, kernel.function, arguments)
            repeats = (bits_after(launch, kernel.function, arguments) for _ in range(REPEATS))
            is_steady = all(torch.equal(wanted, again) for again in repeats)
            same[name] = torch.equal(wanted, bits_after(launch, rewrite, arguments)) if is_steady else None
        yield {"kind": "bits", "name": kernel.name, "key": advice["key"], "same": same}


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        for launch in first_launches(sys.argv[1:]):
            for line in check(launch, scratch):
                print(json.dumps(line), flush=True)
