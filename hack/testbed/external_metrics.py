"""Feeds the cluster's real HorizontalPodAutoscaler controller with the length of a queue, as KEDA would.

with external_metrics(bed.cluster, bed.broker):
    bed.cluster.apply(autoscaler(pool.get().obj, queue, jobs_per_pod=2, max_replicas=10))
"""

import base64
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pykube
import trustme

from hack.host import locked
from hack.images import image
from hack.testbed import external_metrics_server as server
from hack.testbed.broker import Broker
from hack.testbed.cluster import Cluster, CommandFailed, Manifest
from hack.testbed.jobs import Queue
from hack.testbed.waiting import wait_until

NAME = "external-metrics"
GROUP, VERSION = server.API.split("/")


def autoscaler(target: Manifest, queue: Queue, *, jobs_per_pod: int, max_replicas: int) -> Manifest:
    """The HPA that KEDA would create for `target`, with the scale-up policy that any `behavior` gives it."""
    name = target["metadata"]["name"]
    metric = {"metric": {"name": queue.stream}, "target": {"type": "AverageValue", "averageValue": str(jobs_per_pod)}}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name},
        "spec": {
            "scaleTargetRef": {"apiVersion": target["apiVersion"], "kind": target["kind"], "name": name},
            "maxReplicas": max_replicas,
            "metrics": [{"type": "External", "external": metric}],
            "behavior": {"scaleDown": {"stabilizationWindowSeconds": 300}},
        },
    }


@contextmanager
def external_metrics(cluster: Cluster, broker: Broker) -> Iterator[None]:
    """A cluster has one such API, so users take turns. It is always removed: a dead one blocks namespace deletion."""
    authority = trustme.CA()
    with ExitStack() as stack:
        for created in _start_server(cluster, broker, authority):
            stack.callback(created.delete)
        wait_until(lambda: cluster.objects(pykube.Pod).get_by_name(NAME).ready, "the metrics server is ready")
        stack.enter_context(locked(NAME))
        stack.callback(cluster.kubectl, "delete", f"apiservice/{VERSION}.{GROUP}", "--ignore-not-found")
        cluster.apply(_api_service(cluster, authority))
        wait_until(lambda: _answers(cluster), "the external metrics API answers")
        yield


def _start_server(cluster: Cluster, broker: Broker, authority: trustme.CA) -> Iterator[pykube.objects.APIObject]:
    certificate = authority.issue_cert(f"{NAME}.{cluster.namespace}.svc").private_key_and_cert_chain_pem
    files = {"server.py": Path(server.__file__).read_text(), "tls.pem": certificate.bytes().decode()}
    labels = {"app": NAME}
    container = {
        "name": "server",
        "image": image("examples/worker"),
        "command": ["python", "/server/server.py"],
        "env": [{"name": "REDIS_URL", "value": broker.url}],
        "volumeMounts": [{"name": "server", "mountPath": "/server"}],
        "readinessProbe": {"tcpSocket": {"port": server.PORT}, "periodSeconds": 2, "failureThreshold": 30},
    }
    yield cluster.create(pykube.Secret, NAME, stringData=files)
    yield cluster.create(pykube.Service, NAME, spec={"selector": labels, "ports": [{"port": server.PORT}]})
    yield cluster.create(
        pykube.Pod,
        NAME,
        metadata={"name": NAME, "namespace": cluster.namespace, "labels": labels},
        spec={
            "containers": [container],
            "volumes": [{"name": "server", "secret": {"secretName": NAME}}],
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
        },
    )


def _api_service(cluster: Cluster, authority: trustme.CA) -> Manifest:
    return {
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": f"{VERSION}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "version": VERSION,
            "service": {"namespace": cluster.namespace, "name": NAME, "port": server.PORT},
            "caBundle": base64.b64encode(authority.cert_pem.bytes()).decode(),
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        },
    }


def _answers(cluster: Cluster) -> bool:
    with suppress(CommandFailed):
        return bool(cluster.kubectl("get", f"--raw=/apis/{server.API}"))
    return False
