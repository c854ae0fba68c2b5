"""Real masters, seen from outside. Windows runs these too, so nothing here may need POSIX."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

HERE = Path(__file__).parent
RUN = [sys.executable, "-m", "workerpool", "run"]
WORKER = [sys.executable, HERE / "worker.py"]
PATIENCE_SECONDS = 60

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def refuses(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


class Master:
    def __init__(self, folder, command, variables):
        self.folder = folder
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("WORKERPOOL_")}
        with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
            self.process = psutil.Popen(
                [str(part) for part in command],
                cwd=folder,
                env=inherited | variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )

    @property
    def stdout(self):
        return (self.folder / "stdout").read_text()

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    def noted(self, what):
        """The pid of a worker for each time that it noted this."""
        return sorted(int(file.name.split(".")[1]) for file in self.folder.glob(f"{what}.*.*"))

    def wait_for(self, what, count):
        until(lambda: len(self.noted(what)) >= count)
        return self.noted(what)

    def wait_to_say(self, text):
        until(lambda: text in self.stderr)

    def tell_workers(self, what):
        (self.folder / what).touch()

    def exit_code(self):
        until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def end(self):
        if self.process.poll() is None:
            for process in (self.process, *self.process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.exit_code()
