"""BullMQ, and its forerunner Bull, whose keys are much the same."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from workerpool.api.sources.bullmq import Bullmq
from workerpool.sizing.sample import Sample
from workerpool.sources.bullmq.clients import ClientList, holders_by_address
from workerpool.sources.bullmq.queue import Queue
from workerpool.sources.reader import Context, Read
from workerpool.sources.redis_link import Command, RedisLink, share_redis
from workerpool.sources.redis_queues import glancing, longest, never_used, soonest


@asynccontextmanager
async def open_reader(spec: Bullmq, context: Context) -> AsyncIterator[Read]:
    async with share_redis(spec, context) as redis:
        reader = _Reader(spec, redis)
        yield glancing(redis, reader.read, reader.glance)


class _Reader:
    def __init__(self, spec: Bullmq, redis: RedisLink) -> None:
        self._spec = spec
        self._redis = redis
        self._queues = [Queue(redis, spec.prefix, name) for name in dict.fromkeys(spec.queues)]

    def glance(self) -> list[Command]:
        return [command for queue in self._queues for command in queue.glance()]

    async def read(self) -> Sample:
        samples = await asyncio.gather(*(queue.read(time.time()) for queue in self._queues))
        if not any(queue.known for queue in self._queues):
            raise never_used("BullMQ", self._spec.queues, "the queues' names, the prefix")
        sample = _total(samples)
        if not (unnamed := [queue for queue in self._queues if queue.untraced]):
            return sample
        clients = None if self._redis.is_cluster else await self._redis.shared(ClientList).read()
        if clients is None:
            return replace(sample, holders=sample.holders or None, lists_idle=True)
        guessed = holders_by_address(
            [(clients.workers.get(queue.client_name, []), queue.untraced) for queue in unnamed]
        )
        holders = (*(sample.holders or ()), *guessed)
        return replace(sample, holders=holders or None, lists_idle=True, lag_seconds=clients.lasts_seconds)


def _total(samples: list[Sample]) -> Sample:
    """A paused queue's jobs must not add pods for the sake of the others."""
    open_ = [sample for sample in samples if not sample.paused] or samples
    caps = [sample.most_jobs_at_once for sample in open_]
    return Sample(
        waiting=sum(sample.waiting for sample in open_),
        running=sum(sample.running or 0 for sample in samples),
        oldest_wait_seconds=longest([sample.oldest_wait_seconds for sample in open_]),
        dead_letters=sum(sample.dead_letters or 0 for sample in samples),
        finished=sum(sample.finished or 0 for sample in samples),
        holders=tuple(holder for sample in samples for holder in sample.holders or ()),
        orphaned=sum(sample.orphaned for sample in open_),
        due_in_seconds=soonest(sample.due_in_seconds for sample in open_),
        paused=open_[0].paused,
        most_jobs_at_once=None if None in caps else sum(filter(None, caps)),
    )
