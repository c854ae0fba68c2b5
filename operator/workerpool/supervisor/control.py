"""Shutdown over IPC: one line each way on a loopback socket, which every language has on every system.

A client sends `TOKEN watch` or `TOKEN shutdown`. It reads `shutdown` once one has begun, then end of file when the
master exits. Any local process can connect, so all trust rests on the token.
"""

from __future__ import annotations

import os
import selectors
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from workerpool.supervisor.output import Refusal

HOST = "127.0.0.1"
NOTICE = b"shutdown\n"
MAX_LINE_BYTES = 128
# Connections that have shown no token yet. Past this many the oldest goes, so they can't use up the descriptors.
MAX_STRANGERS = 128


class Control:
    def __init__(self, selector: selectors.BaseSelector) -> None:
        self.shutdown_asked = False
        self.token = os.urandom(16).hex()
        self._selector = selector
        self._server = socket.create_server((HOST, 0), backlog=socket.SOMAXCONN)
        self._server.setblocking(False)
        self.port: int = self._server.getsockname()[1]
        # A look-up by salted hash takes no longer for a nearly right token. hmac's comparison would load OpenSSL.
        self._verbs = {f"{self.token} {verb}".encode(): verb for verb in ("watch", "shutdown")}
        self._strangers: dict[socket.socket, bytes] = {}
        self._watchers: dict[socket.socket, bytes] = {}
        self._announced = False
        selector.register(self._server, selectors.EVENT_READ, self._accept)

    @property
    def environment(self) -> dict[str, str]:
        return {"WORKERPOOL_CONTROL_PORT": str(self.port), "WORKERPOOL_CONTROL_TOKEN": self.token}

    def announce(self) -> None:
        self._announced = True
        for watcher in self._watchers:
            _notify(watcher)

    def _accept(self) -> None:
        try:
            client, _ = self._server.accept()
        except OSError:
            return
        client.setblocking(False)
        self._strangers[client] = b""
        self._selector.register(client, selectors.EVENT_READ, lambda: self._read(client))
        if len(self._strangers) > MAX_STRANGERS:
            self._drop(next(iter(self._strangers)))

    def _read(self, client: socket.socket) -> None:
        unread = self._watchers if client in self._watchers else self._strangers
        if client not in unread:
            return  # Dropped since the selector reported it.
        try:
            received = client.recv(MAX_LINE_BYTES)
        except BlockingIOError:
            return
        except OSError:
            received = b""
        *lines, rest = (unread[client] + received).split(b"\n")
        verbs = [self._verbs.get(line.strip()) for line in lines]
        if not received or None in verbs or len(rest) > MAX_LINE_BYTES:
            self._drop(client)
            return
        unread[client] = rest
        if verbs and client in self._strangers:
            self._watchers[client] = self._strangers.pop(client)
            if self._announced:
                _notify(client)
        if "shutdown" in verbs:
            self.shutdown_asked = True

    def _drop(self, client: socket.socket) -> None:
        self._strangers.pop(client, None)
        self._watchers.pop(client, None)
        self._selector.unregister(client)
        client.close()


def _notify(watcher: socket.socket) -> None:
    with suppress(OSError):
        watcher.send(NOTICE)


@contextmanager
def control_file(path: str, control: Control) -> Iterator[None]:
    """Leave the port and the token where only this user can read them."""
    # A new file, moved into place, can't be one that somebody else made first and still has open.
    draft = f"{path}.{os.urandom(4).hex()}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(f"{control.port} {control.token}\n")
        os.replace(draft, path)
    except OSError as error:
        _remove(draft)
        raise Refusal(f"cannot write the control file {path}: {error.strerror}") from None
    try:
        yield
    finally:
        _remove(path)


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)


def stop_master(path: str) -> None:
    """Ask for a shutdown, and return when the master has gone."""
    try:
        with open(path, "rb") as file:
            port, token = file.read(MAX_LINE_BYTES).split()
        with socket.create_connection((HOST, int(port))) as master, master.makefile("rb") as replies:
            master.sendall(token + b" shutdown\n")
            if replies.readline(MAX_LINE_BYTES) != NOTICE:
                raise Refusal(f"no master accepted the token in {path}")
            with suppress(ConnectionError):
                replies.read()
    except (ValueError, OverflowError):
        raise Refusal(f"{path} was not written by --control-file") from None
    except OSError as error:
        raise Refusal(f"cannot reach a master through {path}: {error.strerror}") from None
