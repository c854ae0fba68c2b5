"""Celery on RabbitMQ: the management API for the queues, and a private queue for the heartbeats."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from workerpool.api.sources.celery import Celery
from workerpool.sizing.sample import Sample
from workerpool.sources.celery.amqp_events import AmqpEvents
from workerpool.sources.celery.backlog import Backlog, Transport
from workerpool.sources.endpoint import Endpoint
from workerpool.sources.pacing import every
from workerpool.sources.rabbitmq_management import (
    LAG_SECONDS,
    POLL_SECONDS,
    Queues,
    counter,
    gauge,
    redelivery_seconds,
    share_management,
    vhost_of,
)
from workerpool.sources.reader import Context


@asynccontextmanager
async def open_transport(spec: Celery, broker: Endpoint, context: Context) -> AsyncIterator[Transport]:
    async with (
        share_management(broker, spec.management_url, context) as management,
        context.links.share(AmqpEvents, broker) as events,
    ):
        yield _Rabbitmq(Queues(management, vhost_of(broker), spec.queues, spec.dead_letter_queue), events)


class _Rabbitmq:
    def __init__(self, queues: Queues, events: AmqpEvents) -> None:
        self._queues = queues
        self._paced = every(POLL_SECONDS, self._read)
        self._events = events
        self.roster = events.roster

    async def listening_since(self) -> float:
        return await self._events.listening_since()

    async def backlog(self) -> Backlog:
        return await self._paced()

    async def _read(self) -> Backlog:
        queues, dead_letters = await self._queues.read()
        queued = Sample(
            waiting=gauge(queues, "messages_ready"),
            dead_letters=dead_letters,
            arrived=counter(queues, "publish"),
            redelivery_seconds=redelivery_seconds(queues),
            lag_seconds=LAG_SECONDS,
        )
        # A message's ETA cannot be read without consuming it.
        fetched = gauge(queues, "messages_unacknowledged")
        return Backlog(queued, perhaps_due=fetched, needs_a_worker=fetched > 0)
