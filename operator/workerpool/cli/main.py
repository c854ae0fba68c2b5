"""The commands. Each imports what it needs only when it runs, so that `--help` is quick."""

import sys

import typer

from workerpool.cli import crd, operator
from workerpool.cli.failure import Failure

app = typer.Typer(
    help="Size, drain and roll out queue workers on Kubernetes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(operator.operator)
app.command()(crd.crd)


def main() -> None:
    try:
        app()
    except Failure as failure:
        sys.exit(f"workerpool: {failure}")
