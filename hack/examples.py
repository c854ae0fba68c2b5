"""`make examples`: check and test examples/reports in its own environment. Arguments go to pytest.

With `--benchmark`, run its benchmark instead.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hack.host import ROOT, plain_errors, run_online
from hack.tools import debian
from tests.integration.sources.brokers.postgres import postgres_server

FOLDER = ROOT / "examples" / "reports"
PYTHON = FOLDER / ".venv" / "bin" / "python"


def main(arguments: list[str]) -> int:
    environment = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    run_online(
        "uv",
        "sync",
        "--locked",
        "--compile-bytecode",
        cwd=FOLDER,
        env=environment | {"UV_PROJECT_ENVIRONMENT": ".venv"},
    )
    if arguments == ["--benchmark"]:
        settings, commands = ["fsync=on"], [["tests.benchmark"]]
    else:
        settings, commands = [], [["mypy"], ["pytest", "--numprocesses=4", "--maxschedchunk=1", *arguments]]
        if not shutil.which("chromium"):
            debian("chromium")
    with tempfile.TemporaryDirectory() as folder, postgres_server(Path(folder), *settings) as postgres:
        environment["TEST_DATABASE_URL"] = postgres.url()
        for command in commands:
            if status := subprocess.run([PYTHON, "-m", *command], cwd=FOLDER, env=environment).returncode:
                return status
    return 0


if __name__ == "__main__":
    with plain_errors():
        sys.exit(main(sys.argv[1:]))
