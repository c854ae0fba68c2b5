"""Redis in the cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pykube
import redis

from hack.images import image
from hack.testbed.cluster import Cluster
from hack.testbed.service import run_service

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
    container = {"image": image("redis"), "command": ["redis-server", "--save", "", "--protected-mode", "no"]}
    with (
        run_service(cluster, name, PORT, container) as (pod, port),
        redis.Redis("127.0.0.1", port, decode_responses=True, socket_timeout=60) as client,
    ):
        yield Broker(name, client, pod)
