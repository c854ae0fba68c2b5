"""Start, use or remove a test cluster. $WORKERPOOL_CLUSTER names it. Your own kube context is never touched."""

import argparse
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

from hack.cluster import cluster
from hack.host import SetupError, plain_errors, say


def run_to_end(command: list[str]) -> int:
    """Return the command's exit code as a shell would. It has ended by then, even if we are interrupted."""
    try:
        process = subprocess.Popen(command)
    except OSError as error:
        raise SetupError(f"cannot run {command[0]}: {error.strerror}") from None
    try:
        code = process.wait()
    except KeyboardInterrupt:
        _end(process)
        raise
    return code if code >= 0 else 128 - code


def _end(process: subprocess.Popen[bytes]) -> None:
    family: list[psutil.Process] = []
    with suppress(psutil.NoSuchProcess):
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    # Ctrl-C reached the whole family already, so it first gets time to tidy up by itself.
    for number in (signal.SIGTERM, signal.SIGKILL):
        _, family = psutil.wait_procs(family, timeout=5)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m hack.cluster", description=__doc__)
    parser.add_argument("--control-plane-only", action="store_true", help="no node: pods are created but never run")
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("up", help="start the cluster and leave it running")
    actions.add_parser("down", help="remove the cluster")
    run = actions.add_parser("run", help="run a command in the cluster, or in a temporary one if none is up")
    run.add_argument("command", nargs="+", help="put -- before it")
    arguments = parser.parse_args()

    chosen = cluster(control_plane_only=arguments.control_plane_only)
    if arguments.action == "run":
        with chosen.running():
            return run_to_end(arguments.command)
    if arguments.action == "up":
        chosen.up()
        say(f"The cluster {chosen.name!r} is up. Try: uv run python -m hack.cluster run -- kubectl get nodes")
    else:
        chosen.down()
    return 0


if __name__ == "__main__":
    with plain_errors():
        sys.exit(main())
