"""The command line."""

from __future__ import annotations

import argparse
import os
import sys
from typing import NamedTuple, NoReturn

from workerpool.supervisor.output import UsageError
from workerpool.supervisor.rules import Policy

TIMEOUT_VARIABLE = "WORKERPOOL_DRAIN_TIMEOUT_SECONDS"
DEFAULT_TIMEOUT_SECONDS = 10.0
MAX_COUNT = 1000
WINDOWS = sys.platform == "win32"


class Run(NamedTuple):
    command: list[str]
    policy: Policy
    listen: tuple[str, int] | None
    control_file: str | None


class Stop(NamedTuple):
    control_file: str


def parse(arguments: list[str]) -> Run | Stop:
    given = _parser().parse_args(arguments)
    command = given.command[1:] if given.command[:1] == ["--"] else given.command
    if given.stop is not None:
        if command:
            raise UsageError("--stop takes no command: it ends a master that already runs")
        return Stop(given.stop)
    if not command or not command[0]:
        raise UsageError("no command to run: put it after --, as in `workerpool run -- python worker.py`")
    if WINDOWS and (given.listen or given.signal_groups):
        raise UsageError("--listen and --signal-groups are not available on Windows")
    policy = Policy(
        processes=given.processes,
        timeout_seconds=_timeout_from_environment() if given.timeout is None else given.timeout,
        max_crashes=given.max_crashes,
        send_signal=not (given.no_signal or WINDOWS),
        whole_groups=given.signal_groups,
    )
    return Run(command, policy, given.listen, given.control_file)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _parser() -> _Parser:
    parser = _Parser(
        prog="workerpool run",
        usage="%(prog)s [OPTIONS] -- COMMAND...\n       %(prog)s --stop FILE",
        description="Run copies of a worker. Replace those that crash, but never once a shutdown has begun.",
        allow_abbrev=False,
        # Finding the terminal's width would load shutil and three compression libraries.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, max_help_position=26, width=100),
    )
    add = parser.add_argument
    add("--processes", type=_count, default=1, metavar="N", help="how many children to run (default: 1)")
    add(
        "--timeout",
        type=_seconds,
        metavar="SECONDS",
        help=f"how long a shutdown may take (default: ${TIMEOUT_VARIABLE}, else {DEFAULT_TIMEOUT_SECONDS:g})",
    )
    add("--max-crashes", type=_count, default=5, metavar="N", help="give up at this many in a row (default: 5)")
    add("--signal-groups", action="store_true", help="signal each child's whole process group, and wait for all of it")
    add("--no-signal", action="store_true", help="pass a shutdown on over IPC alone, with no SIGTERM")
    add("--listen", type=_address, metavar="[HOST:]PORT", help="share a TCP port, as each child's file descriptor 3")
    add("--control-file", metavar="FILE", help="write what --stop needs to this file")
    add("--stop", metavar="FILE", help="ask the master with this control file to shut down, and wait for it")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _timeout_from_environment() -> float:
    text = os.environ.get(TIMEOUT_VARIABLE)
    try:
        return _seconds(text) if text else DEFAULT_TIMEOUT_SECONDS
    except argparse.ArgumentTypeError as error:
        raise UsageError(f"{TIMEOUT_VARIABLE}: {error}") from None


def _count(text: str) -> int:
    if not (text.strip().isdecimal() and 1 <= float(text) <= MAX_COUNT):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 to {MAX_COUNT}, not {text!r}")
    return int(text)


def _seconds(text: str) -> float:
    if not text.strip().replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"expected a number of seconds, such as 600, not {text!r}")
    return float(text)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.strip().rpartition(":")
    if not (port.isdecimal() and 1 <= float(port) <= 65535):
        raise argparse.ArgumentTypeError(f"expected a port, as in 8080, 127.0.0.1:8080 or [::1]:8080, not {text!r}")
    return host.strip("[]"), int(port)
