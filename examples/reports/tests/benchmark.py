"""How long POST /reports takes with 100,000 jobs queued, while a worker takes some of them."""

import os
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from .service import process, run_service

QUEUED, REQUESTS, PER_SECOND, TARGET_MS = 100_000, 3000, 100, 50


def main() -> int:
    with run_service(seconds_per_month=1) as service:
        service.acme.submit()
        service.queue_many(QUEUED)
        service.sql("VACUUM ANALYZE")
        service.sql("CHECKPOINT")

        def accept(number: int, planned: float) -> float:
            """Timed from when it should have been sent, so that a stall counts against every request behind it."""
            body, headers = {"title": "Report", "period": "last-month"}, {"Idempotency-Key": str(number)}
            service.acme.post("/reports", json=body, headers=headers).raise_for_status()
            return (time.monotonic() - planned) * 1000

        worker = process("tests.faulty_worker", environment=service.environment)
        with worker, ThreadPoolExecutor(16) as threads:
            service.globex.wait_for(service.globex.submit(), "succeeded")
            start, answers = time.monotonic(), []
            for number in range(REQUESTS):
                planned = start + number / PER_SECOND
                time.sleep(max(0, planned - time.monotonic()))
                answers.append(threads.submit(accept, number, planned))
            times = [answer.result() for answer in answers]

    percentiles = statistics.quantiles(times, n=100)
    print(f"{REQUESTS} requests at {PER_SECOND}/s with {QUEUED:,} queued; load average {os.getloadavg()[0]:.1f}")
    print(f"p50 {percentiles[49]:.1f} ms, p99 {percentiles[98]:.1f} ms, worst {max(times):.1f} ms")
    return percentiles[98] >= TARGET_MS


if __name__ == "__main__":
    sys.exit(main())
