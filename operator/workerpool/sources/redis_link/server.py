"""One Redis server for many pools: commands asked for at the same moment travel in one pipeline."""

import asyncio
import ipaddress
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from workerpool.sources.endpoint import Endpoint
from workerpool.sources.errors import SourceError
from workerpool.sources.redis_link.wire import Command, Replies, ReplyTooLargeError, Wire, connect, explain

PATIENCE_SECONDS = 2
SET_ASIDE_SECONDS = 300

_Request = tuple[Sequence[Command], asyncio.Future[Replies]]


class Server:
    """A key whose reply was slow or huge is read on a second connection for a while, where it holds nobody up."""

    def __init__(self, endpoint: Endpoint, tls_name: str | None = None) -> None:
        self.endpoint = endpoint
        self.connect = partial(connect, endpoint, tls_name)
        self._main = _Pipeline(self.connect, endpoint.address, PATIENCE_SECONDS)
        self._side = _Pipeline(self.connect, endpoint.address, 2 * PATIENCE_SECONDS)
        self._set_aside: dict[object, float] = {}

    async def run(self, commands: Sequence[Command]) -> Replies:
        try:
            if not (self._set_aside and self._has_key_set_aside(commands)):
                try:
                    return await self._main.run(commands)
                except _HeldUpError as trouble:
                    self._set_aside[key_of(trouble.command)] = time.monotonic() + SET_ASIDE_SECONDS
                    if isinstance(trouble.failure, ReplyTooLargeError):
                        raise
            return await self._side.run(commands)
        except _HeldUpError as trouble:
            raise trouble.failure from None

    def close(self) -> None:
        self._main.close()
        self._side.close()

    def _has_key_set_aside(self, commands: Sequence[Command]) -> bool:
        now = time.monotonic()
        self._set_aside = {key: until for key, until in self._set_aside.items() if until > now}
        return any(key_of(command) in self._set_aside for command in commands)


def named_by_broker(endpoint: Endpoint, host: str, port: int) -> Server:
    """One that Sentinel or Cluster points to. Certificates seldom list pod addresses, so the URL's name stands in."""
    try:
        url = endpoint.url.with_host(host).with_port(port)
    except ValueError:
        raise SourceError("BadReply", f"{endpoint.address} pointed to an address that makes no sense") from None
    return Server(replace(endpoint, url=url), endpoint.host if _is_ip(host) and not _is_ip(endpoint.host) else host)


def key_of(command: Command) -> str | bytes | None:
    position = 2 if command[0] in ("XINFO", "OBJECT", "MEMORY") else 1
    if len(command) <= position or command[0] in ("CLIENT", "INFO", "PUBSUB"):
        return None
    key = command[position]
    return key if isinstance(key, bytes) else str(key)


def _is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class _HeldUpError(Exception):
    def __init__(self, command: Command, failure: SourceError) -> None:
        self.command = command
        self.failure = failure


class _Pipeline:
    def __init__(self, connect: Callable[[], Awaitable[Wire]], address: str, patience_seconds: float) -> None:
        self._connect = connect
        self._address = address
        self._patience_seconds = patience_seconds
        self._wire: Wire | None = None
        self._batch: list[_Request] = []
        self._queued: list[_Request] = []
        self._sender: asyncio.Task[None] | None = None

    def run(self, commands: Sequence[Command]) -> asyncio.Future[Replies]:
        answer: asyncio.Future[Replies] = asyncio.get_running_loop().create_future()
        self._queued.append((commands, answer))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_queued())
        return answer

    def close(self) -> None:
        if self._sender:
            self._sender.cancel()
            self._sender = None
        self._give_up(SourceError("Unreachable", f"the connection to {self._address} was closed"))

    async def _send_queued(self) -> None:
        try:
            while self._queued:
                if self._wire is None or self._wire.closed:
                    self._disconnect()
                    self._wire = await self._connect()
                self._batch, self._queued = [request for request in self._queued if not request[1].done()], []
                await self._exchange(self._wire)
        except Exception as error:
            self._give_up(explain(error, self._address))

    async def _exchange(self, wire: Wire) -> None:
        wire.send(command for commands, _ in self._batch for command in commands)
        for index, (commands, answer) in enumerate(self._batch):
            replies: Replies = []
            try:
                await wire.receive(len(commands), replies, self._patience_seconds)
            except (TimeoutError, ReplyTooLargeError) as error:
                # Those behind it are asked again on a new connection, which is safe as they only read.
                self._disconnect()
                self._queued[:0] = self._batch[index + 1 :]
                if not answer.done():
                    answer.set_exception(_HeldUpError(commands[len(replies)], explain(error, self._address)))
                break
            if not answer.done():
                answer.set_result(replies)
        self._batch = []

    def _give_up(self, failure: SourceError) -> None:
        self._disconnect()
        for _, answer in self._batch + self._queued:
            if not answer.done():
                answer.set_exception(SourceError(failure.reason, failure.message))
        self._batch, self._queued = [], []

    def _disconnect(self) -> None:
        if self._wire:
            self._wire.close()
            self._wire = None
