"""Pools for an operator that runs on this machine. Their pods are made but never run, so they cost next to nothing."""

from contextlib import contextmanager

from hack.testbed import open_namespace
from hack.testbed.installation import Installation
from hack.testbed.pool import WorkerPool
from tests.support.pools import spec_body

UNSCHEDULED = {"spec": {"schedulerName": "none", "containers": [{"name": "worker", "image": "localhost/unused:1"}]}}


@contextmanager
def namespace_with_roles(purpose):
    with open_namespace(purpose) as cluster:
        Installation(cluster).install(replicas=0)
        yield cluster


def create_pool(cluster, name, source=None, **fields):
    return cluster.create(WorkerPool, name, spec=spec_body(source=source, template=UNSCHEDULED, **fields))


def stream_at(port, stream, database=0):
    return {"redisStreams": {"url": f"redis://127.0.0.1:{port}/{database}", "streams": [stream], "group": "workers"}}
