"""Listening to a pub/sub pattern, on one connection for every pool that wants it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

from workerpool.sources.errors import SourceError
from workerpool.sources.redis_link.server import Server
from workerpool.sources.redis_link.wire import Wire, error_code, explain

PING_SECONDS = 2
SILENCE_SECONDS = 5
RETRY_SECONDS = 1

Listener = Callable[[bytes, bytes], None]
"""Takes a channel and a message."""


class Subscription:
    def __init__(
        self, pattern: str, address: str, find_server: Callable[[], Awaitable[Server]], lost: Callable[[Server], None]
    ) -> None:
        self.listeners: list[Listener] = []
        self._pattern = pattern
        self._find_server = find_server
        self._lost = lost
        self._address = address
        self._state: float | SourceError = 0.0
        self._tried = asyncio.Event()
        self._task = asyncio.create_task(self._keep_listening())

    async def listening_since(self) -> float:
        """The `time.monotonic()` since which no message was missed. Raises SourceError while it is not listening."""
        await self._tried.wait()
        if isinstance(self._state, SourceError):
            raise SourceError(self._state.reason, self._state.message)
        return self._state

    def close(self) -> None:
        self._task.cancel()

    async def _keep_listening(self) -> None:
        while True:
            server = None
            try:
                server = await self._find_server()
                with closing(await server.connect()) as wire:
                    await self._listen(wire, server)
            except Exception as error:
                self._state = explain(error, self._address)
                self._tried.set()
                if server:
                    self._lost(server)
                await asyncio.sleep(RETRY_SECONDS)

    async def _listen(self, wire: Wire, server: Server) -> None:
        (reply,) = await wire.ask(("PSUBSCRIBE", self._pattern))
        if error_code(reply):
            problem = f"the Redis user may not subscribe to {self._pattern}"
            raise SourceError("AccessDenied", f"{problem}: grant it +psubscribe and &{self._pattern}")
        self._state = time.monotonic()
        self._tried.set()
        pinger = asyncio.create_task(self._ping(wire, server))
        try:
            while True:
                match await wire.receive(1, [], SILENCE_SECONDS):
                    case [[b"pmessage", _, bytes(channel), bytes(message)]]:
                        for listener in self.listeners:
                            with suppress(Exception):  # Anyone can publish, and one bad message must cost no others.
                                listener(channel, message)
        finally:
            pinger.cancel()

    async def _ping(self, wire: Wire, server: Server) -> None:
        """Makes silence mean a broken connection, and hangs up on a master that has been replaced."""
        while await self._find_server() is server:
            wire.send([("PING",)])
            await asyncio.sleep(PING_SECONDS)
        wire.close()
