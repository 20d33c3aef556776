"""`tilespill inspect` and `tilespill advise`."""

import json
import warnings
from collections.abc import Sequence
from typing import Any

from ._command import Code, run
from ._records import Advised, Kernel


def inspect(
    code: Code,
    *,
    arch: str | Sequence[str] | None = None,
    kernel: str | None = None,
    threads: int | None = None,
    dynamic_shared: int | None = None,
) -> list[Kernel]:
    """The figures of each kernel, worst first. A Triton kernel is built again for each GPU in `arch`."""
    launch = {"threads": threads, "dynamic_shared": dynamic_shared}
    return kernels_in(run("inspect", [code], json=True, arch=arch, kernel=kernel, **launch).stdout)


def advise(
    code: Code,
    *,
    arch: str | Sequence[str] | None = None,
    kernel: str | None = None,
    threads: int | None = None,
    dynamic_shared: int | None = None,
) -> list[Advised]:
    """Each kernel with the changes that reduced its spills, best first."""
    launch = {"threads": threads, "dynamic_shared": dynamic_shared}
    return kernels_in(run("advise", [code], json=True, arch=arch, kernel=kernel, **launch).stdout)


def kernels_in(printed: str) -> list[Any]:
    listing = json.loads(printed)
    for skipped in listing["skipped"]:
        warnings.warn(f"{skipped['source']} was not read: {skipped['why']}", stacklevel=3)
    return list(listing["kernels"])
