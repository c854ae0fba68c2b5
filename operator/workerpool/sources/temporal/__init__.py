"""A Temporal task queue: its backlog from the server, and its running tasks from the workers' heartbeats."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from workerpool.api.sources.temporal import Temporal
from workerpool.sizing.sample import Sample
from workerpool.sources.departures import Departures
from workerpool.sources.pacing import every
from workerpool.sources.reader import Context, Read
from workerpool.sources.temporal.link import SCHEMES, TemporalLink
from workerpool.sources.temporal.readings import CACHE_SECONDS, sample_of, with_workers


@asynccontextmanager
async def open_reader(spec: Temporal, context: Context) -> AsyncIterator[Read]:
    api_key = context.values[spec.api_key_from].strip() if spec.api_key_from else None
    endpoint = replace(context.endpoint(spec, SCHEMES), password=api_key)
    task_types = sorted(set(spec.task_types))
    departures = Departures()

    async def read() -> Sample:
        replies = await asyncio.gather(*(link.describe(spec.namespace, spec.task_queue, each) for each in task_types))
        sample = sample_of({each: reply.stats for each, reply in zip(task_types, replies, strict=True)})
        pods = set(context.pods())
        if not pods and not any(reply.pollers for reply in replies):
            return sample
        beats = await link.heartbeats(spec.namespace, spec.task_queue)
        # The server goes on listing a worker that has exited, with the tasks of its last heartbeat.
        departed = departures.among((beat.host_info.host_name for beat in beats), pods)
        alive = [beat for beat in beats if beat.host_info.host_name not in departed]
        return with_workers(sample, alive, task_types[0], pods, time.time())

    async with context.links.share(TemporalLink, endpoint) as link:
        yield every(CACHE_SECONDS, read)
