"""The operator as a process on this machine, where it can be frozen and killed, with the chart's service account."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pykube
import requests

from hack.testbed.cluster import Cluster
from hack.testbed.installation import metric_values
from hack.testbed.proxy import Proxy
from hack.testbed.waiting import wait_until


class LocalOperator:
    """It needs the chart installed with `replicas=0`, as the release "workerpool"."""

    process: subprocess.Popen[bytes]

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.proxy = Proxy(cluster)
        self._cluster = cluster
        self._folder = folder
        self._token_owner: pykube.objects.APIObject | None = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def start(self, *arguments: str, direct: bool) -> None:
        self.rotate_token()
        real = self._cluster.api.config.cluster
        server = {"server": real["server"], "certificate-authority": real["certificate-authority"].filename()}
        context = {"cluster": "test", "user": "operator", "namespace": self._cluster.namespace}
        kubeconfig = {
            "clusters": [{"name": "test", "cluster": server if direct else {"server": self.proxy.url}}],
            "users": [{"name": "operator", "user": {"tokenFile": str(self._folder / "token")}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        (self._folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        environment = {"PATH": os.environ["PATH"], "KUBECONFIG": str(self._folder / "kubeconfig")}
        options = [f"--namespace={self._cluster.namespace}", "--lease=workerpool", f"--port={self.port}", *arguments]
        with (self._folder / "log").open("w") as log:
            command = [sys.executable, "-m", "workerpool", "operator", *options]
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def rotate_token(self) -> None:
        """Write a new token where the old one was, as the kubelet does, and revoke the old one."""
        owner = self._cluster.create(pykube.Secret, f"token-{secrets.token_hex(3)}")
        bound = ["--bound-object-kind=Secret", f"--bound-object-name={owner.name}", "--duration=24h"]
        (self._folder / "new-token").write_text(self._cluster.kubectl("create", "token", "workerpool", *bound).strip())
        (self._folder / "new-token").rename(self._folder / "token")
        if self._token_owner:
            self._token_owner.delete()
        self._token_owner = owner

    def log(self) -> str:
        return (self._folder / "log").read_text()

    def get(self, path: str, timeout: float = 30) -> str | None:
        """None if there is no answer."""
        with requests.Session() as session:
            session.trust_env = False
            try:
                return session.get(f"http://127.0.0.1:{self.port}{path}", timeout=timeout).text
            except (requests.ConnectionError, requests.Timeout):
                return None

    def metric(self, name: str, **labels: str) -> list[float]:
        return metric_values(self.get("/metrics") or "", name, **labels)

    def wait_until_leading(self) -> None:
        wait_until(lambda: "watching" in self.log(), "the operator leads", timeout=240)

    def wait_until_standing_by(self) -> None:
        wait_until(lambda: "standing by" in self.log(), "the operator stands by", timeout=240)


@contextmanager
def local_operator(cluster: Cluster, *arguments: str, direct: bool = False) -> Iterator[LocalOperator]:
    """Its requests go through `proxy`, unless they are to be `direct`."""
    with ExitStack() as stack:
        operator = LocalOperator(cluster, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(operator.proxy.running())
        operator.start(*arguments, direct=direct)
        try:
            yield operator
        except AssertionError as error:
            error.add_note(f"--- log of operator {operator.process.pid}\n{operator.log()[-6000:]}")
            raise
        finally:
            operator.process.kill()
            operator.process.wait()
