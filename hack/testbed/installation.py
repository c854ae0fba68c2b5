"""The operator, installed from the chart and running under its own RBAC."""

import re
from pathlib import Path
from typing import Any

import pykube
import yaml
from prometheus_client.parser import text_string_to_metric_families

from hack.host import ROOT
from hack.images import image
from hack.testbed.cluster import Cluster, CommandFailed
from hack.testbed.pool import merged
from hack.testbed.waiting import wait_until

CHART = ROOT / "charts" / "workerpool"
ERROR = re.compile(r'"(level|severity)": ?"(?i:error|critical|fatal)"|Traceback \(most recent call last\)')


class Installation:
    def __init__(self, cluster: Cluster, release: str = "workerpool") -> None:
        self.cluster = cluster
        self.release = release
        self._logs: dict[str, list[str]] = {}
        self._lines_checked: dict[str, int] = {}

    def install(self, *options: str, chart: Path = CHART, **values: Any) -> None:
        """Install or upgrade, for this namespace only unless `values` say otherwise. `options` go to Helm."""
        repository, _, tag = ("unused:1" if values.get("replicas") == 0 else image("operator")).rpartition(":")
        defaults = {
            "fullnameOverride": self.release,
            "image": {"repository": repository, "tag": tag, "pullPolicy": "Never"},
            "watchNamespaces": [self.cluster.namespace],
            "crds": {"install": False},
            "resources": {"requests": {"cpu": "10m"}},
        }
        chosen = yaml.safe_dump(merged(defaults, values))
        self.cluster.helm("upgrade", "--install", self.release, str(chart), "--values=-", *options, stdin=chosen)

    def uninstall(self) -> None:
        self.log()
        self.cluster.helm("uninstall", self.release, "--ignore-not-found")

    def pods(self) -> list[pykube.Pod]:
        return list(self.cluster.objects(pykube.Pod).filter(selector={"app.kubernetes.io/instance": self.release}))

    def leader(self) -> pykube.Pod:
        def holder() -> pykube.Pod | None:
            name = self.cluster.kubectl("get", f"lease/{self.release}", "--output=jsonpath={.spec.holderIdentity}")
            serving = (pod for pod in self.pods() if pod.ready and "deletionTimestamp" not in pod.metadata)
            return next((pod for pod in serving if pod.name == name), None)

        return wait_until(holder, "an operator leads", timeout=240)

    def metric(self, name: str, **labels: str) -> list[float]:
        """The leader's."""
        path = f"/api/v1/namespaces/{self.cluster.namespace}/pods/{self.leader().name}:8080/proxy/metrics"
        return metric_values(self.cluster.kubectl("get", f"--raw={path}"), name, **labels)

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            pods = self.pods()
            return bool(pods) and all(pod.ready and "deletionTimestamp" not in pod.metadata for pod in pods)

        wait_until(ready, "the operator is ready", timeout=240)

    def stop(self) -> None:
        self.log()
        self._scale(0)
        wait_until(lambda: not self.pods(), "the operator is gone")

    def start(self) -> None:
        self._scale(1)
        self.wait_until_ready()

    def kill(self) -> None:
        """SIGKILL the operator, and wait until the kubelet has noticed. The kubelet then restarts it."""
        pod = self.leader()
        container = _container(pod)["containerID"]
        # Deleting the pod would send SIGTERM first, and PID 1 ignores a SIGKILL from inside its own container.
        # The kernel's is not ignored, and comes once a process is past its CPU limit.
        script = "import resource; resource.prlimit(1, resource.RLIMIT_CPU, (0, 0))"
        try:
            self.cluster.kubectl("exec", pod.name, "--", "python", "-c", script)
        except CommandFailed as error:
            if "exit code 137" not in str(error):  # The script may die with the container.
                raise

        def killed() -> bool:
            pod.reload()
            ends = [_container(pod)[state].get("terminated", {}) for state in ("state", "lastState")]
            return any((end.get("containerID"), end.get("exitCode")) == (container, 137) for end in ends)

        wait_until(killed, "the operator has been killed")

    def log(self) -> list[str]:
        """The lines of every container seen so far, including those that have since gone."""
        for pod in self.pods():
            status = _container(pod)
            current = status.get("containerID") if "waiting" not in status.get("state", {}) else None
            previous = status.get("lastState", {}).get("terminated", {}).get("containerID")
            for container in filter(None, (previous, current)):
                try:
                    self._logs[container] = pod.logs(previous=container != current).splitlines()
                except OSError:  # It went away in the meantime.
                    continue
        return [line for lines in self._logs.values() for line in lines]

    def new_errors(self) -> list[str]:
        """The errors and tracebacks logged since the last call."""
        self.log()
        errors = []
        for container, lines in self._logs.items():
            errors += filter(ERROR.search, lines[self._lines_checked.get(container, 0) :])
            self._lines_checked[container] = len(lines)
        return errors

    def _scale(self, replicas: int) -> None:
        self.cluster.objects(pykube.Deployment).get_by_name(self.release).patch({"spec": {"replicas": replicas}})


def metric_values(scrape: str, name: str, **labels: str) -> list[float]:
    lines = "\n".join(line for line in scrape.splitlines() if line.startswith((f"{name}{{", f"{name} ")))
    samples = (sample for family in text_string_to_metric_families(lines) for sample in family.samples)
    return [sample.value for sample in samples if labels.items() <= sample.labels.items()]


def _container(pod: pykube.Pod) -> dict[str, Any]:
    return pod.obj["status"].get("containerStatuses", [{}])[0]
