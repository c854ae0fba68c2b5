"""What holds on every system."""

import re
import signal
import socket
import sys
import time

import psutil
import pytest

from tests.integration.supervisor.masters import PATIENCE_SECONDS, WORKER, is_gone, posix_only, until

CONTROLLED = ["--control-file", "control", "--timeout", "600"]


def by_signal(run, master):
    master.process.send_signal(signal.SIGTERM)


def by_a_worker(run, master):
    master.tell_workers("ask")


def by_the_stop_option(run, master):
    run("--stop", master.folder / "control")


def connect(master):
    port, token = (master.folder / "control").read_bytes().split()
    return socket.create_connection(("127.0.0.1", int(port)), timeout=PATIENCE_SECONDS), token


def reply(client):
    try:
        return client.recv(100)
    except ConnectionError:
        return b""


@pytest.mark.parametrize("ask", [pytest.param(by_signal, marks=posix_only), by_a_worker, by_the_stop_option])
def test_a_killed_child_is_replaced_before_a_shutdown_and_never_during_one(run, ask):
    master = run("--processes", 3, *CONTROLLED, "--", *WORKER)
    first, *_ = master.wait_for("started", 3)
    psutil.Process(first).kill()
    alive = [pid for pid in master.wait_for("started", 4) if pid != first]

    ask(run, master)
    assert master.wait_for("notice", 3) == alive
    psutil.Process(alive[0]).kill()
    master.wait_to_say("not replacing it")
    time.sleep(1.2)  # Longer than any backoff that could be due.
    assert master.process.poll() is None

    master.tell_workers("finish")
    assert master.exit_code() == 1
    assert len(master.noted("started")) == 4
    assert master.noted("finished") == alive[1:]


def test_stop_over_ipc_sends_no_signal_and_returns_once_the_jobs_are_done(run):
    master = run("--processes", 2, "--no-signal", *CONTROLLED, "--", *WORKER)
    workers = master.wait_for("started", 2)
    stop = run("--stop", master.folder / "control")
    master.wait_for("notice", 2)
    assert stop.process.poll() is None

    master.tell_workers("finish")
    assert stop.exit_code() == 0
    assert master.noted("finished") == workers
    assert master.exit_code() == 0
    assert master.noted("SIGTERM") == []
    assert not (master.folder / "control").exists()


def test_a_worker_that_connects_late_still_hears_of_the_shutdown(run):
    master = run(*CONTROLLED, "--", *WORKER)
    master.wait_for("started", 1)
    master.tell_workers("ask")
    master.wait_for("notice", 1)
    client, token = connect(master)
    with client:
        client.sendall(token + b" watch\r\n")
        assert reply(client) == b"shutdown\n"


def test_a_client_without_the_token_is_dropped_and_changes_nothing(run):
    master = run(*CONTROLLED, "--", *WORKER)
    master.wait_for("started", 1)
    for line in (b"shutdown\n", b"0" * 32 + b" shutdown\n", b"\xff\n", b"x" * 1000):
        with connect(master)[0] as client:
            client.sendall(line)
            assert reply(client) == b""
    assert master.stderr == ""
    assert master.noted("notice") == []


def test_silent_connections_crowd_out_only_each_other(run):
    master = run(*CONTROLLED, "--", *WORKER)
    master.wait_for("started", 1)
    silent = [connect(master)[0] for _ in range(140)]
    assert reply(silent[0]) == b""
    master.tell_workers("finish")
    assert run("--stop", master.folder / "control").exit_code() == 0
    assert master.exit_code() == 0
    assert len(master.noted("finished")) == 1
    for client in silent:
        client.close()


@pytest.mark.parametrize(("options", "variable"), [([], "0.5"), (["--timeout", "0.5"], "600")])
def test_stragglers_are_killed_at_the_timeout(run, options, variable):
    master = run("--processes", 2, *options, "--", *WORKER, WORKERPOOL_DRAIN_TIMEOUT_SECONDS=variable)
    workers = master.wait_for("started", 2)
    asked = time.monotonic()
    master.tell_workers("ask")
    assert master.exit_code() == 137
    assert time.monotonic() - asked >= 0.5
    assert "killed 2 children still running at the 0.5 s timeout" in master.stderr
    until(lambda: all(map(is_gone, workers)))


def test_a_crash_loop_ends_the_master_with_a_failure_once_the_others_have_drained(run):
    script = (
        "import glob, os, runpy, sys, time\n"
        "if os.environ['WORKERPOOL_PROCESS_INDEX'] == '0':\n"
        f"    runpy.run_path({str(WORKER[1])!r}); sys.exit()\n"
        "while not glob.glob('started.*'): time.sleep(0.01)\n"
        "print('crash'); sys.exit(3)"
    )
    master = run("--processes", 2, "--max-crashes", 3, "--", sys.executable, "-c", script)
    healthy = master.wait_for("notice", 1)
    master.tell_workers("finish")
    assert master.exit_code() == 1
    assert master.stdout.split() == ["crash"] * 3
    assert re.search(r"child 1 exited with code 3 .* crash loop .* up to 10 s for 1 child", master.stderr)
    assert master.noted("finished") == healthy


def test_children_keep_the_masters_output_and_their_own_arguments(run):
    script = "import sys; print(sys.argv[1:]); print('to stderr', file=sys.stderr)"
    master = run("--max-crashes", 1, "--", sys.executable, "-uc", script + "; sys.exit(1)", "--timeout", "--", "a b")
    master.exit_code()
    assert master.stdout == "['--timeout', '--', 'a b']\n"
    assert master.stderr.startswith("to stderr\n")


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no means to do it")
def test_children_do_not_outlive_a_killed_master(run):
    master = run("--processes", 2, "--", *WORKER)
    workers = master.wait_for("started", 2)
    master.process.kill()
    until(lambda: all(map(is_gone, workers)))
    assert master.noted("finished") == []


def test_the_single_file_needs_nothing_installed(run, single):
    master = run("--", *WORKER, program=[sys.executable, "-I", "-S", single])
    worker = master.wait_for("started", 1)
    master.tell_workers("finish")
    master.tell_workers("ask")
    assert master.exit_code() == 0
    assert master.noted("finished") == worker


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ([], 2, "no command to run"),
        (["--processes", "2", "--"], 2, "no command to run"),
        (["--processes", "0", "--", "x"], 2, "--processes: expected a whole number from 1 to 512"),
        (["--processes", "$(CPUS)", "--", "x"], 2, "not '$(CPUS)'"),
        (["--timeout", "10m", "--", "x"], 2, "--timeout: expected a number of seconds"),
        (["--timeout", "nan", "--", "x"], 2, "--timeout: expected a number of seconds"),
        (["--listen", "70000", "--", "x"], 2, "--listen: expected a port"),
        (["--procs=2", "--", "x"], 2, "option --procs not recognized"),
        (["--stop", "control", "x"], 2, "--stop takes no command"),
        (["--stop", "absent"], 1, "cannot reach a master through absent"),
        (["--stop", "stdout"], 1, "stdout was not written by --control-file"),
        (["--control-file", "absent/control", "--", "x"], 1, "cannot write the control file"),
        (["--processes", "4", "--", "no-such-worker"], 127, "cannot run 'no-such-worker'"),
        (["--", "./stdout"], 126, "cannot run './stdout'"),
    ],
)
def test_a_mistake_gets_one_clear_line(run, arguments, code, words):
    master = run(*arguments)
    assert master.exit_code() == code
    (line,) = master.stderr.splitlines()
    assert line.startswith("workerpool run: ")
    assert words in line


def test_help_lists_the_options(run):
    master = run("--help")
    assert master.exit_code() == 0
    assert "--processes N" in master.stdout


def test_a_bad_timeout_in_the_environment_is_named(run):
    master = run("--", *WORKER, WORKERPOOL_DRAIN_TIMEOUT_SECONDS="soon")
    assert master.exit_code() == 2
    assert "WORKERPOOL_DRAIN_TIMEOUT_SECONDS: expected a number of seconds" in master.stderr
