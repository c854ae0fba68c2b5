"""`python -m hack.conda_install PREFIX SPEC...` installs conda-forge packages on a machine that has no conda."""

import asyncio
import os
import sys

import rattler

from hack.host import CACHE


async def install(prefix: str, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=CACHE / "conda" / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=CACHE / "conda" / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
    # rattler's threads may still be calling into Python, which can crash an orderly shutdown of the interpreter.
    os._exit(0)
