"""The command line. getopt reads it, because argparse does not fit the master's time and memory."""

from __future__ import annotations

import getopt
import os
import sys
from typing import NamedTuple

from workerpool.supervisor.output import UsageError
from workerpool.supervisor.rules import Policy

TIMEOUT_VARIABLE = "WORKERPOOL_DRAIN_TIMEOUT_SECONDS"
# With a connection from each child, this still fits the usual limit of 1024 open files.
MAX_COUNT = 512
WINDOWS = sys.platform == "win32"

HELP = f"""\
Usage: workerpool run [OPTIONS] -- COMMAND...
       workerpool run --stop FILE

Run copies of a worker. Replace those that crash, but never once a shutdown has begun.

Options:
  --processes N         How many children to run (default: 1)
  --timeout SECONDS     How long a shutdown may take (default: ${TIMEOUT_VARIABLE}, else 10)
  --max-crashes N       Give up when one child crashes this often in a row (default: 5)
  --signal-groups       Signal each child's whole process group, and wait for all of it
  --no-signal           Pass a shutdown on over IPC alone, with no SIGTERM
  --listen [HOST:]PORT  Share a TCP port, as each child's file descriptor 3
  --control-file FILE   Write what --stop needs to this file
  --stop FILE           Ask the master with this control file to shut down, and wait for it
  -h, --help            Show this text"""
WITH_VALUES = ["processes=", "timeout=", "max-crashes=", "listen=", "control-file=", "stop="]
FLAGS = ["signal-groups", "no-signal", "help"]


class Run(NamedTuple):
    command: list[str]
    policy: Policy
    listen: tuple[str, int] | None
    control_file: str | None


class Stop(NamedTuple):
    control_file: str


class Help:
    pass


def parse(arguments: list[str]) -> Run | Stop | Help:
    try:
        pairs, command = getopt.getopt(arguments, "h", WITH_VALUES + FLAGS)
    except getopt.GetoptError as error:
        raise UsageError(f"{error}; see --help") from None
    given = dict(pairs)
    if "-h" in given or "--help" in given:
        return Help()
    if "--stop" in given:
        if command:
            raise UsageError("--stop takes no command: it ends a master that already runs")
        return Stop(given["--stop"])
    if not command or not command[0]:
        raise UsageError("no command to run: put it after --, as in `workerpool run -- python worker.py`")
    if WINDOWS and ("--listen" in given or "--signal-groups" in given):
        raise UsageError("--listen and --signal-groups are not available on Windows")
    if "--timeout" in given:
        timeout_seconds = _seconds("--timeout", given["--timeout"])
    else:
        timeout_seconds = _seconds(TIMEOUT_VARIABLE, os.environ.get(TIMEOUT_VARIABLE) or "10")
    policy = Policy(
        processes=_count("--processes", given.get("--processes", "1")),
        timeout_seconds=timeout_seconds,
        max_crashes=_count("--max-crashes", given.get("--max-crashes", "5")),
        send_signal=not ("--no-signal" in given or WINDOWS),
        whole_groups="--signal-groups" in given,
    )
    listen = _address(given["--listen"]) if "--listen" in given else None
    return Run(command, policy, listen, given.get("--control-file"))


def _count(name: str, text: str) -> int:
    if not (text.strip().isdecimal() and 1 <= float(text) <= MAX_COUNT):
        raise UsageError(f"{name}: expected a whole number from 1 to {MAX_COUNT}, not {text!r}")
    return int(text)


def _seconds(name: str, text: str) -> float:
    if not text.strip().replace(".", "", 1).isdecimal():
        raise UsageError(f"{name}: expected a number of seconds, such as 600, not {text!r}")
    return float(text)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.strip().rpartition(":")
    if not (port.isdecimal() and 1 <= float(port) <= 65535):
        raise UsageError(f"--listen: expected a port, as in 8080, 127.0.0.1:8080 or [::1]:8080, not {text!r}")
    return host.strip("[]"), int(port)
