"""A real control plane, Redis and operator. There is no node: pods are created and marked Ready, but nothing runs."""

import asyncio
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import redis.asyncio as redis

from hack.cluster import ControlPlane
from hack.host import ROOT, run
from tests.support.servers import redis_server
from workerpool.api.names import API_VERSION, KIND, Json, Key
from workerpool.api.units import format_time
from workerpool.cluster.client import PODS, POOLS, Client, ClusterError, Resource, connect

NAMESPACE = "default"


@dataclass
class Rig:
    client: Client
    broker: redis.Redis
    control_plane: list[psutil.Process]
    folder: Path
    operator: psutil.Popen = None

    async def start_operator(self) -> None:
        log = self.folder / "operator.log"
        with log.open("w") as output:
            command = [sys.executable, "-m", "workerpool", "operator", "--port=0"]
            self.operator = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        while "watching" not in log.read_text():  # noqa: ASYNC110
            await asyncio.sleep(0.1)

    def stop_operator(self) -> None:
        self.operator.terminate()
        self.operator.wait()

    async def add_pool(self, name: str, **scaling: int) -> None:
        await self.broker.xgroup_create(name, "workers", "0", mkstream=True)
        url = f"redis://127.0.0.1:{self.broker.get_connection_kwargs()['port']}"
        container = {"name": "worker", "image": "example.com/worker:1", "env": [{"name": "STREAM", "value": name}]}
        spec = {
            "source": {"redisStreams": {"url": url, "streams": [name], "group": "workers"}},
            "scaling": {"maxReplicas": 50} | scaling,
            "drain": {"timeout": "1h"},
            "template": {"spec": {"containers": [container]}},
        }
        metadata = {"name": name, "namespace": NAMESPACE}
        await self.client.create(POOLS, {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec})

    async def all(self, resource: Resource, selector: str = "") -> list[Json]:
        return [item async for page in self.client.pages(resource, NAMESPACE, selector) for item in page.items]

    async def until_pools(self, wanted: Callable[[Json], bool]) -> None:
        while not all(wanted(pool.get("status", {})) for pool in await self.all(POOLS)):  # noqa: ASYNC110
            await asyncio.sleep(3)

    @asynccontextmanager
    async def pods_turning_ready(self) -> AsyncIterator[None]:
        async def mark(name: str) -> None:
            ready = {"type": "Ready", "status": "True", "lastTransitionTime": format_time(time.time())}
            with suppress(ClusterError):
                status = {"status": {"phase": "Running", "conditions": [ready]}}
                await self.client.patch(PODS, Key(NAMESPACE, name), status, "status")

        async def keep_marking() -> None:
            while True:
                await asyncio.sleep(2)
                pending = await self.client.request(
                    "GET", PODS.path(NAMESPACE), query={"fieldSelector": "status.phase=Pending"}
                )
                await each(mark, [pod["metadata"]["name"] for pod in pending["items"]])

        marking = asyncio.create_task(keep_marking())
        try:
            yield
        finally:
            marking.cancel()

    async def cores(self, seconds: float) -> tuple[float, float]:
        """The CPU that the operator and the control plane use over the next while."""

        def used() -> list[float]:
            groups = ([self.operator] if self.operator else [], self.control_plane)
            return [sum(sum(process.cpu_times()[:2]) for process in group) for group in groups]

        before = used()
        await asyncio.sleep(seconds)
        operator, control_plane = ((after - earlier) / seconds for after, earlier in zip(used(), before, strict=True))
        return operator, control_plane

    def memory(self) -> str:
        peak = next(
            line for line in Path(f"/proc/{self.operator.pid}/status").read_text().splitlines() if "HWM" in line
        )
        return f"{self.operator.memory_info().rss / 2**20:.0f} MiB (peak {int(peak.split()[1]) / 2**10:.0f})"


async def each(act: Callable[[Any], Awaitable[object]], things: Iterable[Any], at_once: int = 8) -> None:
    remaining = iter(things)

    async def work() -> None:
        for thing in remaining:
            await act(thing)

    await asyncio.gather(*(work() for _ in range(at_once)))


@asynccontextmanager
async def open_rig(cluster: ControlPlane, folder: Path) -> AsyncIterator[Rig]:
    run("kubectl", "apply", "--filename", ROOT / "crds")
    await asyncio.sleep(3)
    with redis_server(folder) as server:
        async with connect() as client, redis.Redis(port=server.port, host="127.0.0.1") as broker:
            rig = Rig(client, broker, cluster.processes(), folder)
            try:
                yield rig
            finally:
                if rig.operator:
                    rig.operator.kill()
