"""How soon `workerpool run` has a child running, and the most memory that it has held after replacing one. Linux only.

uv run python -m benchmarks.supervisor
"""

import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hack import single_file
from hack.tools import conda

RUNS = 20
CHILD = ["sh", "-c", "echo $$; exec sleep 600"]


class Cost(NamedTuple):
    wall_ms: float
    cpu_ms: float
    peak_mib: float


def measure(program: Sequence[str | Path], *, replace_child: bool) -> Cost:
    began = time.perf_counter()
    with subprocess.Popen([*program, "--", *CHILD], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as master:
        assert master.stdout
        child = int(master.stdout.readline())
        wall_seconds = time.perf_counter() - began
        cpu_nanoseconds = int(Path(f"/proc/{master.pid}/schedstat").read_text().split()[0])
        if replace_child:
            os.kill(child, signal.SIGKILL)
            master.stdout.readline()
        (peak_kib,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{master.pid}/status").read_text())
        master.terminate()
    return Cost(wall_seconds * 1e3, cpu_nanoseconds / 1e6, int(peak_kib) / 1024)


def report(name: str, program: Sequence[str | Path]) -> None:
    peak_mib = measure(program, replace_child=True).peak_mib
    costs = [measure(program, replace_child=False) for _ in range(RUNS)]
    wall_ms = [cost.wall_ms for cost in costs]
    cpu_ms = statistics.median(cost.cpu_ms for cost in costs)
    print(
        f"{name:41} start: best {min(wall_ms):.0f} ms, median {statistics.median(wall_ms):.0f} ms, "
        f"CPU {cpu_ms:.0f} ms; peak memory {peak_mib:.1f} MiB"
    )


def compare(name: str, program: Sequence[str | Path]) -> None:
    """With the standard library's bytecode, and without it, as in images that delete it to save space."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(PYTHONPYCACHEPREFIX=cache, PYTHONDONTWRITEBYTECODE="1")
        report(f"{name}, no bytecode", program)
        del os.environ["PYTHONDONTWRITEBYTECODE"]
        subprocess.run([*program, "--help"], stdout=subprocess.DEVNULL, check=True)
        report(name, program)
        del os.environ["PYTHONPYCACHEPREFIX"]


if __name__ == "__main__":
    installed = Path(sys.executable).with_name("workerpool")
    compare("workerpool run, Python {}.{}".format(*sys.version_info), [installed, "run"])
    with tempfile.TemporaryDirectory() as folder:
        single = single_file.build(Path(folder) / "workerpool-run")
        for version in ("3.9", "3.12", "3.14"):
            compare(f"single file, Python {version}", [conda(f"python={version}") / "python", single])
