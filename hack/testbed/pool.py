"""A WorkerPool of example workers: building it, changing it and looking at it."""

from typing import Any

import pykube

from hack.images import image
from hack.testbed.cluster import Cluster, Manifest
from hack.testbed.jobs import GROUP, Queue
from hack.testbed.pods import PodWatch, WorkerPod
from hack.testbed.waiting import wait_until


class WorkerPool(pykube.objects.NamespacedAPIObject):
    version = "workerpool.dev/v1alpha1"
    endpoint = "workerpools"
    kind = "WorkerPool"


def merged(base: Manifest, changes: Manifest) -> Manifest:
    """Apply a JSON merge patch: mappings merge, None removes, and anything else replaces."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key, {}), value) if isinstance(value, dict) else value
    return result


def worker_template(queue: Queue, *, version: str = "1", concurrency: int = 1, **container: Any) -> Manifest:
    env = {"REDIS_URL": queue.broker.url, "STREAM": queue.stream, "CONCURRENCY": concurrency, "VERSION": version}
    worker = {
        "name": "worker",
        "image": image("examples/worker"),
        "imagePullPolicy": "Never",
        "env": [{"name": name, "value": str(value)} for name, value in env.items()],
    }
    return {"spec": {"automountServiceAccountToken": False, "containers": [worker | container]}}


def pool_manifest(name: str, queue: Queue, **spec: Any) -> Manifest:
    """A pool that rolls out quickly, with `spec` merged over it."""
    defaults = {
        "source": {"redisStreams": {"url": queue.broker.url, "streams": [queue.stream], "group": GROUP}},
        "scaling": {"maxReplicas": 8},
        "drain": {"timeout": "10m"},
        "rollout": {"minReadySeconds": 1},
        "template": worker_template(queue, concurrency=spec.get("concurrency", 1)),
    }
    return {
        "apiVersion": WorkerPool.version,
        "kind": WorkerPool.kind,
        "metadata": {"name": name},
        "spec": merged(defaults, spec),
    }


class Pool:
    def __init__(self, cluster: Cluster, watch: PodWatch, name: str, queue: Queue) -> None:
        self.cluster = cluster
        self.name = name
        self.queue = queue
        self._watch = watch
        self._history_start = 0

    def get(self) -> WorkerPool:
        return self.cluster.objects(WorkerPool).get_by_name(self.name)

    def patch(self, **spec: Any) -> None:
        self.get().patch({"spec": spec})

    def release(self, version: str, **container: Any) -> None:
        concurrency = self.get().obj["spec"].get("concurrency", 1)
        self.patch(template=worker_template(self.queue, version=version, concurrency=concurrency, **container))

    def delete(self) -> None:
        if pool := self.cluster.objects(WorkerPool).get_or_none(name=self.name):
            pool.delete()

    @property
    def status(self) -> Manifest:
        return self.get().obj.get("status", {})

    def condition(self, kind: str) -> Manifest:
        """Empty if the pool has no such condition, or its status is about an earlier spec."""
        pool = self.get().obj
        status = pool.get("status", {})
        if status.get("observedGeneration") != pool["metadata"]["generation"]:
            return {}
        return next((condition for condition in status.get("conditions", []) if condition["type"] == kind), {})

    def deployments(self) -> list[pykube.Deployment]:
        return [
            deployment
            for deployment in self.cluster.objects(pykube.Deployment)
            if any(owner["name"] == self.name for owner in deployment.metadata.get("ownerReferences", []))
        ]

    def events(self) -> list[Manifest]:
        about = {"involvedObject.kind": WorkerPool.kind, "involvedObject.name": self.name}
        return [event.obj for event in self.cluster.objects(pykube.Event).filter(field_selector=about)]

    @property
    def pods(self) -> list[WorkerPod]:
        """Pending, running and terminating pods."""
        return list(self._history()[-1].values())

    @property
    def serving(self) -> set[str]:
        return {pod.name for pod in self.pods if pod.serving}

    @property
    def draining(self) -> set[str]:
        return {pod.name for pod in self.pods if pod.draining}

    @property
    def peak_pods(self) -> int:
        """Terminating pods included."""
        return max(map(len, self._history()))

    @property
    def fewest_serving(self) -> int:
        return min(sum(pod.serving for pod in pods.values()) for pods in self._history())

    @property
    def pods_seen(self) -> set[str]:
        return set().union(*self._history())

    def forget_history(self) -> None:
        """Make `peak_pods`, `fewest_serving` and `pods_seen` count from now."""
        self._history_start = len(self._watch.history(self.name)) - 1

    def _history(self) -> list[dict[str, WorkerPod]]:
        return self._watch.history(self.name)[self._history_start :]

    def wait_for_condition(self, kind: str, status: str = "True", *, saying: str = "") -> Manifest:
        def met() -> Manifest | None:
            condition = self.condition(kind)
            return condition if condition.get("status") == status and saying in condition["message"] else None

        return wait_until(met, f"{self.name} has {kind}={status} {saying}".strip())

    def wait_for_pods(self, count: int, *, version: str | None = None, timeout: float = 180) -> set[str]:
        """Wait until there are exactly this many pods, all serving, and return their names."""

        def met() -> bool:
            pods = self.pods
            return len(pods) == count and all(pod.serving and version in (None, pod.version) for pod in pods)

        wait_until(met, f"{self.name} has just {count} pods, of version {version or 'any'}", timeout=timeout)
        return self.serving

    def wait_for_running_jobs(self, count: int) -> None:
        wait_until(lambda: len(self.queue.log().unfinished) == count, f"{self.name} runs {count} jobs")

    def wait_for_done_jobs(self, count: int) -> None:
        wait_until(lambda: len(self.queue.log().done) >= count, f"{self.name} has done {count} jobs")

    def wait_until_stable(self) -> None:
        """Wait until the spec's revision is the stable one, and the only one."""

        def met() -> bool:
            status = self.status
            rolled_out = status.get("currentRevision") == status.get("updateRevision")
            return rolled_out and self.condition("Ready").get("status") == "True" and len(self.deployments()) == 1

        wait_until(met, f"{self.name} has rolled out")
