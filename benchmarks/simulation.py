"""The time and memory that `workerpool simulate` takes, from a gzipped day of jobs to its answer.

uv run python -m benchmarks.simulation
"""

import gzip
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from workerpool.simulation.shapes import shaped_trace

SERVICE_SECONDS = 60
OPTIONS = ("--concurrency=2", "--startup=20s", "--max-replicas=5000", "--output=json")


def export(path: Path, jobs: int) -> None:
    trace = shaped_trace("daily", jobs, SERVICE_SECONDS)
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.write("enqueued_at,duration_ms\n")
        for arrival, service in zip(trace.arrivals, trace.services, strict=True):
            file.write(f"{datetime.fromtimestamp(trace.began_at + arrival, UTC)},{service * 1000:.0f}\n")


def measure(*arguments: str | Path) -> str:
    command = [sys.executable, "-m", "workerpool", "simulate", *arguments, *OPTIONS]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the simulation failed")
    mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {mebibytes:.0f} MiB"


if __name__ == "__main__":
    # Another process makes the traces, because a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as exporter:
        trace = Path(folder, "jobs.csv.gz")
        for jobs in (250_000, 2_500_000):
            exporter.submit(export, trace, jobs).result()
            print(f"{jobs:,} jobs: {measure(trace)}", flush=True)
            print(f"{jobs:,} jobs, with a plot: {measure(trace, '--plot', Path(folder, 'out.png'))}", flush=True)
