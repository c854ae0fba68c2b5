"""The commands. Each imports what it needs only when it runs, so that `--help` is quick."""

import io
import sys
from typing import Annotated

import typer

from workerpool.cli import check, crd, import_, operator, plan, restart, simulate, status
from workerpool.cli.failure import Failure
from workerpool.cli.text import say

app = typer.Typer(
    help="Size, drain and roll out queue workers on Kubernetes.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (status.status, restart.restart, check.check, import_.import_, plan.plan, simulate.simulate):
    app.command(command.__name__.rstrip("_"))(command)
app.command()(operator.operator)
app.command()(crd.crd)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"workerpool {version('workerpool')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def run() -> None:
    """Run a worker's processes, as PID 1 of its container."""
    # Only here to be listed: entry.py hands `run` over before this module is imported.


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False) or 0)
    except Failure as failure:
        say(f"workerpool: {failure}")
        sys.exit(failure.exit_code)
    except typer.TyperException as mistake:
        advice = "options go after the command" if sys.argv[1].startswith("-") else "see --help"
        say(f"workerpool: {mistake.format_message().rstrip('.')} ({advice})")
        sys.exit(mistake.exit_code)
