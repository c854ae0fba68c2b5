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
        out, err = capsys.readouterr()
        code = ending.value.code
        return Ran(1, out, f"{err}{code}\n") if isinstance(code, str) else Ran(code, out, err)

    return run
