"""Children on Windows, which has no signal to send them and no orphans to reap."""

from __future__ import annotations

import ctypes
import socket
import subprocess
import sys

from workerpool.supervisor.messages import Exited

assert sys.platform == "win32"

JOB_OBJECT_EXTENDED_LIMIT_INFORMATION = 9
JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x2000


class Children:
    need_polling = True

    def __init__(self, command: list[str], listener: socket.socket | None) -> None:
        self._command = command
        self._running: dict[int, subprocess.Popen[bytes]] = {}
        _end_descendants_with_this_process()

    def start(self, slot: int) -> None:
        # In a group of its own, the console's Ctrl-C does not interrupt the child's job.
        self._running[slot] = subprocess.Popen(
            self._command, stdout=sys.stdout, stderr=sys.stderr, creationflags=subprocess.CREATE_NEW_PROCESS_GROUP
        )

    def send(self, slot: int, number: int, *, whole_group: bool) -> None:
        raise AssertionError("the options allow no signals on Windows")

    def kill(self, slot: int) -> None:
        self._running[slot].kill()

    def await_group(self, slot: int) -> None:
        raise AssertionError("no exit on Windows reports processes left behind")

    def exits(self) -> list[Exited]:
        ended = [slot for slot, child in self._running.items() if child.poll() is not None]
        return [Exited(slot, self._running.pop(slot).returncode) for slot in ended]


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", ctypes.c_uint32),
        ("working_set_sizes", ctypes.c_size_t * 2),
        ("active_process_limit", ctypes.c_uint32),
        ("affinity", ctypes.c_size_t),
        ("classes", ctypes.c_uint32 * 2),
    )


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (("basic", _BasicLimits), ("io_counters", ctypes.c_uint64 * 6), ("memory", ctypes.c_size_t * 4))


def _end_descendants_with_this_process() -> None:
    """Join a job object, which children inherit. Its only handle closes when the master ends, however it ends."""
    kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = ctypes.c_void_p
    job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
    limits = _ExtendedLimits(_BasicLimits(flags=JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE))
    limited = kernel.SetInformationJobObject(
        job, JOB_OBJECT_EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
    )
    if not (limited and kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))):
        raise ctypes.WinError(ctypes.get_last_error())
