"""A real cluster made of plain processes in their own namespaces, for Linux machines with no Docker."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from hack import buildah
from hack.cluster import cgroups, settings
from hack.cluster.base import Cluster
from hack.host import HOST_NETWORK, ROOT, SetupError, is_root_on_linux, locked, run, say
from hack.recipe import Recipe, digest, recipe_of
from hack.tools import debian, tool

NODE_PACKAGES = ("conntrack", "containerd", "containernetworking-plugins", "iptables", "runc")
START_TIMEOUT_SECONDS = 180


class ControlPlane(Cluster):
    """etcd, the API server and the controllers. With no node, pods are created but stay Pending."""

    _needs = "a control plane made of plain processes needs root on Linux"

    def exists(self) -> bool:
        return (self.state / "programs").exists()

    def processes(self) -> list[psutil.Process]:
        return self._init().children()

    def provide(self, recipe: Recipe) -> str:
        raise SetupError(f"the cluster {self.name!r} has no node to load an image into")

    @contextmanager
    def api_server_stopped(self) -> Iterator[None]:
        """Kill the API server for the length of the block. It is ready again on return."""
        (self.state / "programs/kube-apiserver.json").unlink()
        try:
            for server in [child for child in self.processes() if child.name() == "kube-apiserver"]:
                server.kill()
                server.wait()
            yield
        finally:
            self._start_api_server()

    def restart_api_server(self) -> None:
        with self.api_server_stopped():
            pass

    def _ensure(self) -> None:
        if not is_root_on_linux():
            raise SetupError(self._needs)
        super()._ensure()

    def _start(self) -> None:
        debian("iproute2")
        (self.state / "programs").mkdir()
        (self.state / "log").mkdir()
        settings.write_credentials(self.state)
        say(f"Starting the cluster {self.name!r} in its own namespaces, with logs in {self.state / 'log'}")
        unshare = "unshare --net --mount --pid --uts --ipc --fork --kill-child --mount-proc"
        with (self.state / "log/init.log").open("w") as log:
            # setsid forks, so that the cluster is nobody's child and outlives the terminal.
            subprocess.run(
                ["setsid", "--fork", *unshare.split(), sys.executable, "-m", "hack.cluster.init", self.state],
                cwd=self.state,
                env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "PYTHONPATH": str(ROOT)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                check=True,
            )
        self._wait_for("the first process", self._init, timeout=20)
        self._start_api_server()
        self._launch(settings.controllers())
        self._wait_for("the controllers", lambda: self._kubectl("get", "serviceaccount/default"))

    def _start_api_server(self) -> None:
        self._launch(settings.storage_and_api())
        self._wait_for("the API server", lambda: self._kubectl("get", "--raw=/readyz"))

    def _stop(self) -> None:
        with suppress(SetupError, psutil.NoSuchProcess):
            init = self._init()
            init.kill()
            # The kernel lets process 1 end only after every other process of its namespace.
            while init.is_running() and init.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
        cgroups.remove(self._cgroup)

    def _is_alive(self) -> bool:
        with suppress(SetupError):
            return bool(self._init())
        return False

    def _init(self) -> psutil.Process:
        """Found by its command line, since a recorded process id may have passed to another process."""
        for pid in psutil.pids():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.cmdline()[1:] == ["-m", "hack.cluster.init", str(self.state)]:
                    return process
        raise SetupError(f"the cluster {self.name!r} is not running")

    @property
    def _cgroup(self) -> str:
        # A kubelet kills the pods in its group that it does not know, so namesakes in two caches must not share one.
        return f"workerpool-{self.name}-{digest(self.state)}"

    @contextmanager
    def _network(self) -> Iterator[None]:
        """Move this thread into the cluster's network, and with it the threads and processes that it starts."""
        with (
            Path("/proc/thread-self/ns/net").open() as outside,
            Path(f"/proc/{self._init().pid}/ns/net").open() as inside,
        ):
            way_out = f"/proc/{os.getpid()}/fd/{outside.fileno()}"
            _join_namespace(inside.fileno())
            os.environ.setdefault(HOST_NETWORK, way_out)
            try:
                yield
            finally:
                _join_namespace(outside.fileno())
                if os.environ.get(HOST_NETWORK) == way_out:
                    del os.environ[HOST_NETWORK]

    def _launch(self, commands: settings.Commands) -> None:
        for name, command in commands.items():
            draft = self.state / "programs" / name
            draft.write_text(json.dumps(command))
            draft.rename(draft.with_suffix(".json"))

    def _kubectl(self, *arguments: str) -> str:
        options = [
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.state}/kubectl-cache",
            "--request-timeout=10s",
        ]
        return run("nsenter", "--net", f"--target={self._init().pid}", tool("kubectl"), *options, *arguments)

    def _wait_for(self, what: str, check: Callable[[], object], timeout: float = START_TIMEOUT_SECONDS) -> None:
        deadline = time.monotonic() + timeout
        while True:
            try:
                check()
                return
            except SetupError as error:
                if time.monotonic() > deadline or (check != self._init and not self._is_alive()):
                    logs = run("tail", "--verbose", "--lines=8", *sorted(self.state.glob("log/*.log")))
                    raise SetupError(f"{what} did not start: {error}\n\n{logs}") from None
            time.sleep(0.4)


class NativeCluster(ControlPlane):
    """A control plane and one node: containerd, the kubelet, Services and DNS."""

    _needs = "no Docker engine answers, and a cluster without one needs root on Linux. Start Docker, or run as root."

    def provide(self, recipe: Recipe) -> str:
        reference = buildah.reference_of(recipe)
        with locked(f"image-{self.name}-{recipe.name}"):
            if not self._ctr("images", "list", "--quiet", f"name=={reference}"):
                with tempfile.TemporaryDirectory() as folder:
                    archive = Path(folder, "image.tar")
                    buildah.export(recipe, archive)
                    self._ctr("images", "import", archive)
        return reference

    def _start(self) -> None:
        super()._start()
        debian(*NODE_PACKAGES)
        pause = recipe_of("pause")
        cgroups.create(self._cgroup)
        settings.write_node_files(self.state, pause_image=buildah.reference_of(pause), cgroup=self._cgroup)
        self._launch(settings.node())
        self._wait_for("containerd", lambda: self._ctr("version"))
        self.provide(pause)
        ready = ["--for=condition=Ready", "--timeout=5s"]
        self._wait_for("the node", lambda: self._kubectl("wait", f"node/{settings.NODE_NAME}", *ready))

    def _ctr(self, *arguments: str | Path) -> str:
        socket = f"/proc/{self._init().pid}/root/run/containerd/containerd.sock"
        return run("ctr", f"--address={socket}", "--namespace=k8s.io", *arguments)


def _join_namespace(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, 0):  # os.setns needs Python 3.12
        raise SetupError(f"cannot enter the cluster's network: {os.strerror(ctypes.get_errno())}")
