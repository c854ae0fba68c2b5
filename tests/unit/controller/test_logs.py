import json
import subprocess
import sys

import pytest

PROGRAM = """
import asyncio, logging, sys, warnings
from workerpool.controller import logs

logs.configure(sys.argv[1], as_json=sys.argv[2] == "json")
secret = "hunter" + "2"

async def fail():
    raise ValueError(secret) from KeyError(secret)

class Leaky:
    def __del__(self):
        raise OSError(secret)

async def main():
    asyncio.ensure_future(fail())
    await asyncio.sleep(0)
    try:
        await fail()
    except ValueError:
        logging.getLogger("workerpool.pool").exception("a pass failed", extra={"pool": "team/reports"})
        logging.getLogger("aiormq").critical("cannot reach %s", secret, exc_info=True, extra={"url": secret})

asyncio.run(main())
warnings.warn(secret)
Leaky()
"""


def log(level, format):
    return subprocess.run([sys.executable, "-c", PROGRAM, level, format], capture_output=True, text=True).stderr


@pytest.mark.parametrize(("level", "format"), [("debug", "text"), ("debug", "json"), ("error", "json")])
def test_neither_a_librarys_words_nor_an_exceptions_reach_the_log(level, format):
    written = log(level, format)
    assert "a pass failed" in written
    assert "hunter2" not in written
    assert ("text withheld, from <string>" in written) == (level == "debug")


def test_a_bug_is_logged_as_one_line_of_json_that_says_where_it_is():
    lines = {each["logger"]: each for each in map(json.loads, log("info", "json").splitlines())}
    assert lines.keys() == {"asyncio", "workerpool.pool", "unraisable"}
    assert lines["workerpool.pool"]["pool"] == "team/reports"
    assert all(lines[name]["message"].endswith("in fail\nValueError") for name in ("asyncio", "workerpool.pool"))
