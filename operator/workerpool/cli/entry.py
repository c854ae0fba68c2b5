import sys


def main() -> None:
    # `run` lives in every worker pod, so it must not pay for the libraries that the other commands use.
    if sys.argv[1:2] == ["run"]:
        from workerpool.supervisor.command import main as run

        sys.exit(run(sys.argv[2:]))
    from workerpool.cli.main import main as other_commands

    other_commands()
