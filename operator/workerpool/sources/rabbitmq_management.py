"""RabbitMQ's management API, for every kind of source that lives on RabbitMQ."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from workerpool.api.connection import Connection
from workerpool.sources import http_link
from workerpool.sources.endpoint import Endpoint, Scheme
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context

AMQP_SCHEMES = {"amqp": Scheme(5672), "amqps": Scheme(5671, tls=True), "pyamqp": Scheme(5672)}
POLL_SECONDS = 3
LAG_SECONDS = 10
"""The broker refreshes its statistics every 5 s, and takes a moment to gather them."""

_WORKING_STATES = ("running", "idle", "flow", "live")
_COLUMNS = (
    "type,state,arguments,messages_ready,messages_unacknowledged,message_stats,head_message_timestamp,consumer_details"
)

Queue = dict[str, Any]


def vhost_of(broker: Endpoint) -> str:
    return (unquote(broker.url.raw_path[1:]) if broker.url.scheme in AMQP_SCHEMES else "") or "/"


def share_management(
    broker: Endpoint, management_url: str | None, context: Context
) -> AbstractAsyncContextManager["Management"]:
    """The API takes the broker's credentials and certificates, unless its own URL says otherwise."""
    api = broker
    if management_url:
        own = context.endpoint(Connection(url=management_url), http_link.SCHEMES)
        login = own if own.username else broker
        api = replace(own, username=login.username, password=login.password, tls=own.tls and (broker.tls or own.tls))
    elif broker.url.scheme in AMQP_SCHEMES:
        url = broker.url.origin().with_scheme("http").with_port(15671 if broker.tls else 15672)
        api = replace(broker, url=url)
    url = api.url.with_path(api.url.raw_path.rstrip("/").removesuffix("/api"), encoded=True)
    return context.links.share(Management, replace(api, url=url))


class Management:
    def __init__(self, endpoint: Endpoint) -> None:
        self._http = http_link.HttpLink(endpoint)
        self._address = endpoint.address
        self._channels: dict[str, tuple[float, asyncio.Task[dict[str, int] | None]]] = {}

    async def queue(self, vhost: str, name: str) -> Queue:
        reply = await self._ask("queues", vhost, name, columns=_COLUMNS)
        if reply.status == 404:
            problem = f'RabbitMQ shows no queue "{name}" in virtual host "{vhost}"'
            raise SourceError("QueueMissing", f"{problem}: check the names and the URL, or have a worker declare it")
        queue: Queue = reply.json()
        if queue.get("state", "running") not in _WORKING_STATES:
            raise SourceError("Unreachable", f'queue "{name}" is not running: check the RabbitMQ nodes that hold it')
        if "messages_ready" not in queue or "messages_unacknowledged" not in queue:
            advice = "a new queue needs a few seconds; otherwise set management_agent.disable_metrics_collector = false"
            raise SourceError("Stale", f'RabbitMQ has no statistics for queue "{name}": {advice}')
        return queue

    async def unacknowledged_by_channel(self, vhost: str) -> dict[str, int] | None:
        """None where they cannot be listed, which is no reason to stop sizing. Pools share one listing."""
        asked_at, listing = self._channels.get(vhost, (0.0, None))
        if listing is None or (listing.done() and time.monotonic() - asked_at > POLL_SECONDS - 0.5):
            listing = asyncio.create_task(self._list_channels(vhost))
            self._channels[vhost] = (time.monotonic(), listing)
        return await asyncio.shield(listing)

    async def close(self) -> None:
        for _, listing in self._channels.values():
            listing.cancel()
        await self._http.close()

    async def _list_channels(self, vhost: str) -> dict[str, int] | None:
        try:
            channels = (await self._ask("vhosts", vhost, "channels", columns="name,messages_unacknowledged")).json()
        except SourceError:
            return None
        return {channel["name"]: channel.get("messages_unacknowledged", 0) for channel in channels}

    async def _ask(self, *path: str, columns: str) -> http_link.Reply:
        try:
            return await self._http.request("api", *path, query={"columns": columns})
        except SourceError as error:
            if error.reason != "AccessDenied":
                raise
            advice = "check the password, and give the user the tag `monitoring` and access to the virtual host"
            raise SourceError("AccessDenied", f"{self._address} refused the user: {advice}") from None


class Queues:
    """One pool's queues."""

    def __init__(self, management: Management, vhost: str, names: Sequence[str], dead_letter_queue: str | None) -> None:
        self._management = management
        self._vhost = vhost
        self._names = tuple(dict.fromkeys(names))
        self._dead_letter_queue = dead_letter_queue
        self._unlisted = False
        self._listed_at = -math.inf
        """When statistics appeared, after the queue or the broker had been seen without them."""

    async def read(self) -> tuple[list[Queue], int | None]:
        """The queues' statistics, and the number of dead letters."""
        names = (*self._names, self._dead_letter_queue) if self._dead_letter_queue else self._names
        try:
            replies = await asyncio.gather(*(self._management.queue(self._vhost, name) for name in names))
        except SourceError as error:
            self._unlisted |= error.reason in ("QueueMissing", "Stale")
            raise
        if self._unlisted:
            self._unlisted, self._listed_at = False, time.monotonic()
        queues = replies[: len(self._names)]
        if time.monotonic() - self._listed_at < LAG_SECONDS and any(map(_may_be_falsely_empty, queues)):
            raise SourceError("Stale", "a quorum queue has only just started, and looks empty for some seconds")
        return queues, replies[-1]["messages_ready"] if self._dead_letter_queue else None


def _may_be_falsely_empty(queue: Queue) -> bool:
    return queue.get("type") == "quorum" and not (queue["messages_ready"] or queue["messages_unacknowledged"])


def gauge(queues: Sequence[Queue], name: str) -> int:
    return sum(int(queue[name]) for queue in queues)


def counter(queues: Sequence[Queue], *names: str) -> int | None:
    """A counter appears with its first event, and never where the broker keeps no rates."""
    found = [stats[name] for queue in queues for name in names if name in (stats := queue.get("message_stats", {}))]
    return sum(found) if found else None


def consumers(queues: Sequence[Queue]) -> list[dict[str, Any]]:
    return [consumer for queue in queues for consumer in queue.get("consumer_details", ())]


def redelivery_seconds(queues: Sequence[Queue]) -> float | None:
    timeouts = (consumer.get("consumer_timeout") for consumer in consumers(queues) if consumer["ack_required"])
    return min((timeout / 1000 for timeout in timeouts if isinstance(timeout, int)), default=None)
