"""Celery, on Redis or RabbitMQ. The broker says what waits, and the workers' heartbeats say what runs."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from workerpool.api.sources.celery import Celery
from workerpool.sizing.sample import Sample
from workerpool.sources import redis_link
from workerpool.sources.celery.backlog import Transport, sample_of
from workerpool.sources.celery.heartbeats import USUAL_INTERVAL_SECONDS
from workerpool.sources.celery.workers import Workers
from workerpool.sources.errors import SourceError
from workerpool.sources.rabbitmq_management import AMQP_SCHEMES
from workerpool.sources.reader import Context, Read

FIRST_HEARTBEAT_SECONDS = USUAL_INTERVAL_SECONDS + 0.5
LAST_HOPE_SECONDS = 15
"""Workers that have all been silent for this long send no heartbeats."""


@asynccontextmanager
async def open_reader(spec: Celery, context: Context) -> AsyncIterator[Read]:
    async with _open_transport(spec, context) as transport:
        yield _Reader(spec, context, transport).read


def _open_transport(spec: Celery, context: Context) -> AbstractAsyncContextManager[Transport]:
    broker = context.endpoint(spec, redis_link.SCHEMES | AMQP_SCHEMES)
    if broker.url.scheme in AMQP_SCHEMES:
        from workerpool.sources.celery import on_rabbitmq

        return on_rabbitmq.open_transport(spec, broker, context)
    from workerpool.sources.celery import on_redis

    return on_redis.open_transport(spec, broker, context)


class _Reader:
    def __init__(self, spec: Celery, context: Context, transport: Transport) -> None:
        self._spec = spec
        self._pods = context.pods
        self._transport = transport
        self._workers = Workers(transport.roster, context.pods())
        self._lately_running: deque[tuple[float, int]] = deque()

    async def read(self) -> Sample:
        since = await self._transport.listening_since()
        if self._workers.may_be_busy_unheard:
            await asyncio.sleep(since + FIRST_HEARTBEAT_SECONDS - time.monotonic())
        backlog = await self._transport.backlog()
        now = time.monotonic()
        activity = self._workers.look(self._pods(), now)
        if activity is None and self._workers.may_be_busy_unheard and now - since < LAST_HOPE_SECONDS:
            raise SourceError("Stale", "waiting for the workers' first heartbeats, which say what is running")
        rise = self._rise(activity.running if activity else 0, backlog.queued.lag_seconds, now)
        return sample_of(backlog, activity, rise, self._spec)

    def _rise(self, running: int, seconds: float, now: float) -> int:
        """How many more tasks run than at the quietest moment of the last `seconds`."""
        self._lately_running.append((now, running))
        while self._lately_running[0][0] < now - seconds:
            self._lately_running.popleft()
        return running - min(earlier for _, earlier in self._lately_running)
