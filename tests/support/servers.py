"""Real servers on loopback, for as long as a test needs them."""

import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil

from hack.tools import tool


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def family_of(process):
    return [process, *process.children(recursive=True)]


def signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # Children come and go.
            process.send_signal(number)


def kill_family(process):
    if process.poll() is None:
        signal_all(family_of(process), signal.SIGKILL)
        process.wait()


class Server:
    """A process that listens on a port. It can be stopped and started again, as in an outage."""

    def __init__(self, command, port, folder, **options):
        self.port = port
        self._command = [str(part) for part in command]
        self._log = folder / f"server-{port}.log"
        self._options = {"cwd": folder, **options}
        self.process = None

    def start(self, seconds=90):
        with self._log.open("a") as log:
            self.process = psutil.Popen(self._command, stdout=log, stderr=subprocess.STDOUT, **self._options)
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.05)
        self.stop()
        raise AssertionError(f"{self._command[0]} did not start:\n{self._log.read_text()[-3000:]}")

    def stop(self):
        kill_family(self.process)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


@contextmanager
def redis_server(folder, *options, program=None, tls=False):
    port = free_port()
    listen = ["--port", 0, "--tls-port", port] if tls else ["--port", port]
    command = [program or tool("redis-server"), *listen, "--bind", "127.0.0.1", "--save", "", *options]
    with Server(command, port, folder) as server:
        yield server
