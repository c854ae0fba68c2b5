"""RabbitMQ queues, through the management API. A request for each queue, and one more while workers hold messages."""

import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from workerpool.api.sources.rabbitmq import Rabbitmq
from workerpool.sizing.sample import Holder, Sample
from workerpool.sources import http_link
from workerpool.sources.pacing import every
from workerpool.sources.rabbitmq_management import (
    AMQP_SCHEMES,
    LAG_SECONDS,
    POLL_SECONDS,
    Management,
    Queue,
    Queues,
    consumers,
    counter,
    gauge,
    redelivery_seconds,
    share_management,
    vhost_of,
)
from workerpool.sources.reader import Context, Read


@asynccontextmanager
async def open_reader(spec: Rabbitmq, context: Context) -> AsyncIterator[Read]:
    broker = context.endpoint(spec, http_link.SCHEMES | AMQP_SCHEMES)
    async with share_management(broker, spec.management_url, context) as management:
        yield every(POLL_SECONDS, _Reader(spec, management, spec.vhost or vhost_of(broker)).read)


class _Reader:
    def __init__(self, spec: Rabbitmq, management: Management, vhost: str) -> None:
        self._management = management
        self._vhost = vhost
        self._queues = Queues(management, vhost, spec.queues, spec.dead_letter_queue)
        self._worker_on: dict[str, str] = {}
        """By channel. A draining worker has cancelled its consumer, but its channel still holds the messages."""

    async def read(self) -> Sample:
        queues, dead_letters = await self._queues.read()
        ready, held = gauge(queues, "messages_ready"), gauge(queues, "messages_unacknowledged")
        # A message that needs no acknowledgement is forgotten as soon as it is sent.
        shows_running = all(consumer["ack_required"] for consumer in consumers(queues))
        one_at_a_time = all(queue.get("arguments", {}).get("x-single-active-consumer") for queue in queues)
        published = counter(queues, "publish")
        return Sample(
            waiting=ready if shows_running else ready + held,
            running=held if shows_running else None,
            oldest_wait_seconds=None if held else _oldest_wait(queues, time.time()),
            dead_letters=dead_letters,
            arrived=published,
            # Rejected messages leave with no ack, so acks count only where nothing is published: after dead-lettering.
            finished=counter(queues, "ack") if published is None and shows_running else None,
            holders=await self._holders(queues, held) if shows_running else None,
            partitions=len(queues) if one_at_a_time else None,
            redelivery_seconds=redelivery_seconds(queues),
            lag_seconds=LAG_SECONDS,
        )

    async def _holders(self, queues: Sequence[Queue], held: int) -> tuple[Holder, ...] | None:
        consuming = {
            channel["name"]: _worker_name(channel, consumer["consumer_tag"])
            for consumer in consumers(queues)
            if (channel := consumer.get("channel_details"))
        }
        by_channel: Mapping[str, int] | None = {}
        if held:
            by_channel = await self._management.unacknowledged_by_channel(self._vhost)
        if by_channel is None:
            return None
        self._worker_on = {name: worker for name, worker in self._worker_on.items() if name in by_channel} | consuming
        # A channel's count covers every queue that it consumes.
        return tuple(
            Holder(worker, min(jobs, held))
            for name, worker in self._worker_on.items()
            if (jobs := by_channel.get(name))
        )


def _worker_name(channel: Mapping[str, Any], consumer_tag: str) -> str:
    """Behind a proxy the address is not the pod's, but the tag can still name it. An IPv6 address must stand alone."""
    address = str(channel.get("peer_host"))
    return address if ":" in address else f"{address} {consumer_tag}"


def _oldest_wait(queues: Sequence[Queue], now: float) -> float | None:
    """Only while no message is unacknowledged: the broker's timestamp is that of the oldest of either kind."""
    stamps = [queue.get("head_message_timestamp") for queue in queues if queue["messages_ready"]]
    if not stamps:
        return 0.0
    # Publishers set it, and some use milliseconds.
    seconds = [stamp / 1000 if stamp > 1e12 else stamp for stamp in stamps if isinstance(stamp, int)]
    return max((max(0.0, now - stamp) for stamp in seconds if 1e9 < stamp < now + 60), default=None)
