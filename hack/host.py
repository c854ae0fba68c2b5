"""The machine that the development tools run on: its folders, locks and processes."""

import fcntl
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "workerpool"

# Names the machine's own network namespace, for commands that run inside a cluster's.
HOST_NETWORK = "WORKERPOOL_HOST_NETWORK"

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class SetupError(Exception):
    """Something that the tests need could not be installed or started. The message is for the developer."""


def say(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)


def is_root_on_linux() -> bool:
    return sys.platform == "linux" and os.geteuid() == 0


def run(*command: str | Path, **options: Any) -> str:
    """Return a command's output, which is otherwise shown only if it fails."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result: subprocess.CompletedProcess[str] = subprocess.run(command, capture_output=True, text=True, **options)
    if result.returncode:
        raise SetupError(f"`{shlex.join(map(str, command))}` failed:\n{result.stdout}{result.stderr}".rstrip())
    return result.stdout


def run_online(*command: str | Path, **options: Any) -> str:
    """Run a command that downloads. A cluster's network has no route out, so step back out of it."""
    network = os.environ.get(HOST_NETWORK)
    return run(*(["nsenter", f"--net={network}"] if network else []), *command, **options)


def open_lock(name: str) -> TextIO:
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    return (CACHE / "locks" / name).open("w")


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Take turns with every other process of this user. The kernel releases the lock of one that dies."""
    with open_lock(name) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def plain_errors() -> Iterator[None]:
    """End a command-line tool with a message in place of a traceback, and have it clean up on any polite signal."""

    def interrupt(*_: object) -> None:
        for number in INTERRUPTS:
            signal.signal(number, signal.SIG_IGN)  # a second one must not cut the clean-up short
        raise KeyboardInterrupt

    for number in INTERRUPTS:
        signal.signal(number, interrupt)
    try:
        yield
    except SetupError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
