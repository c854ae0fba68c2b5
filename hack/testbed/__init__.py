"""What the e2e tests, the demo and the benchmarks share: a namespace with Redis and the chart's operator.

with open_testbed("demo") as bed:
    pool = bed.pool("reports", scaling={"maxReplicas": 20})
    pool.queue.send(40, seconds=10)
    pool.wait_for_done_jobs(40)
    print(pool.peak_pods, pool.queue.log().wait_percentile(95))
"""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import pykube
import redis
import yaml

from hack.testbed.broker import Broker, run_redis
from hack.testbed.cluster import Cluster, Manifest
from hack.testbed.installation import Installation
from hack.testbed.jobs import Queue
from hack.testbed.pods import PodWatch
from hack.testbed.pool import Pool, WorkerPool, pool_manifest
from hack.testbed.waiting import wait_until


@dataclass
class Bed:
    cluster: Cluster
    broker: Broker
    operator: Installation
    watch: PodWatch
    pools: list[Pool] = field(default_factory=list)

    def queue(self, stream: str) -> Queue:
        queue = Queue(self.broker, stream)
        queue.create()
        return queue

    def pool(self, name: str, queue: Queue | None = None, **spec: Any) -> Pool:
        """Create a pool of example workers, by default on a new stream of the same name."""
        queue = queue or self.queue(name)
        return self.create(pool_manifest(name, queue, **spec), queue)

    def create(self, manifest: Manifest, queue: Queue) -> Pool:
        metadata = manifest["metadata"] | {"namespace": self.cluster.namespace}
        WorkerPool(self.cluster.api, manifest | {"metadata": metadata}).create()
        return self.track(metadata["name"], queue)

    def track(self, name: str, queue: Queue) -> Pool:
        """Take charge of a pool that was created some other way."""
        self.pools.append(Pool(self.cluster, self.watch, name, queue))
        return self.pools[-1]

    def remove_pools(self) -> None:
        while self.pools:
            pool = self.pools.pop()
            pool.delete()
            with suppress(redis.RedisError):  # A test may have killed this queue's broker.
                pool.queue.finish_all()

    def describe(self) -> str:
        """What a person needs in order to see why a wait failed."""
        sections = {"pods": self.cluster.kubectl("get", "workerpools,deployments,pods")}
        for pool in self.pools:
            if found := self.cluster.objects(WorkerPool).get_or_none(name=pool.name):
                sections[f"status of {pool.name}"] = yaml.safe_dump(found.obj.get("status"), width=200)
            sections[f"events of {pool.name}"] = "\n".join(
                f"{event.get('lastTimestamp')} {event['type']} {event['reason']}: {event['message']}"
                for event in pool.events()
            )
            with suppress(redis.RedisError):
                sections[f"unfinished jobs of {pool.name}"] = "\n".join(map(str, pool.queue.log().unfinished))
        sections["operator log"] = "\n".join(self.operator.log()[-40:])
        return "\n".join(f"--- {title}\n{text}" for title, text in sections.items())


@contextmanager
def open_namespace(purpose: str) -> Iterator[Cluster]:
    cluster = Cluster(f"{purpose}-{secrets.token_hex(3)}")
    cluster.install_crd()
    namespace = pykube.Namespace(cluster.api, {"metadata": {"name": cluster.namespace}})
    namespace.create()
    try:
        accounts = cluster.objects(pykube.ServiceAccount)
        wait_until(lambda: accounts.get_or_none(name="default"), "the namespace admits pods")
        yield cluster
    finally:
        namespace.delete()


@contextmanager
def open_testbed(purpose: str, *, install: bool = True, **chart_values: Any) -> Iterator[Bed]:
    """Set up a new namespace, and delete it afterwards. With `install=False` no operator watches it."""
    with ExitStack() as stack:
        cluster = stack.enter_context(open_namespace(purpose))
        operator = Installation(cluster)
        if install:
            operator.install(**chart_values)
        broker = stack.enter_context(run_redis(cluster))
        bed = Bed(cluster, broker, operator, stack.enter_context(closing(PodWatch(cluster))))
        stack.callback(bed.remove_pools)
        try:
            if install:
                operator.wait_until_ready()
            yield bed
        except AssertionError as error:
            error.add_note(bed.describe())
            raise
