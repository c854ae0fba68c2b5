"""A watch on a namespace's worker pods, which sees every peak that polling would miss."""

import json
import threading
import time
from collections import defaultdict
from dataclasses import dataclass

import requests

from hack.testbed.cluster import Cluster, Manifest

POOL_LABEL = "workerpool.dev/pool"
REVISION_LABEL = "workerpool.dev/revision"


@dataclass(frozen=True)
class WorkerPod:
    name: str
    revision: str
    version: str
    """The example worker's VERSION."""
    ready: bool
    draining: bool
    manifest: Manifest

    @property
    def serving(self) -> bool:
        return self.ready and not self.draining

    @classmethod
    def parse(cls, pod: Manifest) -> "WorkerPod":
        conditions = {condition["type"]: condition["status"] for condition in pod["status"].get("conditions", [])}
        env = {variable["name"]: variable.get("value") for variable in pod["spec"]["containers"][0].get("env", [])}
        return cls(
            name=pod["metadata"]["name"],
            revision=pod["metadata"]["labels"].get(REVISION_LABEL, ""),
            version=env.get("VERSION") or "",
            ready=conditions.get("Ready") == "True",
            draining="deletionTimestamp" in pod["metadata"],
            manifest=pod,
        )


class PodWatch:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = Cluster(cluster.namespace)  # A requests session is for one thread.
        self._history: dict[str, list[dict[str, WorkerPod]]] = defaultdict(lambda: [{}])
        self._closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed = True

    def history(self, pool: str) -> list[dict[str, WorkerPod]]:
        """The pool's unfinished pods by name, after each change."""
        assert self._thread.is_alive(), "the pod watch has ended, so its counts cannot be trusted"
        return list(self._history[pool])

    def _run(self) -> None:
        while not self._closed:
            try:
                self._list_and_watch()
            except requests.RequestException:
                time.sleep(1)

    def _list_and_watch(self) -> None:
        api, namespace = self._cluster.api, self._cluster.namespace
        query = {"labelSelector": POOL_LABEL, "fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
        response = api.get(url="pods", namespace=namespace, params=query)
        response.raise_for_status()
        listing = response.json()
        pools: dict[str, dict[str, WorkerPod]] = {pool: {} for pool in list(self._history)}
        for pod in listing["items"]:
            pools.setdefault(pod["metadata"]["labels"][POOL_LABEL], {})[pod["metadata"]["name"]] = WorkerPod.parse(pod)
        for pool, pods in pools.items():
            self._history[pool].append(pods)

        query |= {"watch": "true", "resourceVersion": listing["metadata"]["resourceVersion"]}
        with api.get(url="pods", namespace=namespace, params=query, stream=True, timeout=None) as response:
            response.raise_for_status()
            for event in map(json.loads, response.iter_lines(chunk_size=None)):
                if self._closed or event["type"] == "ERROR":
                    return
                pod = WorkerPod.parse(event["object"])
                history = self._history[pod.manifest["metadata"]["labels"][POOL_LABEL]]
                pods = history[-1] | {pod.name: pod}
                if event["type"] == "DELETED":
                    del pods[pod.name]
                history.append(pods)
