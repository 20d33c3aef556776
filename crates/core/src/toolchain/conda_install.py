"""Installs one package of conda-forge, with its dependencies. Arguments: a new folder, and the package."""

import asyncio
import sys
import tempfile
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(prefix: str, package: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        downloads = Path(folder)
        gateway = Gateway(cache_dir=downloads / "index")
        machine = VirtualPackage.detect()
        records = await solve(["conda-forge"], [package], gateway=gateway, virtual_packages=machine)
        await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


asyncio.run(main(*sys.argv[1:]))
