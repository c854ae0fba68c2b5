"""What the tests may assume of any cluster."""

import fcntl
import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Self
from unittest import mock

from hack.host import CACHE, SetupError, locked, open_lock, say
from hack.recipe import Recipe
from hack.tools import tool

NAME_VARIABLE = "WORKERPOOL_CLUSTER"


class Cluster(ABC):
    """A named, disposable cluster. Its state is kept outside the checkout, so every clone finds the same one."""

    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?", name):
            raise SetupError(f"a cluster's name is up to 32 lower-case letters, digits and hyphens, not {name!r}")
        self.name = name
        self.state = CACHE / "clusters" / name
        self.kubeconfig = self.state / "kubeconfig"
        self._ready = self.state / "ready"
        self._kept = self.state / "kept"
        self._turn = f"cluster-{name}"

    def is_up(self) -> bool:
        return self._ready.exists() and self._is_alive()

    def up(self) -> None:
        """Start the cluster, unless it runs already, and keep it until `down`."""
        with locked(self._turn):
            self._ensure()
            self._kept.touch()

    def down(self) -> None:
        with locked(self._turn):
            self._remove()

    @contextmanager
    def running(self) -> Iterator[Self]:
        """Work inside the cluster, starting it if need be. Unless `up` keeps it, its last user removes it."""
        with locked(self._turn):
            self._ensure()
            users = open_lock(f"users-{self.name}")
            fcntl.flock(users, fcntl.LOCK_SH)
        try:
            with mock.patch.dict(os.environ, self._environment()), self._network():
                yield self
        finally:
            with locked(self._turn), users, suppress(BlockingIOError):
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if not self._kept.exists():
                    self._remove()

    def _environment(self) -> dict[str, str]:
        return {
            NAME_VARIABLE: self.name,
            "KUBECONFIG": str(self.kubeconfig),
            "WORKERPOOL_TEST_KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.state / "kubectl-cache"),
            "PATH": os.pathsep.join([str(tool("kubectl").parent), str(tool("helm").parent), os.environ["PATH"]]),
        }

    def _ensure(self) -> None:
        if self.is_up():
            return
        self._remove()  # whatever a killed cluster left
        self.state.mkdir(parents=True, mode=0o700)
        try:
            self._start()
        except BaseException:
            self._remove()
            raise
        self._ready.touch()

    def _remove(self) -> None:
        if self.state.exists():
            say(f"Removing the cluster {self.name!r}")
            self._ready.unlink(missing_ok=True)
            self._stop()
            shutil.rmtree(self.state)

    def _network(self) -> AbstractContextManager[None]:
        """Put the caller where the kubeconfig's address can be reached."""
        return nullcontext()

    @abstractmethod
    def provide(self, recipe: Recipe) -> str:
        """Build an image and load it, unless the node has it, and return its reference."""

    @abstractmethod
    def _is_alive(self) -> bool: ...

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _stop(self) -> None:
        """Undo `_start`, however far it got."""
