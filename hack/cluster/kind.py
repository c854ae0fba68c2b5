"""A kind cluster, for machines where Docker runs."""

import subprocess
from functools import cache
from pathlib import Path

import yaml

from hack.cluster.base import Cluster
from hack.cluster.settings import MAX_PODS, POD_NETWORK
from hack.host import SetupError, locked, run, say
from hack.recipe import Recipe
from hack.tools import KUBERNETES_VERSION, tool

CONFIG = {
    "apiVersion": "kind.x-k8s.io/v1alpha4",
    "kind": "Cluster",
    "networking": {"podSubnet": POD_NETWORK},
    "kubeadmConfigPatches": [f"kind: KubeletConfiguration\nmaxPods: {MAX_PODS}\n"],
}


def _succeeds(*command: str) -> bool:
    try:
        run(*command, timeout=30)
    except (OSError, SetupError, subprocess.TimeoutExpired):
        return False
    return True


@cache
def docker_runs() -> bool:
    """Whether an engine answers: the client alone is often installed."""
    return _succeeds("docker", "ps", "--quiet")


class KindCluster(Cluster):
    def provide(self, recipe: Recipe) -> str:
        reference = recipe.reference()
        with locked(f"image-{recipe.name}"):
            if not _succeeds("docker", "exec", self._node, "crictl", "inspecti", reference):
                say(f"Building {reference}")
                with recipe.context() as context:
                    run("docker", "build", "--tag", reference, context)
                self._kind("load", "docker-image", reference)
        return reference

    @property
    def _node(self) -> str:
        return f"workerpool-{self.name}-control-plane"

    def _is_alive(self) -> bool:
        return _succeeds("docker", "exec", self._node, "true")

    def _start(self) -> None:
        say(f"Starting the kind cluster {self.name!r}")
        self._stop()  # a node whose state folder was deleted
        options = [f"--image=kindest/node:v{KUBERNETES_VERSION}", "--config=-", "--wait=5m"]
        self._kind("create", "cluster", "--kubeconfig", self.kubeconfig, *options, input=yaml.safe_dump(CONFIG))

    def _stop(self) -> None:
        self._kind("delete", "cluster", "--kubeconfig", self.kubeconfig)

    def _kind(self, *arguments: str | Path, **options: str) -> None:
        run(tool("kind"), *arguments, f"--name=workerpool-{self.name}", **options)
