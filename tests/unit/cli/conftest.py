import io
import sys
from typing import NamedTuple

import pytest
import yaml

from workerpool.cli.main import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def workerpool(monkeypatch, capsys):
    def run(*arguments, objects=()):
        monkeypatch.setattr(sys, "argv", ["workerpool", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(yaml.safe_dump_all(objects).encode())))
        with pytest.raises(SystemExit) as ending:
            main()
        return Ran(ending.value.code, *capsys.readouterr())

    return run
