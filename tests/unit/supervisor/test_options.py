import sys

import pytest

from workerpool.api.names import DRAIN_TIMEOUT_VARIABLE
from workerpool.supervisor.options import parse


@pytest.mark.parametrize(("text", "seconds"), [("", 10), ("600", 600), (" 1.5\n", 1.5)])
def test_the_timeout_comes_from_the_variable_that_the_operator_sets(monkeypatch, text, seconds):
    monkeypatch.setenv(DRAIN_TIMEOUT_VARIABLE, text)
    assert parse(["--", "worker"]).policy.timeout_seconds == seconds


def test_options_after_the_command_are_the_commands_even_without_dashes():
    chosen = parse(["--processes=2", "worker", "--processes", "9"])
    assert (chosen.policy.processes, chosen.command) == (2, ["worker", "--processes", "9"])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no --listen")
@pytest.mark.parametrize(
    ("text", "host"), [("8080", ""), (":8080", ""), ("localhost:8080", "localhost"), ("[::1]:8080", "::1")]
)
def test_an_address_is_read_as_servers_write_it(text, host):
    assert parse(["--listen", text, "--", "server"]).listen == (host, 8080)
