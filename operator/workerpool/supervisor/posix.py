"""Children on Linux and macOS. Each leads a process group of its own, which a terminal's Ctrl-C does not reach."""

from __future__ import annotations

import ctypes
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

from workerpool.supervisor.messages import Exited

assert sys.platform != "win32"

LISTEN_FD = 3
PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


class Children:
    def __init__(self, command: list[str], listener: socket.socket | None) -> None:
        self._command = command
        self._listener = listener
        self._pid = os.getpid()
        self._latest: dict[int, subprocess.Popen[bytes]] = {}
        self._awaited: set[int] = set()
        _prctl(PR_SET_CHILD_SUBREAPER, 1)

    @property
    def need_polling(self) -> bool:
        """The last of a group may not be the master's own child, and then no SIGCHLD tells of its exit."""
        return bool(self._awaited)

    def start(self, slot: int) -> None:
        self._latest[slot] = subprocess.Popen(
            self._command,
            start_new_session=True,
            preexec_fn=self._prepare_child,
            pass_fds=[LISTEN_FD] if self._listener else [],
        )

    def _prepare_child(self) -> None:
        _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != self._pid:
            os._exit(1)  # The master died before that took effect.
        if self._listener:
            # systemd's socket activation, which many servers know. Only the child can tell its own pid in time.
            os.dup2(self._listener.fileno(), LISTEN_FD)
            os.environ.update(LISTEN_FDS="1", LISTEN_PID=str(os.getpid()))

    def send(self, slot: int, number: int, *, whole_group: bool) -> None:
        child = self._latest[slot]
        with suppress(ProcessLookupError, PermissionError):
            if whole_group:
                os.killpg(child.pid, number)
            elif child.returncode is None:
                os.kill(child.pid, number)

    def kill(self, slot: int) -> None:
        self.send(slot, signal.SIGKILL, whole_group=True)

    def await_group(self, slot: int) -> None:
        self._awaited.add(slot)

    def exits(self) -> list[Exited]:
        """Reap whatever has ended, orphans too, and report the children among it."""
        ended = []
        for pid, status in iter(_reap, None):
            for slot, child in self._latest.items():
                if child.pid == pid and child.returncode is None:
                    child.returncode = os.waitstatus_to_exitcode(status)
                    ended.append(slot)
        emptied = [slot for slot in self._awaited if not self._group_lives(slot)]
        self._awaited.difference_update(emptied)
        return [Exited(slot, self._latest[slot].returncode, self._group_lives(slot)) for slot in ended + emptied]

    def _group_lives(self, slot: int) -> bool:
        try:
            os.killpg(self._latest[slot].pid, 0)
        except (ProcessLookupError, PermissionError):
            return False
        return True


def _reap() -> tuple[int, int] | None:
    try:
        pid, status = os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return None
    return (pid, status) if pid else None


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
