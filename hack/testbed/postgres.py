"""PostgreSQL in the cluster. It trusts every user, with any password or none."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hack.images import image
from hack.testbed.cluster import Cluster
from hack.testbed.service import run_service

PORT = 5432


@dataclass(frozen=True)
class Postgres:
    url: str
    """As pods of the same namespace know it."""
    local_url: str


@contextmanager
def run_postgres(cluster: Cluster, name: str = "postgres") -> Iterator[Postgres]:
    container = {
        "image": image("hack/containers/postgres"),
        "readinessProbe": {
            "exec": {"command": ["pg_isready", "-h", "127.0.0.1"]},
            "periodSeconds": 3,
            "timeoutSeconds": 30,
        },
    }
    with run_service(cluster, name, PORT, container) as (_, port):
        yield Postgres(
            f"postgresql://postgres@{name}:{PORT}/postgres", f"postgresql://postgres@127.0.0.1:{port}/postgres"
        )
