"""Finding the master through Sentinel, and following it through a failover."""

import asyncio
from contextlib import closing
from dataclasses import dataclass, replace

from yarl import URL

from workerpool.api.sources.redis import Sentinel
from workerpool.sources.endpoint import Endpoint
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context
from workerpool.sources.redis_link.server import Server, named_by_broker
from workerpool.sources.redis_link.wire import connect, error_code, explain

PORT = 26379
ASK_EVERY_SECONDS = 2
"""A master that has been replaced may go on answering, so only the sentinels can say."""
PATIENCE_SECONDS = 2


@dataclass(frozen=True)
class Sentinels:
    master_name: str
    endpoints: tuple[Endpoint, ...]


def sentinels_of(spec: Sentinel, master: Endpoint, context: Context) -> Sentinels:
    username, password = master.username, master.password
    if spec.username_from or spec.password_from:
        username = context.values[spec.username_from] if spec.username_from else None
        password = context.values[spec.password_from] if spec.password_from else password
    try:
        others = [URL(f"{master.url.scheme}://{address}") for address in spec.addresses]
        urls = [master.url.origin(), *(url.with_port(url.explicit_port or PORT) for url in others)]
    except ValueError:
        raise SourceError("InvalidSource", "write each of sentinel.addresses as host:port") from None
    endpoints = (replace(master, url=url, username=username, password=password) for url in dict.fromkeys(urls))
    return Sentinels(spec.master_name, tuple(endpoints))


class Master:
    def __init__(self, endpoint: Endpoint, sentinels: Sentinels) -> None:
        self._endpoint = endpoint
        self._name = sentinels.master_name
        self._sentinels = list(sentinels.endpoints)
        self._address: tuple[str, int] | None = None
        self._server: Server | None = None
        self._failure = SourceError("Unreachable", "no sentinel has answered yet")
        self._asked = asyncio.Event()
        self._follower: asyncio.Task[None] | None = None

    async def server(self) -> Server:
        """While no sentinel answers there can be no failover, so the last master stands."""
        self._follower = self._follower or asyncio.create_task(self._follow())
        await self._asked.wait()
        if self._server is None:
            raise SourceError(self._failure.reason, self._failure.message)
        return self._server

    def close(self) -> None:
        if self._follower:
            self._follower.cancel()
        if self._server:
            self._server.close()

    async def _follow(self) -> None:
        while True:
            failures = []
            for sentinel in tuple(self._sentinels):
                try:
                    async with asyncio.timeout(PATIENCE_SECONDS):
                        self._move_to(await self._ask(sentinel))
                    break
                except Exception as error:
                    failures.append(explain(error, sentinel.address))
                    self._sentinels.append(self._sentinels.pop(0))
            # A sentinel that answers with a complaint says more than one that is down.
            self._failure = min(failures, key=lambda e: e.reason in ("Unreachable", "TimedOut"), default=self._failure)
            self._asked.set()
            await asyncio.sleep(ASK_EVERY_SECONDS)

    async def _ask(self, sentinel: Endpoint) -> tuple[str, int]:
        # Sentinels often have no password though the master has one.
        with closing(await connect(sentinel, login_is_optional=True)) as wire:
            (reply,) = await wire.ask(("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._name))
        match reply:
            case [bytes(host), bytes(port)] if port.isdigit():
                return host.decode(errors="replace"), int(port)
            case None:
                problem = f'{sentinel.address} monitors no master named "{self._name}"'
                raise SourceError("InvalidSource", f"{problem}: check sentinel.masterName")
            case _ if error_code(reply) == "NOPERM":
                raise SourceError("AccessDenied", "grant the sentinels' user +sentinel|get-master-addr-by-name")
        raise SourceError("InvalidSource", f"{sentinel.address} is not a sentinel: their port is usually {PORT}")

    def _move_to(self, address: tuple[str, int]) -> None:
        if address != self._address:
            former, self._server = self._server, named_by_broker(self._endpoint, *address)
            self._address = address
            if former:
                former.close()
