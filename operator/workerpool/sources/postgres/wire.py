"""The socket under asyncpg, which has no way to check an address, verify another name than it dials, or cap a reply."""

import asyncio
import re
import socket
import ssl
import struct
from collections.abc import Callable
from typing import Any

from workerpool.sources.endpoint import Certificates, Endpoint
from workerpool.sources.errors import SourceError

MOST_BYTES = 4 * 2**20
MOST_SCRAM_ITERATIONS = 65536
"""asyncpg computes as many as the server asks for, and holds up the event loop meanwhile."""
_MOST_LOGIN_BYTES = 2**16
_TLS_REQUEST = struct.pack("!ii", 8, 80877103)
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")


class Wire:
    """Given to asyncpg as its event loop. It is the real loop in all but `create_connection`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._loop = asyncio.get_running_loop()
        self._endpoint = endpoint
        self._tls, self._tls_required = _tls_of(endpoint)
        self.received = 0
        self.logged_in = False
        self.refusal: SourceError | None = None
        """Why the connection was cut, if it was cut here."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loop, name)

    async def create_connection(
        self, make_protocol: Callable[[], asyncio.Protocol], host: str, port: int
    ) -> tuple[asyncio.Transport, asyncio.Protocol]:
        self.received, self.logged_in, self.refusal = 0, False, None
        address, *_ = await self._endpoint.network.resolve(host, port)
        connection = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        try:
            connection.setblocking(False)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self._loop.sock_connect(connection, (address, port))
            tls = await self._agree_on_tls(connection)
        except BaseException:
            connection.close()
            raise
        transport, capped = await self._loop.create_connection(
            lambda: _Capped(make_protocol(), self), sock=connection, ssl=tls, server_hostname=host if tls else None
        )
        return transport, capped.inner

    async def _agree_on_tls(self, connection: socket.socket) -> ssl.SSLContext | None:
        if not self._tls:
            return None
        await self._loop.sock_sendall(connection, _TLS_REQUEST)
        answer, address = await self._loop.sock_recv(connection, 1), self._endpoint.address
        if not answer:
            raise ConnectionResetError
        if answer not in b"SN":
            raise SourceError("BadReply", f"{address} does not answer like PostgreSQL: check the port")
        if answer == b"N" and self._tls_required:
            raise SourceError("TlsFailed", f"{address} does not offer TLS: turn it on, or remove tls and sslmode")
        return self._tls if answer == b"S" else None


def _tls_of(endpoint: Endpoint) -> tuple[ssl.SSLContext | None, bool]:
    """`sslmode` means what it does to the workers' libpq. A `tls` block verifies fully, unless it says verify-ca."""
    mode = endpoint.url.query.get("sslmode", "prefer")
    if mode not in _SSL_MODES:
        raise SourceError("InvalidSource", f"the URL's sslmode must be one of {', '.join(_SSL_MODES)}")
    if endpoint.tls or mode.startswith("verify"):
        context = (endpoint.tls or Certificates()).context()
        context.check_hostname = mode != "verify-ca" or not (endpoint.tls and endpoint.tls.ca)
        return context, True
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return None if mode == "disable" else context, mode == "require"


class _Capped(asyncio.Protocol):
    def __init__(self, inner: asyncio.Protocol, wire: Wire) -> None:
        self.inner = inner
        self._wire = wire
        self._login = b""

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self.inner.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._wire.received += len(data)
        if problem := self._problem(data):
            self._wire.refusal = SourceError("BadReply", problem)
            self._transport.abort()
        else:
            self.inner.data_received(data)

    def _problem(self, data: bytes) -> str | None:
        if self._wire.received > (MOST_BYTES if self._wire.logged_in else _MOST_LOGIN_BYTES):
            return "the server's reply is far too long: is it PostgreSQL?"
        if not self._wire.logged_in:
            self._login += data
            if any(float(count) > MOST_SCRAM_ITERATIONS for count in re.findall(rb"i=([0-9]+)", self._login)):
                return f"the password has over {MOST_SCRAM_ITERATIONS} SCRAM iterations: lower scram_iterations"
        return None

    def connection_lost(self, error: Exception | None) -> None:
        self.inner.connection_lost(error)
