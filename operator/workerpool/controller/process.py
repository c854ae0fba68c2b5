"""The operator's life: connect, win the lease, fill the cache, run the pools, hand over."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from prometheus_client import REGISTRY, disable_created_metrics

from workerpool.api.names import Key
from workerpool.cluster.client import POOLS, Client, ClusterError, connect
from workerpool.cluster.lease import Lease
from workerpool.cluster.watches import Watches
from workerpool.controller import server
from workerpool.controller.metrics import OperatorMetrics
from workerpool.controller.pools import Pools

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    context: str | None
    namespaces: Sequence[str]
    """Empty for all."""
    selector: str
    lease: str
    lease_namespace: str | None
    port: int
    identity_namespaces: Sequence[str]


async def run(options: Options) -> None:
    """Returns after SIGTERM or SIGINT. Raises ClusterError or LeaseLostError when it cannot go on."""
    task = asyncio.current_task()
    assert task
    # Once kopf has started, it takes these signals over and stops in its own way.
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    try:
        async with connect(options.context) as client:
            await _check_access(client, options)
            await _serve(client, options)
    except asyncio.CancelledError:
        pass
    log.info("stopped; the workers carry on at their present size")


async def _check_access(client: Client, options: Options) -> None:
    namespace = options.namespaces[0] if options.namespaces else None
    try:
        await client.request("GET", POOLS.path(namespace), query={"limit": "1", "labelSelector": options.selector})
    except ClusterError as error:
        if error.status == 404:
            raise ClusterError(404, "the CRD is not installed: run `workerpool crd | kubectl apply -f -`") from None
        if error.status != 429:  # Busy, but there.
            raise


async def _serve(client: Client, options: Options) -> None:
    # A restarted container keeps its pod's name, and so takes its own lease back without waiting.
    identity = socket.gethostname() if client.in_cluster else f"{socket.gethostname()}-{os.getpid()}"
    lease = Lease(client, Key(options.lease_namespace or client.namespace, options.lease), identity)
    pools = Pools(client.fenced(lease.seconds_to_write), options.selector, options.identity_namespaces)
    disable_created_metrics()  # type: ignore[no-untyped-call]
    metrics = OperatorMetrics(pools.running, lease.held)
    REGISTRY.register(metrics)
    async with server.serve(None if client.in_cluster else "127.0.0.1", options.port, REGISTRY):
        timing = asyncio.create_task(metrics.time_the_loop())
        try:
            await lease.acquire()
            await _lead(lease, pools, Watches(client, pools.stores, options.namespaces))
        finally:
            timing.cancel()


async def _lead(lease: Lease, pools: Pools, watches: Watches) -> None:
    lost = asyncio.Event()
    renewing = asyncio.create_task(lease.keep())
    renewing.add_done_callback(lambda _: lost.set())

    async def hand_over() -> None:
        await pools.stop()
        if renewing.cancel():
            await lease.release()

    try:
        await watches.fill()
        log.info("watching %d pools", len(pools.running()))
        await watches.run(stop=lost, cleanup=hand_over)
    finally:
        await hand_over()
    if renewing.done() and not renewing.cancelled():
        renewing.result()
