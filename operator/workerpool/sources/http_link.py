"""HTTP to an address that a pool's author wrote: checked, never redirected, and capped in size."""

import socket
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import aiohttp
import orjson
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from workerpool.sources.endpoint import Endpoint, Network, Scheme
from workerpool.sources.errors import SourceError, connection_failure

SCHEMES = {"http": Scheme(80), "https": Scheme(443, tls=True)}
MOST_BYTES = 4 * 2**20
CONNECTIONS = 16
TIMEOUT_SECONDS = 4


class CheckedResolver(AbstractResolver):
    """aiohttp does not ask it about a host that is already an address: check those with `Network.resolve` first."""

    def __init__(self, network: Network) -> None:
        self._network = network

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await self._network.resolve(host, port)
        ]

    async def close(self) -> None:
        pass


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: bytes
    address: str

    def json(self) -> Any:
        """For a reply that should be a success. Look at `status` first for any other that has a meaning."""
        if self.status >= 500 or self.status == 429:
            raise SourceError("Unreachable", f"{self.address} answered with HTTP {self.status}: is the broker well?")
        if self.status != 200:
            raise SourceError("BadReply", f"{self.address} answered with HTTP {self.status}: check the URL")
        try:
            return orjson.loads(self.body)
        except orjson.JSONDecodeError:
            raise SourceError("BadReply", f"{self.address} did not answer in JSON: check the URL") from None


class HttpLink:
    """Share one with `context.links.share(HttpLink, endpoint)`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._checked = False
        tls = endpoint.tls.context() if endpoint.tls else True
        self._base = endpoint.url.with_query(None).with_fragment(None)
        if endpoint.tls:
            self._base = self._base.with_scheme("https").with_port(endpoint.url.port)
        self._headers = {}
        if endpoint.username or endpoint.password:
            self._headers["Authorization"] = aiohttp.encode_basic_auth(endpoint.username or "", endpoint.password or "")
        self._session = new_session(resolver=CheckedResolver(endpoint.network), ssl=tls, limit=CONNECTIONS)

    async def request(
        self,
        *path: str,
        query: Mapping[str, str] | None = None,
        form: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """GET, or POST if there is a form. Each part of `path` is one segment, whatever characters it has."""
        address = self._endpoint.address
        url = URL(str(self._base).rstrip("/") + "".join(f"/{_segment(part)}" for part in path), encoded=True)
        try:
            if not self._checked:
                await self._endpoint.network.resolve(self._endpoint.host, self._base.port or 0)
                self._checked = True
            async with self._session.request(
                "POST" if form else "GET",
                url.with_query(query),
                data=form,
                headers={**self._headers, **(headers or {})},
                allow_redirects=False,
            ) as response:
                status, body = response.status, await read_capped(response, MOST_BYTES)
        except aiohttp.ClientResponseError:
            raise SourceError("BadReply", f"{address} does not answer in HTTP: check the port and TLS") from None
        except (aiohttp.ClientError, OSError) as error:
            raise connection_failure(error, address) from None
        if body is None:
            raise SourceError("BadReply", f"{address} sent more than {MOST_BYTES // 2**20} MiB: ask it for less")
        if status in (401, 403):
            raise SourceError("AccessDenied", f"{address} refused the credentials, or they may not read this queue")
        if 300 <= status < 400:
            raise SourceError("BadReply", f"{address} redirects, which is never followed: use the final URL")
        return Reply(status, body, address)

    async def close(self) -> None:
        await self._session.close()


def new_session(**connector: Any) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(**connector),
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


async def read_capped(response: aiohttp.ClientResponse, most_bytes: int) -> bytes | None:
    """None if there is more."""
    body = bytearray()
    async for chunk in response.content.iter_chunked(2**16):
        body += chunk
        if len(body) > most_bytes:
            return None
    return bytes(body)


def _segment(text: str) -> str:
    return quote(text, safe="").replace(".", "%2E") if text in (".", "..") else quote(text, safe="")
