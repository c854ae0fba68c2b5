"""Temporal's development server in the cluster, with the namespace `default`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hack.images import image
from hack.testbed.cluster import Cluster
from hack.testbed.service import run_service

PORT = 7233


@dataclass(frozen=True)
class Temporal:
    address: str
    """host:port, as pods of the same namespace know it."""
    local_address: str

    @property
    def url(self) -> str:
        return f"grpc://{self.address}"


@contextmanager
def run_temporal(cluster: Cluster, name: str = "temporal") -> Iterator[Temporal]:
    with run_service(cluster, name, PORT, {"image": image("hack/containers/temporal")}) as (_, port):
        yield Temporal(f"{name}:{PORT}", f"127.0.0.1:{port}")
