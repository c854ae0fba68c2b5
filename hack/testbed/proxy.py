"""A proxy in front of the API server that notes every write, and can throttle requests or make watches expire."""

import asyncio
import json
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from hack.testbed.cluster import Cluster

_EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired"}}


@dataclass(frozen=True)
class Request:
    at: float
    method: str
    path: str


class Proxy:
    """It adds no credentials: the API server sees the caller's own token."""

    def __init__(self, cluster: Cluster) -> None:
        self.url = ""
        self.requests: list[Request] = []
        self.throttled = 0
        self.unauthorized = 0
        self._server = cluster.api.config.cluster["server"]
        self._tls = ssl.create_default_context(cafile=cluster.api.config.cluster["certificate-authority"].filename())
        self._throttling = False
        self._watches_cut = False
        self._watches: dict[aiohttp.ClientResponse, str] = {}
        self._expired: set[str] = set()
        self._loop = asyncio.new_event_loop()

    @property
    def writes(self) -> list[Request]:
        """Other than to the Lease."""
        return [each for each in self.requests if each.method != "GET" and "/leases" not in each.path]

    @property
    def watching(self) -> set[str]:
        """The plurals of the resources."""
        return {path.rpartition("/")[2] for path in list(self._watches.values())}

    @contextmanager
    def running(self) -> Iterator["Proxy"]:
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        try:
            yield self
        finally:
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            asyncio.run_coroutine_threadsafe(self._session.close(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            thread.join()
            self._loop.close()

    @contextmanager
    def throttling(self) -> Iterator[None]:
        """Answer every request with 429, as API Priority and Fairness does."""
        self._throttling = True
        try:
            yield
        finally:
            self._throttling = False

    @contextmanager
    def watches_cut(self) -> Iterator[None]:
        """Pass on no event, and afterwards tell each watch that its place in history is gone."""
        self._watches_cut = True
        self._expired = set(self._watches.values())
        self.end_watches()
        try:
            yield
        finally:
            self._watches_cut = False

    def end_watches(self) -> None:
        async def end() -> None:
            for watch in list(self._watches):
                watch.close()

        asyncio.run_coroutine_threadsafe(end(), self._loop).result()

    async def _start(self) -> None:
        connector = aiohttp.TCPConnector(ssl=self._tls, limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(total=None))
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self.requests.append(Request(time.monotonic(), request.method, request.path))
        if self._throttling:
            self.throttled += 1
            return web.Response(status=429, text="Too many requests", headers={"Retry-After": "1"})
        if "watch" in request.query:
            while self._watches_cut:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            if request.path in self._expired:
                self._expired.remove(request.path)
                return web.Response(text=json.dumps(_EXPIRED) + "\n", content_type="application/json")
        return await self._forward(request)

    async def _forward(self, request: web.BaseRequest) -> web.StreamResponse:
        headers = {name: value for name, value in request.headers.items() if name in ("Authorization", "Content-Type")}
        url, body = self._server + request.raw_path, await request.read() or None
        async with self._session.request(request.method, url, headers=headers, data=body) as upstream:
            self.unauthorized += upstream.status == 401
            response = web.StreamResponse(status=upstream.status, headers={"Content-Type": upstream.content_type})
            if "watch" in request.query and upstream.ok:
                self._watches[upstream] = request.path
            try:
                with suppress(aiohttp.ClientError, ConnectionError):
                    await response.prepare(request)
                    async for chunk in upstream.content.iter_any():
                        await response.write(chunk)
            finally:
                self._watches.pop(upstream, None)
            return response
