"""Split a file, encode the segments side by side, merge them, sleep, and clean up."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

with workflow.unsafe.imports_passed_through():
    import activities
    from settings import DRAIN_TIMEOUT

# No activity may outlast a drain. One whose pod dies is missed by its heartbeat, and runs again.
LIMITS = workflow.ActivityConfig(
    start_to_close_timeout=DRAIN_TIMEOUT,
    heartbeat_timeout=timedelta(seconds=30),
    retry_policy=RetryPolicy(maximum_attempts=5, non_retryable_error_types=["FileNotFoundError", "ValueError"]),
)


@dataclass
class Order:
    source: str
    keep_seconds: float = 3600
    """How long the segments stay after the merge."""


@workflow.defn
class Transcode:
    @workflow.run
    async def run(self, order: Order) -> str:
        try:
            segments = await workflow.execute_activity(activities.split, order.source, **LIMITS)
            await asyncio.gather(*(workflow.execute_activity(activities.encode, n, **LIMITS) for n in range(segments)))
            result = await workflow.execute_activity(activities.merge, args=[order.source, segments], **LIMITS)
            # The server keeps the timer, so no pod waits. When it fires, a task appears and wakes the pool.
            await workflow.sleep(order.keep_seconds)
            return result
        finally:
            await workflow.execute_activity(activities.clean_up, **LIMITS)
