"""Every pool's loop, started, woken and stopped as the cache changes."""

import asyncio
from collections.abc import Collection
from typing import Any

from workerpool.api import names
from workerpool.api.names import Json, Key
from workerpool.cluster.children import Children
from workerpool.cluster.client import DEPLOYMENTS, PODS, POOLS, Client
from workerpool.cluster.store import Store
from workerpool.controller.plan import SeenPool, see_pool
from workerpool.controller.pool import Pool
from workerpool.fleet.observe import SeenDeployment, SeenPod, see_deployment, see_pod
from workerpool.sources.endpoint import Network
from workerpool.sources.reader import Context, Links


def _own_name(body: Json) -> str:
    return str(body["metadata"]["name"])


def _pool_label(body: Json) -> str:
    return str(body["metadata"]["labels"][names.POOL_LABEL])


class Pools:
    def __init__(self, client: Client, selector: str, identity_namespaces: Collection[str]) -> None:
        self._client = client
        self._links = Links()
        self._identity_namespaces = identity_namespaces
        self._running: dict[Key, Pool] = {}
        self._tasks: dict[Key, asyncio.Task[None]] = {}
        self._stopped = False
        label = names.POOL_LABEL
        self._deployments = Store(
            DEPLOYMENTS, label, pool_name=_pool_label, parse=see_deployment, changed=self._deployment_changed
        )
        self._pods = Store(PODS, label, pool_name=_pool_label, parse=see_pod, changed=self._pod_changed)
        self._pools = Store(POOLS, selector, pool_name=_own_name, parse=see_pool, changed=self._pool_changed)

    @property
    def stores(self) -> list[Store[Any]]:
        """In the order to fill them: a pool's loop starts when it is seen, and must know its children by then."""
        return [self._deployments, self._pods, self._pools]

    def running(self) -> Collection[Pool]:
        return self._running.values()

    async def stop(self) -> None:
        self._stopped = True
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _pool_changed(self, key: Key, _: SeenPool | None, seen: SeenPool | None) -> None:
        if seen is None:
            if self._running.pop(key, None):
                self._tasks.pop(key).cancel()
        elif pool := self._running.get(key):
            pool.update(seen)
        elif not self._stopped:
            children = Children(self._client, self._deployments, self._pods, key, seen.uid)
            network = Network(key.namespace if self._client.in_cluster else None)
            context = Context(network, {}, self._links, key.namespace in self._identity_namespaces)
            self._running[key] = pool = Pool(seen, children, context)
            self._tasks[key] = asyncio.create_task(pool.run(), name=f"pool {key}")

    def _deployment_changed(self, key: Key, _before: SeenDeployment | None, _after: SeenDeployment | None) -> None:
        if pool := self._running.get(key):
            pool.wake()

    def _pod_changed(self, key: Key, before: SeenPod | None, after: SeenPod | None) -> None:
        if pool := self._running.get(key):
            pool.pod_changed(before, after)
