"""Signals, turned into bytes on a socket that the master's loop waits on."""

from __future__ import annotations

import signal
import socket
from collections.abc import Collection
from contextlib import suppress


def _those_that_exist(*names: str) -> list[signal.Signals]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


SHUTDOWN = _those_that_exist("SIGTERM", "SIGINT", "SIGQUIT", "SIGHUP", "SIGBREAK")
FORWARDED = _those_that_exist("SIGUSR1", "SIGUSR2")


class Signals:
    def __init__(self, early: Collection[int]) -> None:
        """`early` is what an earlier handler caught, up to the moment when these take over."""
        self.socket, self._writer = socket.socketpair()
        self.socket.setblocking(False)
        self._writer.setblocking(False)
        signal.set_wakeup_fd(self._writer.fileno(), warn_on_full_buffer=False)
        for number in (*SHUTDOWN, *FORWARDED, *_those_that_exist("SIGCHLD")):
            under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
            if not under_nohup:
                signal.signal(number, lambda *_: None)
        self._writer.send(bytes(early))

    def take(self) -> list[signal.Signals]:
        received = b""
        with suppress(BlockingIOError):
            while True:
                received += self.socket.recv(4096)
        return [signal.Signals(number) for number in received]
