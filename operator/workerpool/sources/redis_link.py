"""One Redis connection for many pools: commands asked for at the same moment travel in one pipeline."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from redis import exceptions
from redis.asyncio import Connection

from workerpool.api.connection import Connection as ConnectionSpec
from workerpool.sources.endpoint import Endpoint, Scheme
from workerpool.sources.errors import SourceError, connection_failure
from workerpool.sources.reader import Context

SCHEMES = {
    "redis": Scheme(6379),
    "rediss": Scheme(6379, tls=True),
    "valkey": Scheme(6379),
    "valkeys": Scheme(6379, tls=True),
}
TIMEOUT_SECONDS = 4

Command = Sequence[str | bytes | int | float]
Replies = list[Any]


def share_redis(connection: ConnectionSpec, context: Context) -> AbstractAsyncContextManager["RedisLink"]:
    return context.links.share(RedisLink, context.endpoint(connection, SCHEMES))


class _CheckedConnection(Connection):
    """Connects to an address that has been checked, while TLS verifies the name that the user wrote."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(
            host=endpoint.host,
            port=endpoint.url.port or 0,
            db=_database(endpoint),
            username=endpoint.username,
            password=endpoint.password,
            protocol=2,
            driver_info=None,
            socket_timeout=None,
        )
        self._network = endpoint.network
        self._tls = {"ssl": endpoint.tls.context(), "server_hostname": endpoint.host} if endpoint.tls else {}
        self._address = ""

    async def _connect(self) -> None:
        self._address, *_ = await self._network.resolve(self.host, self.port)
        await super()._connect()  # type: ignore[no-untyped-call]

    def _connection_arguments(self) -> dict[str, Any]:
        return {"host": self._address, "port": self.port, **self._tls}


def _database(endpoint: Endpoint) -> int:
    number = endpoint.url.path.strip("/") or endpoint.url.query.get("db", "0")
    if not number.isdecimal():
        raise SourceError("InvalidSource", "a Redis URL's path is a database number, as in redis://redis:6379/0")
    return int(number)


class RedisLink:
    def __init__(self, endpoint: Endpoint) -> None:
        self._address = endpoint.address
        self._connection = _CheckedConnection(endpoint)
        self._queued: list[tuple[Sequence[Command], asyncio.Future[Replies]]] = []
        self._sender: asyncio.Task[None] | None = None

    async def run(self, commands: Sequence[Command]) -> Replies:
        """The raw RESP2 replies. A command that failed gives its ResponseError, for the caller to put in words."""
        answer: asyncio.Future[Replies] = asyncio.get_running_loop().create_future()
        self._queued.append((commands, answer))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_queued())
        replies = await answer
        for command, reply in zip(commands, replies, strict=True):
            if isinstance(reply, exceptions.NoPermissionError):
                problem = f"the Redis user may not run {command[0]!s} on this queue"
                raise SourceError("AccessDenied", f"{problem}: grant it the ACL in the documentation")
        return replies

    async def close(self) -> None:
        if self._sender:
            self._sender.cancel()
        await self._connection.disconnect(nowait=True)

    async def _send_queued(self) -> None:
        while self._queued:
            batch, self._queued = self._queued, []
            try:
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    await self._exchange(batch)
            except Exception as error:
                await self._connection.disconnect(nowait=True)
                failure = self._explain(error)
                for _, answer in batch:
                    if not answer.done():
                        answer.set_exception(SourceError(failure.reason, failure.message))

    async def _exchange(self, batch: list[tuple[Sequence[Command], asyncio.Future[Replies]]]) -> None:
        packed = self._connection.pack_commands(command for commands, _ in batch for command in commands)
        await self._connection.send_packed_command(packed, check_health=False)
        for commands, answer in batch:
            replies = [await self._reply() for _ in commands]
            if not answer.done():
                answer.set_result(replies)

    async def _reply(self) -> Any:
        try:
            return await self._connection.read_response()
        except exceptions.ResponseError as error:
            return error

    def _explain(self, error: Exception) -> SourceError:
        match error:
            case exceptions.AuthenticationError() | exceptions.AuthenticationWrongNumberOfArgsError():
                problem = f"{self._address} refused the user name or password"
                return SourceError("AccessDenied", f"{problem}: check the URL, usernameFrom and passwordFrom")
            case exceptions.BusyLoadingError():
                return SourceError("Unreachable", f"{self._address} is still loading its data")
            case exceptions.ResponseError():
                return SourceError("InvalidSource", f"{self._address} refused the URL's database number")
            case exceptions.InvalidResponse():
                return SourceError("BadReply", f"{self._address} does not answer like Redis: check the port")
        return connection_failure(error, self._address)


def fields(reply: list[Any]) -> dict[bytes, Any]:
    """A RESP2 map, which is a flat list of names and values."""
    return dict(zip(reply[::2], reply[1::2], strict=True))
