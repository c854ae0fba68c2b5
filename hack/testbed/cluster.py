"""The test cluster, known only by the kubeconfig in WORKERPOOL_TEST_KUBECONFIG."""

import fcntl
import os
import re
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pykube
import yaml

from hack.host import ROOT
from hack.testbed.waiting import wait_until
from hack.tools import tool

CRD = ROOT / "crds" / "workerpools.yaml"
ADMISSION_POLICY = ROOT / "charts" / "workerpool" / "files" / "admission-policy.yaml"

Manifest = dict[str, Any]


class CommandFailed(Exception):
    pass


class Cluster:
    """A client whose commands default to one namespace."""

    def __init__(self, namespace: str) -> None:
        kubeconfig = os.environ.get("WORKERPOOL_TEST_KUBECONFIG")
        if not kubeconfig:
            raise RuntimeError(
                "WORKERPOOL_TEST_KUBECONFIG is not set, and your own kube context is never used. "
                "Run this through `make e2e` or `uv run python -m hack.cluster run -- COMMAND`."
            )
        self.kubeconfig = Path(kubeconfig)
        self.namespace = namespace
        self.api = pykube.HTTPClient(pykube.KubeConfig.from_file(kubeconfig), timeout=60)
        self.api.session.trust_env = False  # The cluster is local, whatever proxy the environment names.

    def objects(self, kind: type[pykube.objects.APIObject]) -> pykube.query.Query:
        return kind.objects(self.api, namespace=self.namespace)

    def create(self, kind: type[pykube.objects.APIObject], name: str, **fields: Any) -> pykube.objects.APIObject:
        metadata = {"name": name, "namespace": self.namespace}
        created = kind(self.api, {"apiVersion": kind.version, "kind": kind.kind, "metadata": metadata, **fields})
        created.create()
        return created

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        return _run(self.command("kubectl", *arguments), stdin)

    def helm(self, *arguments: str, stdin: str | None = None) -> str:
        return _run(self.command("helm", *arguments), stdin)

    def apply(self, *manifests: Manifest) -> str:
        return self.kubectl("apply", "--filename=-", stdin=yaml.safe_dump_all(manifests))

    @contextmanager
    def crd_lock(self) -> Iterator[None]:
        """Held while changing the CRD, which every run on this cluster shares."""
        with self.kubeconfig.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def install_crd(self) -> None:
        wanted = yaml.load(CRD.read_text(), yaml.CSafeLoader)
        name = wanted["metadata"]["name"]
        with self.crd_lock():
            self.kubectl("apply", f"--filename={ADMISSION_POLICY}")
            installed = pykube.CustomResourceDefinition.objects(self.api).get_or_none(name=name)
            if installed is None or installed.obj["spec"]["versions"] != wanted["spec"]["versions"]:
                self.kubectl("apply", f"--filename={CRD}")
                # `kubectl wait` fails on a CRD that has no conditions yet.
                wait_until(lambda: self._crd_is_established(name), "the CRD is established")

    def _crd_is_established(self, name: str) -> bool:
        status = pykube.CustomResourceDefinition.objects(self.api).get_by_name(name).obj.get("status", {})
        return any((each["type"], each["status"]) == ("Established", "True") for each in status.get("conditions") or ())

    @contextmanager
    def port_forward(self, target: str, port: int) -> Iterator[int]:
        """Yield a local port that leads to `target`, such as "service/redis". On kind, pod IPs are out of reach."""
        command = self.command("kubectl", "port-forward", "--address=127.0.0.1", target, f":{port}")
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            assert process.stdout
            try:
                greeting = process.stdout.readline()
                if not (forwarding := re.match(r"Forwarding from 127\.0\.0\.1:(\d+)", greeting)):
                    raise CommandFailed(f"kubectl port-forward {target}: {greeting}")
                # It prints a line for each connection, and would block on a full pipe.
                threading.Thread(target=process.stdout.read, daemon=True).start()
                yield int(forwarding[1])
            finally:
                process.kill()

    def command(self, program: str, *arguments: str) -> list[str]:
        return [str(tool(program)), f"--kubeconfig={self.kubeconfig}", f"--namespace={self.namespace}", *arguments]


def _run(command: list[str], stdin: str | None) -> str:
    # Variables such as HELM_KUBEAPISERVER would win over the kubeconfig.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HELM_KUBE")}
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300, env=environment)
    if result.returncode:
        raise CommandFailed(f"{' '.join(command)}\n{result.stderr}")
    return result.stdout
