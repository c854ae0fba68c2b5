"""Redis in the cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pykube
import redis

from hack.images import image
from hack.testbed.cluster import Cluster
from hack.testbed.waiting import wait_until

PORT = 6379


@dataclass(frozen=True)
class Broker:
    name: str
    client: redis.Redis
    pod: pykube.Pod

    @property
    def url(self) -> str:
        """As pods of the same namespace know it."""
        return f"redis://{self.name}:{PORT}"

    def kill(self) -> None:
        self.pod.delete()


@contextmanager
def run_redis(cluster: Cluster, name: str = "redis") -> Iterator[Broker]:
    labels = {"broker": name}
    container = {
        "name": "redis",
        "image": image("redis"),
        "command": ["redis-server", "--save", "", "--protected-mode", "no"],
        "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 2, "failureThreshold": 30},
    }
    service = cluster.create(pykube.Service, name, spec={"selector": labels, "ports": [{"port": PORT}]})
    pod = cluster.create(
        pykube.Pod,
        name,
        metadata={"name": name, "namespace": cluster.namespace, "labels": labels},
        spec={"containers": [container], "terminationGracePeriodSeconds": 1, "automountServiceAccountToken": False},
    )
    try:
        wait_until(lambda: cluster.objects(pykube.Pod).get_by_name(name).ready, f"pod {name} is ready")
        with (
            cluster.port_forward(f"pod/{name}", PORT) as port,
            redis.Redis("127.0.0.1", port, decode_responses=True, socket_timeout=60) as client,
        ):
            yield Broker(name, client, pod)
    finally:
        pod.delete()
        service.delete()
