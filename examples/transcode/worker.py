import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import activities
import settings
from temporalio.client import Client
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.worker import Worker
from workflow import Transcode


async def main() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # These heartbeats tell the operator which pods are busy. By default they are a minute apart.
    runtime = Runtime(telemetry=TelemetryConfig(), worker_heartbeat_interval=timedelta(seconds=5))
    async with Worker(
        await Client.connect(settings.ADDRESS, runtime=runtime),
        task_queue=settings.TASK_QUEUE,
        workflows=[Transcode],
        activities=[activities.split, activities.encode, activities.merge, activities.clean_up],
        activity_executor=ThreadPoolExecutor(settings.CONCURRENCY),
        max_concurrent_activities=settings.CONCURRENCY,
        # The SDK's default is zero, which cancels running activities as soon as the pod is told to stop.
        graceful_shutdown_timeout=settings.DRAIN_TIMEOUT,
    ):
        await stop.wait()


asyncio.run(main())
