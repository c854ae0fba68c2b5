"""The way to a Redis or Valkey, be it one server, behind Sentinel or a Cluster, shared by the pools that use it."""

from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from redis.exceptions import ResponseError

from workerpool.api.connection import Connection
from workerpool.api.sources.redis import RedisConnection
from workerpool.sources.endpoint import Endpoint, Scheme
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context
from workerpool.sources.redis_link import sentinel
from workerpool.sources.redis_link.cluster import Cluster
from workerpool.sources.redis_link.sentinel import Master, Sentinels, sentinels_of
from workerpool.sources.redis_link.server import Server
from workerpool.sources.redis_link.subscription import Listener, Subscription
from workerpool.sources.redis_link.wire import Command, Replies, ReplyTooLargeError, database_of, error_code

__all__ = ["SCHEMES", "Command", "RedisLink", "Replies", "Subscription", "error_code", "fields", "share_redis"]

SCHEMES = {
    "redis": Scheme(6379),
    "rediss": Scheme(6379, tls=True),
    "valkey": Scheme(6379),
    "valkeys": Scheme(6379, tls=True),
    "sentinel": Scheme(sentinel.PORT),
}
_NOT_NOW = {
    "LOADING": "is still loading its data",
    "BUSY": "is busy running a script",
    "MASTERDOWN": "is a replica that has lost its master",
    "CLUSTERDOWN": "is in a Cluster that is down",
    "TRYAGAIN": "is moving the queue to another node",
}
_IN_EVERY_REDIS = ("EXISTS", "GET", "LLEN", "SRANDMEMBER", "XINFO")

T = TypeVar("T")


def share_redis(connection: Connection, context: Context) -> AbstractAsyncContextManager["RedisLink"]:
    endpoint = context.endpoint(connection, SCHEMES)
    spec = connection.sentinel if isinstance(connection, RedisConnection) else None
    if endpoint.url.scheme == "sentinel" and not spec:
        raise SourceError("InvalidSource", "a sentinel:// URL needs the master's name: set sentinel.masterName")
    return context.links.share(_Through(sentinels_of(spec, endpoint, context) if spec else None), endpoint)


@dataclass(frozen=True)
class _Through:
    """Equal for the pools that may share a link."""

    sentinels: Sentinels | None

    def __call__(self, endpoint: Endpoint) -> "RedisLink":
        return RedisLink(endpoint, self.sentinels)


class RedisLink:
    def __init__(self, endpoint: Endpoint, sentinels: Sentinels | None = None) -> None:
        self.database = database_of(endpoint)
        self._address = endpoint.address
        self._server = Server(endpoint)
        self._master = Master(endpoint, sentinels) if sentinels else None
        self._cluster: Cluster | None = None
        self._subscriptions: dict[str, Subscription] = {}
        self._shared: dict[Hashable, Any] = {}

    @property
    def is_cluster(self) -> bool:
        return self._cluster is not None

    async def run(self, commands: Sequence[Command]) -> Replies:
        """The raw RESP2 replies. A command that failed gives its ResponseError, for the caller to put in words."""
        if not commands:
            return []
        route = self._cluster or (await self._master.server() if self._master else self._server)
        replies = await route.run(commands)
        if ResponseError not in map(type, replies):
            return replies
        if route is self._server and {"MOVED", "ASK"} & set(map(error_code, replies)):
            self._cluster = self._cluster or Cluster(self._server)
            return await self.run(commands)
        for command, reply in zip(commands, replies, strict=True):
            self._check(command, reply)
        return replies

    async def run_if_small(self, commands: Sequence[Command]) -> Replies | None:
        """For what a source can do without, should the jobs be huge."""
        try:
            return await self.run(commands)
        except ReplyTooLargeError:
            return None

    @asynccontextmanager
    async def subscribe(self, pattern: str, listener: Listener) -> AsyncIterator[Subscription]:
        if pattern not in self._subscriptions:
            self._subscriptions[pattern] = Subscription(pattern, self._address, self._any_server, self._lost)
        subscription = self._subscriptions[pattern]
        subscription.listeners.append(listener)
        try:
            yield subscription
        finally:
            subscription.listeners.remove(listener)
            if not subscription.listeners:
                self._subscriptions.pop(pattern).close()

    def shared(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """One `make(link, *arguments)` for every pool on this link, to read once what they all need."""
        key = (make, arguments)
        if key not in self._shared:
            self._shared[key] = make(self, *arguments)
        made: T = self._shared[key]
        return made

    async def close(self) -> None:
        for part in (self._master, self._cluster, self._server):
            if part:
                part.close()

    async def _any_server(self) -> Server:
        if self._master:
            return await self._master.server()
        return self._cluster.guide if self._cluster else self._server

    def _lost(self, server: Server) -> None:
        if self._cluster:
            self._cluster.forget(server)

    def _check(self, command: Command, reply: Any) -> None:
        match error_code(reply):
            case "NOPERM":
                problem = f"the Redis user may not run {command[0]!s} on this queue"
                raise SourceError("AccessDenied", f"{problem}: grant it the ACL in the documentation")
            case "ERR" if str(reply).startswith("ERR unknown command") and command[0] in _IN_EVERY_REDIS:
                problem = f"{self._address} lacks Redis's commands"
                raise SourceError("InvalidSource", f"{problem}: if it is a sentinel, set sentinel.masterName")
            case str(code) if code in _NOT_NOW:
                raise SourceError("Unreachable", f"{self._address} {_NOT_NOW[code]}")


def fields(reply: list[Any]) -> dict[bytes, Any]:
    """A RESP2 map, which is a flat list of names and values."""
    return dict(zip(reply[::2], reply[1::2], strict=True))
