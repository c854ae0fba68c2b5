"""The operator's CPU time for one reading of each kind of source, with few and with many jobs queued.

uv run python -m benchmarks.sources [DRIVER...] [--jobs 1000000]

The SQS and Temporal servers are too slow to fill, so their drivers stop early: see the jobs seen.
"""

import argparse
import asyncio
import contextlib
import tempfile
import time
from pathlib import Path

from tests.integration.sources.brokers import Broker, drivers
from workerpool.sources.errors import SourceError

SECONDS = 12


async def measure(broker: Broker) -> str:
    """Reads once a second, as the operator does. A paced source answers most of those from memory."""
    async with broker.reader() as read:
        for _ in range(60):
            with contextlib.suppress(SourceError):
                if (await read()).waiting:
                    break
            await asyncio.sleep(1)
        cpu, wall = [], []
        for _ in range(SECONDS):
            await asyncio.sleep(1)
            cpu_before, wall_before = time.process_time(), time.perf_counter()
            sample = await read()
            cpu.append((time.process_time() - cpu_before) * 1000)
            wall.append((time.perf_counter() - wall_before) * 1000)
    cost = f"CPU {sum(cpu) / SECONDS:5.2f} ms, worst {max(cpu):5.2f}"
    return f"{sample.waiting:>9,} seen  {cost}  slowest {max(wall):6.1f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="DRIVER")
    parser.add_argument("--jobs", type=int, default=1_000_000)
    options = parser.parse_args()
    for driver in drivers():
        if options.names and driver.__name__ not in options.names:
            continue
        with tempfile.TemporaryDirectory() as folder, driver.serve(Path(folder)) as server:
            broker, queued = driver(server, Path(folder)), 0
            for jobs in (100, options.jobs):
                broker.fill(jobs - queued)
                queued = jobs
                print(f"{driver.__name__:<20} {jobs:>9,} asked for {asyncio.run(measure(broker))}", flush=True)


if __name__ == "__main__":
    main()
