"""Runs the binary of this wheel."""

import contextlib
import importlib.metadata
import os
import shutil
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from typing import Protocol, TypeAlias

BAD_INPUT = 2


class Error(Exception):
    """The command could not give an answer. The text has the cause and the fix."""


class CompiledKernel(Protocol):
    """What a Triton kernel's launch, its `warmup` and `triton.compile` return."""

    @property
    def metadata_group(self) -> Mapping[str, str]: ...


Path: TypeAlias = str | os.PathLike[str]
Code: TypeAlias = Path | CompiledKernel
"""A compiled Triton kernel, or the path of anything that `tilespill inspect` reads."""


def path_of(code: Code) -> str:
    if isinstance(code, str | os.PathLike):
        return os.path.expanduser(code)
    for name, path in getattr(code, "metadata_group", {}).items():
        if name.endswith(".cubin"):
            return str(path)
    raise TypeError(
        f"{type(code).__name__} is neither a path nor a compiled kernel; "
        "of a Triton kernel, pass what its launch or its `warmup` returns"
    )


def binary() -> str:
    """The wheel's own, which need not be on the PATH. Without one, it is that on the PATH."""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("tilespill") or []:
            if file.name == "tilespill" and os.path.isfile(path := str(file.locate())):
                return path
    if on_the_path := shutil.which("tilespill"):
        return on_the_path
    raise Error("the `tilespill` program is neither beside this module nor on the PATH; install the wheel")


def run(command: str, paths: Sequence[Code], **options: object) -> subprocess.CompletedProcess[str]:
    """An option that is None or empty is left out, and one that is True is a flag."""
    words = [binary(), command]
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, list | tuple):
            value = ",".join(value) or None
        if value is True:
            words.append(flag)
        elif value is not None:
            words.append(f"{flag}={value}")
    words += ["--", *map(path_of, paths)]

    done = subprocess.run(words, capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL)
    if not 0 <= done.returncode < BAD_INPUT:
        raise Error(done.stderr.strip() or f"tilespill ended with status {done.returncode}")
    warn_as_it_did(done.stderr)
    return done


def warn_as_it_did(stderr: str) -> None:
    for line in stderr.splitlines():
        if line.startswith("warning: "):
            warnings.warn(line.removeprefix("warning: "), stacklevel=4)
