"""What the commands ask of the API server."""

from collections.abc import Iterator
from contextlib import contextmanager

from workerpool.api import names
from workerpool.api.names import Json, Key
from workerpool.cluster.client import PODS, POOLS, Client, ClusterError
from workerpool.cluster.original import Original
from workerpool.fleet.observe import SeenPod, see_pod


async def get_pool(client: Client, key: Key) -> Json:
    with _explained(key):
        return await client.get(POOLS, key)


async def list_pools(client: Client, namespace: str | None, selector: str) -> list[Json]:
    with _explained(None):
        return [pool async for page in client.pages(POOLS, namespace, selector) for pool in page.items]


async def pods_of(client: Client, pool: Json) -> list[SeenPod]:
    """Those that have not finished, with those of a Deployment that the pool is taking over."""
    namespace, selector = pool["metadata"]["namespace"], f"{names.POOL_LABEL}={pool['metadata']['name']}"
    pods = [see_pod(body) async for page in client.pages(PODS, namespace, selector) for body in page.items]
    if name := pool["spec"].get("templateFrom", {}).get("deployment"):
        original = Original(client, Key(namespace, name), changed=lambda: None, pod_changed=lambda *_: None)
        await original.refresh()
        pods += original.pods()
    return [seen for seen in pods if seen and not seen.finished]


@contextmanager
def _explained(key: Key | None) -> Iterator[None]:
    try:
        yield
    except ClusterError as error:
        if error.status != 404:
            raise
        # The API server names the object only if it knows the kind.
        if key and f'"{key.name}"' in error.message:
            raise ClusterError(404, f"there is no WorkerPool {key.name} in namespace {key.namespace}") from None
        raise ClusterError(404, "this cluster has no WorkerPool CRD: install the chart, or check --context") from None
