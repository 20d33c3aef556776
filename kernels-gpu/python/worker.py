"""Compiles kernels for the host: a JSON request on each input line, a JSON reply on each output line.

Usage: worker.py triton|triton-tileir|ttir-tileir|from-ttir|tileir [--version]
"""

import importlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any
from unittest import mock

from source import Mistake

Json = dict[str, Any]

COMPILERS = {
    "triton": "triton_compile",
    "triton-tileir": "triton_compile",
    "ttir-tileir": "triton_compile",
    "from-ttir": "ttir_compile",
    "tileir": "cutile_compile",
}
# For a user's own kernel.
SOURCE_COMPILERS = {"triton": "triton_source", "ttir-tileir": "triton_source", "tileir": "cutile_source"}
OLDEST_TRITON = "3.4"
OLDEST_CUTILE = "1.3"


def version(backend: str) -> str:
    """Names the installed compiler. Where it can, it does not import it, which would take a second."""
    if backend == "tileir":
        release = metadata.version("cuda-tile")
        require_at_least(OLDEST_CUTILE, "cuda-tile", release)
        return f"cuda-tile {release}, {cutiles_tileiras()}"
    if backend == "triton-tileir":
        return f"{triton_package(backend)}, {nvidias_tileiras()}"
    return triton_package(backend)


def numbers_of(release: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", release)[:2]))


def require_at_least(oldest: str, package: str, release: str) -> None:
    if numbers_of(release) < numbers_of(oldest):
        raise LookupError(f"its {package} is {release}, and the oldest that works is {oldest}")


def triton_package(backend: str) -> str:
    for package in metadata.distributions():
        backends = package.entry_points.select(group="triton.backends").names
        # Before 3.4, Triton lists no back ends.
        is_stock = "nvidia" in backends or package.name in ("triton", "pytorch-triton")
        if "tileir" in backends if backend == "triton-tileir" else is_stock:
            if backend != "from-ttir":
                require_at_least(OLDEST_TRITON, package.name, package.version)
            return f"{package.name} {package.version}"
    raise LookupError(
        "its Triton has no Tile IR back end" if backend == "triton-tileir" else "it has no Triton"
    )


def cutiles_tileiras() -> str:
    try:
        return f"tileiras {metadata.version('nvidia-cuda-tileiras')}"
    except metadata.PackageNotFoundError:
        return tileiras_at("tileiras")


def nvidias_tileiras() -> str:
    """The one that NVIDIA's back end chooses. It is imported here, since many machines cannot do that."""
    importlib.import_module("triton.backends.tileir.compiler")
    program = importlib.import_module("triton.backends.tileir.conf").TileIREnvConf.get_tileiras_path()
    if program is None:
        raise LookupError("its Tile IR back end finds no tileiras")
    return tileiras_at(program)


def tileiras_at(program: str) -> str:
    answer = subprocess.check_output([program, "--version"], text=True)
    return f"tileiras {answer.split(', V')[-1].split()[0]}"


@contextmanager
def assembler_flags(skip_ptxas: bool) -> Iterator[list[str]]:
    """Collects the flags that a compiler gives ptxas or tileiras. The host may run ptxas itself."""
    flags: list[str] = []
    run: Callable[..., Any] = subprocess.run

    def spy(command: list[Any], *args: Any, **kwargs: Any) -> Any:
        words = [str(word) for word in command]
        tool = Path(words[0]).name
        if "-o" in words and tool.startswith(("ptxas", "tileiras")):
            given = ("-o", "-v", "--gpu-name")
            flags[:] = [word for word in words[1:] if word[0] == "-" and word.split("=")[0] not in given]
            if skip_ptxas and tool.startswith("ptxas"):
                Path(words[words.index("-o") + 1]).touch()
                return subprocess.CompletedProcess(command, 0)
        return run(command, *args, **kwargs)

    with mock.patch("subprocess.run", spy):
        yield flags


def serve(backend: str) -> None:
    # Compilers print as they please; only replies may reach the host's end of the pipe.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    compiler = None
    for line in sys.stdin:
        request = json.loads(line)
        compiler = compiler or importlib.import_module(
            (SOURCE_COMPILERS if "source" in request else COMPILERS)[backend]
        )
        try:
            with assembler_flags(skip_ptxas=backend in ("triton", "from-ttir")) as flags:
                reply = {"Ok": {**compiler.build(backend, request), "flags": flags}}
        except Mistake as mistake:
            reply = {"Err": {"message": " ".join(str(mistake).split())}}
        except Exception as error:
            reply = {"Err": {"message": f"{type(error).__name__}: {error}"}}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    if sys.argv[2:] == ["--version"]:
        try:
            print(version(sys.argv[1]))
        except Exception as problem:
            sys.exit(str(problem))
    else:
        serve(sys.argv[1])
