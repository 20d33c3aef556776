"""`tilespill inspect`, `why` and `advise`."""

import json
import os
import warnings
from collections.abc import Sequence
from typing import Any

from ._command import Code, Path, run
from ._records import Advised, Explained, Kernel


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


def why(
    code: Code,
    *,
    arch: str | Sequence[str] | None = None,
    kernel: str | None = None,
    threads: int | None = None,
    dynamic_shared: int | None = None,
    html: Path | None = None,
) -> list[Explained]:
    """What fills each kernel's registers and its frame, worst first. `html` names a page to draw that on."""
    launch = {"threads": threads, "dynamic_shared": dynamic_shared}
    page = None if html is None else os.path.expanduser(html)
    return kernels_in(run("why", [code], json=True, arch=arch, kernel=kernel, html=page, **launch).stdout)


def advise(
    code: Code,
    *,
    arch: str | Sequence[str] | None = None,
    kernel: str | None = None,
    threads: int | None = None,
    dynamic_shared: int | None = None,
    rewrite: bool = False,
) -> list[Advised]:
    """Each kernel with the changes that reduced its spills, best first; with `rewrite`, rewrites too."""
    launch = {"threads": threads, "dynamic_shared": dynamic_shared}
    advised = run("advise", [code], json=True, arch=arch, kernel=kernel, rewrite=rewrite or None, **launch)
    return kernels_in(advised.stdout)


def kernels_in(printed: str) -> list[Any]:
    listing = json.loads(printed)
    for skipped in listing["skipped"]:
        warnings.warn(f"{skipped['source']} was not read: {skipped['why']}", stacklevel=3)
    return list(listing["kernels"])
