"""/healthz and /metrics. Both are served by the event loop itself, so a loop that is stuck fails its liveness probe."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest


@asynccontextmanager
async def serve(host: str | None, port: int, metrics: CollectorRegistry) -> AsyncIterator[None]:
    one_at_a_time = asyncio.Lock()

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def scrape(_: web.Request) -> web.Response:
        async with one_at_a_time:  # A thousand pools take a while, during which the loop must go on.
            body = await asyncio.to_thread(generate_latest, metrics)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    application = web.Application()
    application.add_routes([web.get("/healthz", health), web.get("/metrics", scrape)])
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield
    finally:
        await runner.cleanup()
