"""Hears Celery's heartbeats on RabbitMQ, through a private queue that lasts as long as the connection."""

import asyncio
import logging
import secrets
import ssl
import time
from contextlib import suppress
from typing import Any, cast

import aiormq
from aiormq import exceptions
from aiormq.abc import DeliveredMessage
from aiormq.connection import TransportFactory
from yarl import URL

from workerpool.sources.celery.heartbeats import Roster
from workerpool.sources.endpoint import Endpoint
from workerpool.sources.errors import SourceError, connection_failure
from workerpool.sources.rabbitmq_management import vhost_of

EXCHANGE = "celeryev"
QUEUE_PREFIX = "workerpool."
QUEUE_LIMITS: dict[str, Any] = {"x-queue-type": "classic", "x-max-length": 10_000, "x-message-ttl": 5_000}
TIMEOUT_SECONDS = 4
RETRY_SECONDS = 2
LONGEST_RETRY_SECONDS = 30
MOST_MESSAGE_BYTES = 2**20
_FRAME_HEADER_BYTES = 7

# It logs the broker's own words.
logging.getLogger("aiormq").setLevel(logging.CRITICAL + 1)


class AmqpEvents:
    def __init__(self, endpoint: Endpoint) -> None:
        self.roster = Roster()
        self._endpoint = endpoint
        self._tls = endpoint.tls.context() if endpoint.tls else None
        self._state: float | SourceError | None = None
        """Since when it has listened, or why it does not."""
        self._tried = asyncio.Event()
        self._listener = asyncio.create_task(self._keep_listening())

    async def listening_since(self) -> float:
        await self._tried.wait()
        if isinstance(self._state, SourceError):
            raise SourceError(self._state.reason, self._state.message)
        return cast(float, self._state)

    async def close(self) -> None:
        self._listener.cancel()
        await asyncio.wait([self._listener])

    async def _keep_listening(self) -> None:
        while True:
            socket = _CheckedSocket(self._endpoint, self._tls)
            try:
                # The library ends a lost connection by cancelling whoever waits on it.
                (ending,) = await asyncio.gather(self._listen(socket), return_exceptions=True)
            finally:
                socket.abort()
            self._report(self._explain(ending))
            await asyncio.sleep(RETRY_SECONDS)

    async def _listen(self, socket: "_CheckedSocket") -> None:
        async def hear(message: DeliveredMessage) -> None:
            socket.message_bytes = 0
            self.roster.hear(message.body, time.monotonic())

        # Only the credentials are passed on: the library would take file names from a URL's options.
        url = URL("amqp://broker/?heartbeat=10&name=workerpool")
        url = url.with_user(self._endpoint.username or "guest").with_password(self._endpoint.password)
        connection = aiormq.Connection(url, transport_factory=socket)
        connection.vhost = vhost_of(self._endpoint)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await connection.connect()
                channel = await connection.channel(publisher_confirms=False)
                queue = QUEUE_PREFIX + secrets.token_hex(8)
                await channel.queue_declare(queue, exclusive=True, auto_delete=True, arguments=QUEUE_LIMITS)
                await channel.basic_consume(queue, hear, no_ack=True)
            began = time.monotonic()
            while not await _bind(connection, queue):
                self._report(time.monotonic())  # The first worker declares the exchange, so none has been missed.
                # Workers that send no events never do, and the broker logs every refusal.
                socket.message_bytes = 0
                await asyncio.sleep(min(RETRY_SECONDS + (time.monotonic() - began) / 20, LONGEST_RETRY_SECONDS))
            self._report(time.monotonic())
            await asyncio.shield(channel.closing)
        finally:
            with suppress(Exception):
                await connection.close(timeout=1)

    def _report(self, state: float | SourceError) -> None:
        if not (isinstance(state, float) and isinstance(self._state, float)):
            self._state = state
        self._tried.set()

    def _explain(self, ending: BaseException | None) -> SourceError:
        address = self._endpoint.address
        match ending:
            case exceptions.ProbableAuthenticationError() | exceptions.AuthenticationError():
                return SourceError("AccessDenied", f"{address} refused the user name or password")
            case exceptions.ChannelAccessRefused():
                problem = f"the RabbitMQ user may not bind a queue {QUEUE_PREFIX}* to {EXCHANGE}, to hear heartbeats"
                return SourceError("AccessDenied", f"{problem}: grant it the permissions in the documentation")
            case exceptions.InvalidFrameError() if "Connection.Close" in str(ending):
                return SourceError("AccessDenied", f"{address} refused the virtual host: check its name and the user")
            case exceptions.InvalidFrameError() | exceptions.ProtocolSyntaxError():
                return SourceError("BadReply", f"{address} does not answer in AMQP 0-9-1: check the port and TLS")
        return connection_failure(ending or ConnectionError(), address)


async def _bind(connection: aiormq.Connection, queue: str) -> bool:
    """On a channel of its own, which a missing exchange closes."""
    async with asyncio.timeout(TIMEOUT_SECONDS):
        channel = await connection.channel(publisher_confirms=False)
        try:
            await channel.queue_bind(queue, EXCHANGE, routing_key="worker.#")
        except exceptions.ChannelNotFoundEntity:
            return False
        await channel.close()
    return True


class _CheckedSocket(TransportFactory):
    """Connects to an address that has been checked, and stands in for its reader to cap a message's size."""

    def __init__(self, endpoint: Endpoint, tls: ssl.SSLContext | None) -> None:
        self.message_bytes = 0
        self._tls = tls
        self._endpoint = endpoint
        self._writer: asyncio.StreamWriter | None = None

    async def create(self, url: URL, **kwargs: Any) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        host, port, tls = self._endpoint.host, self._endpoint.url.port or 0, self._tls
        address, *_ = await self._endpoint.network.resolve(host, port)
        self._reader, self._writer = await asyncio.open_connection(
            address, port, ssl=tls, server_hostname=host if tls else None
        )
        return cast(asyncio.StreamReader, self), self._writer

    def at_eof(self) -> bool:
        return self._reader.at_eof()

    async def readexactly(self, size: int) -> bytes:
        self.message_bytes += size if size > _FRAME_HEADER_BYTES else 0
        if self.message_bytes > MOST_MESSAGE_BYTES:
            raise exceptions.InvalidFrameError("too large")
        return await self._reader.readexactly(size)

    def abort(self) -> None:
        if self._writer:
            self._writer.transport.abort()
