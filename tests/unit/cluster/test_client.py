import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from kubernetes.aio.client.api_client import ApiClient
from kubernetes.aio.client.configuration import Configuration

from workerpool.cluster.client import PARALLEL_REQUESTS, Client, ClusterError


async def test_writes_that_queue_hold_up_no_renewal_and_are_dropped_once_the_lease_has_run_out():
    arrived, full, answer, seconds_left = [], asyncio.Event(), asyncio.Event(), [10]

    async def handle(request):
        if request.path == "/write":
            arrived.append(request)
            if len(arrived) == PARALLEL_REQUESTS:
                full.set()
            await answer.wait()
        return web.json_response({})

    async with RawTestServer(handle) as server, ApiClient(Configuration(f"http://127.0.0.1:{server.port}")) as api:
        client = Client(api, None, "default")
        fenced = client.fenced(lambda: seconds_left[0])
        writes = asyncio.gather(*(fenced.request("PUT", "/write", {}) for _ in range(200)), return_exceptions=True)
        await full.wait()
        assert await client.request("PUT", "/lease", {}) == {}
        seconds_left[0] = 0
        answer.set()
        assert sum(isinstance(each, ClusterError) for each in await writes) == 200 - len(arrived)
        assert len(arrived) == PARALLEL_REQUESTS

        answer.clear()
        seconds_left[0] = 0.05
        with pytest.raises(ClusterError, match="no answer in time"):
            await fenced.request("PUT", "/write", {})
        answer.set()
