"""A server in the cluster: one pod, a Service of the same name, and a way in from here."""

from collections.abc import Iterator
from contextlib import contextmanager

import pykube

from hack.testbed.cluster import Cluster, Manifest
from hack.testbed.waiting import wait_until


@contextmanager
def run_service(cluster: Cluster, name: str, port: int, container: Manifest) -> Iterator[tuple[pykube.Pod, int]]:
    """Yield the pod once it is ready, and the local port that leads to it."""
    labels = {"broker": name}
    probe = {"tcpSocket": {"port": port}, "periodSeconds": 2, "failureThreshold": 30}
    service = cluster.create(pykube.Service, name, spec={"selector": labels, "ports": [{"port": port}]})
    pod = cluster.create(
        pykube.Pod,
        name,
        metadata={"name": name, "namespace": cluster.namespace, "labels": labels},
        spec={
            "containers": [{"name": name, "readinessProbe": probe} | container],
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
        },
    )
    try:
        wait_until(lambda: cluster.objects(pykube.Pod).get_by_name(name).ready, f"pod {name} is ready")
        with cluster.port_forward(f"pod/{name}", port) as local_port:
            yield pod, local_port
    finally:
        pod.delete()
        service.delete()
