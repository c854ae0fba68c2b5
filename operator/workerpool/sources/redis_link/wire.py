"""One connection to one Redis server: checked address, TLS, login, and replies of a limited size."""

import asyncio
import random
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import hiredis
from redis.exceptions import ResponseError

from workerpool.sources.endpoint import Certificates, Endpoint
from workerpool.sources.errors import SourceError, connection_failure

CONNECT_SECONDS = 4
MOST_REPLY_BYTES = 8 * 2**20

Command = Sequence[str | bytes | int | float]
Replies = list[Any]

# hiredis sets memory aside for an array as soon as it reads the length, so long ones count before they arrive.
_LONG_ARRAY = re.compile(rb"\n[*~%>|](\d{4,20})\r")
_BYTES_FOR_AN_ELEMENT = 16

# Loading the system's authorities holds up the event loop, and through an outage a link connects every second.
_tls_context = lru_cache(maxsize=256)(Certificates.context)


class ReplyTooLargeError(SourceError):
    def __init__(self, address: str) -> None:
        problem = f"a reply from {address} is over {MOST_REPLY_BYTES // 2**20} MiB"
        super().__init__("BadReply", f"{problem}: keep large data out of the jobs, and pass a reference to it")


class Wire:
    def __init__(self, address: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._address = address
        self._reader = reader
        self._writer = writer
        self._parser = hiredis.Reader(replyError=ResponseError)
        self._tail = b"\n"

    def send(self, commands: Iterable[Command]) -> None:
        self._writer.write(b"".join([hiredis.pack_command(tuple(command)) for command in commands]))  # type: ignore[arg-type]

    async def receive(self, count: int, into: Replies, seconds: float) -> Replies:
        """After a failure, `into` shows how far it got."""
        if self._parse(count, into):
            return into
        size = 0
        async with asyncio.timeout(seconds):
            while True:
                if not (chunk := await self._reader.read(2**18)):
                    raise ConnectionResetError
                seen = self._tail + chunk
                self._tail = seen[-24:]
                size += len(chunk) + _BYTES_FOR_AN_ELEMENT * sum(map(int, _LONG_ARRAY.findall(seen)))
                if size > MOST_REPLY_BYTES:
                    raise ReplyTooLargeError(self._address)
                self._parser.feed(chunk)
                if self._parse(count, into):
                    return into

    async def ask(self, *commands: Command) -> Replies:
        self.send(commands)
        return await self.receive(len(commands), [], CONNECT_SECONDS)

    @property
    def closed(self) -> bool:
        return self._reader.at_eof() or self._writer.is_closing()

    def close(self) -> None:
        self._writer.transport.abort()

    def _parse(self, count: int, into: Replies) -> bool:
        for _ in range(count - len(into)):
            if (reply := self._parser.gets()) is False:
                return False
            into.append(reply)
        return True


async def connect(endpoint: Endpoint, tls_name: str | None = None, *, login_is_optional: bool = False) -> Wire:
    """Connects to an address that has been checked, while TLS verifies a name."""
    login: list[Command] = []
    if endpoint.username or endpoint.password:
        login.append(("AUTH", *filter(None, [endpoint.username]), endpoint.password or ""))
    select: list[Command] = [("SELECT", number)] if (number := database_of(endpoint)) else []
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            wire = await _open(endpoint, tls_name or endpoint.host)
            try:
                replies = await wire.ask(*login, ("PING",), *select)
                _check_greeting(endpoint.address, replies, len(login), login_is_optional)
            except BaseException:
                wire.close()
                raise
    except Exception as error:
        raise explain(error, endpoint.address) from None
    return wire


async def _open(endpoint: Endpoint, tls_name: str) -> Wire:
    port = endpoint.url.port or 0
    tls: dict[str, Any] = {"ssl": _tls_context(endpoint.tls), "server_hostname": tls_name} if endpoint.tls else {}
    addresses = await endpoint.network.resolve(endpoint.host, port)
    # In any order, so that one dead pod behind a headless Service is not tried first for ever.
    *others, last = random.sample(addresses, len(addresses))
    for address in others:
        with suppress(OSError):
            async with asyncio.timeout(CONNECT_SECONDS / 3):
                return Wire(endpoint.address, *await asyncio.open_connection(address, port, **tls))
    return Wire(endpoint.address, *await asyncio.open_connection(last, port, **tls))


def _check_greeting(address: str, replies: Replies, logins: int, login_is_optional: bool) -> None:
    login, (ping, *select) = replies[:logins], replies[logins:]
    if error_code(ping) == "DENIED" or any(error_code(reply) == "DENIED" for reply in login):
        raise SourceError("AccessDenied", f"{address} is in protected mode: give it a password")
    if error_code(ping) == "NOAUTH" or (not login_is_optional and any(map(error_code, login))):
        problem = f"{address} refused the user name or password"
        raise SourceError("AccessDenied", f"{problem}: check the URL, usernameFrom and passwordFrom")
    if any(error_code(reply) == "NOPERM" for reply in select):
        raise SourceError("AccessDenied", "the Redis user may not run SELECT: grant it the ACL in the documentation")
    if any(map(error_code, select)):
        raise SourceError("InvalidSource", f"{address} refused the URL's database number")


def database_of(endpoint: Endpoint) -> int:
    number = endpoint.url.path.strip("/") or endpoint.url.query.get("db", "0")
    if not number.isdecimal():
        raise SourceError("InvalidSource", "a Redis URL's path is a database number, as in redis://redis:6379/0")
    return int(number)


def error_code(reply: Any) -> str | None:
    """The first word of an error, such as WRONGTYPE."""
    return str(reply).partition(" ")[0] or "ERR" if isinstance(reply, ResponseError) else None


def explain(error: Exception, address: str) -> SourceError:
    if isinstance(error, hiredis.ProtocolError):
        return SourceError("BadReply", f"{address} does not answer like Redis: check the port")
    return connection_failure(error, address)
