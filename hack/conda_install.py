"""Installs conda-forge packages on a machine that has no conda.

`python -m hack.conda_install FOLDER PREFIX SPEC...` writes them to FOLDER, set up to run from PREFIX.
"""

import asyncio
import os
import sys

import rattler

from hack.host import CACHE


async def install(folder: str, prefix: str, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=CACHE / "conda" / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, folder, alternative_target_prefix=prefix, cache_dir=CACHE / "conda" / "packages", show_progress=False
    )


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2], sys.argv[3:]))
    # rattler's threads may still be calling into Python, which can crash an orderly shutdown of the interpreter.
    os._exit(0)
