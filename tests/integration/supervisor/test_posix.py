"""Signals, process groups and the duties of PID 1."""

import os
import shlex
import signal
import stat
import subprocess
import sys

import psutil
import pytest

from tests.integration.supervisor.masters import RUN, WORKER, is_gone, linux_only, posix_only, until

pytestmark = posix_only

WORKER_LINE = shlex.join(map(str, WORKER))
# The grandchild is the worker; the child outlasts its own SIGTERM.
PATIENT_PARENT = ["sh", "-c", f"trap : TERM; {WORKER_LINE} & until wait; do :; done"]


@pytest.fixture
def as_pid_1():
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"]
    if sys.platform != "linux" or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs the right to make a PID namespace")
    return [*unshare, *RUN]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGQUIT"])
def test_each_child_gets_one_sigterm_however_often_the_master_is_signalled(run, name):
    master = run("--processes", 2, "--timeout", 600, "--", *WORKER)
    workers = master.wait_for("started", 2)
    master.process.send_signal(getattr(signal, name))
    master.wait_for("SIGTERM", 2)
    master.process.send_signal(signal.SIGTERM)
    master.process.send_signal(signal.SIGUSR1)
    assert master.wait_for("SIGUSR1", 2) == workers
    master.tell_workers("finish")
    assert master.exit_code() == 0
    assert master.noted("SIGTERM") == master.noted("finished") == workers


@pytest.mark.parametrize(("options", "signalled"), [([], 0), (["--signal-groups"], 1)])
def test_grandchildren_are_signalled_only_on_request(run, options, signalled):
    master = run(*options, "--", *PATIENT_PARENT)
    master.wait_for("started", 1)
    master.process.terminate()
    master.wait_to_say("shutting down")
    master.tell_workers("finish")
    master.wait_for("finished", 1)
    assert master.exit_code() == 0
    assert len(master.noted("SIGTERM")) == signalled


@pytest.mark.parametrize("options", [[], ["--signal-groups"]])
def test_a_worker_under_a_shell_that_dies_of_sigterm_still_finishes_its_job(run, options):
    master = run(*options, "--timeout", 600, "--", "sh", "-c", f"{WORKER_LINE}; echo after")
    worker = master.wait_for("started", 1)
    master.process.terminate()
    master.wait_for("SIGTERM", 1)
    with pytest.raises(psutil.TimeoutExpired):
        master.process.wait(0.3)
    master.tell_workers("finish")
    assert master.exit_code() == 0
    assert master.noted("SIGTERM") == master.noted("finished") == worker


def test_the_timeout_kills_a_stragglers_own_children_too(run):
    master = run("--timeout", 0.2, "--", *PATIENT_PARENT)
    (grandchild,) = master.wait_for("started", 1)
    master.process.terminate()
    assert master.exit_code() == 137
    until(lambda: is_gone(grandchild))


def test_with_groups_a_crashed_child_takes_its_group_along(run):
    master = run("--signal-groups", "--", *PATIENT_PARENT)
    (grandchild,) = master.wait_for("started", 1)
    psutil.Process(grandchild).parent().kill()
    master.wait_for("started", 2)
    assert is_gone(grandchild)


def test_only_its_owner_can_read_the_control_file(run):
    master = run("--control-file", "control", "--", *WORKER)
    master.wait_for("started", 1)
    assert stat.S_IMODE((master.folder / "control").stat().st_mode) == 0o600


def test_a_closed_log_pipe_does_not_cut_a_drain_short(run):
    closing = "import os, sys; read, write = os.pipe(); os.dup2(write, 2); os.execv(sys.argv[1], sys.argv[1:])"
    master = run("--", *WORKER, program=[sys.executable, "-c", closing, *RUN])
    worker = master.wait_for("started", 1)
    master.process.terminate()
    master.wait_for("notice", 1)
    master.tell_workers("finish")
    assert master.exit_code() == 0
    assert master.noted("finished") == worker


@linux_only
def test_orphans_are_adopted_and_reaped(run):
    master = run("--", "sh", "-c", f"(sleep 600 & echo $!); exec {WORKER_LINE}")
    master.wait_for("started", 1)
    orphan = psutil.Process(int(master.stdout))
    assert orphan.ppid() == master.process.pid
    orphan.kill()
    until(lambda: not psutil.pid_exists(orphan.pid))
    assert master.stderr == ""


def test_as_pid_1_it_drains_on_sigterm(run, as_pid_1):
    master = run("--processes", 2, "--", *WORKER, program=as_pid_1)
    workers = master.wait_for("started", 2)
    (init,) = master.process.children()
    init.terminate()
    master.tell_workers("finish")
    assert master.exit_code() == 0
    assert master.noted("finished") == workers


def test_as_pid_1_a_sigterm_while_it_loads_is_kept_and_no_child_starts(run, as_pid_1, tmp_path):
    # Python imports sitecustomize first. This one sends the signal at a known point: as the options' parser loads.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def hook(event, about):\n"
        "    if event == 'import' and about[0] == 'getopt':\n"
        "        os.kill(os.getpid(), 15)\n"
        "sys.addaudithook(hook)"
    )
    master = run("--", *WORKER, program=as_pid_1, PYTHONPATH=str(tmp_path))
    assert master.exit_code() == 0
    assert master.stderr == "workerpool run: shutting down on SIGTERM\n"
    assert master.noted("started") == []


def test_a_sigterm_among_the_first_starts_stops_the_rest(run):
    master = run("--processes", 512, "--", "sh", "-c", "kill $PPID; exec sleep 600")
    assert master.exit_code() == 0
    assert int(master.stderr.split()[-2]) < 512


def test_the_single_file_runs_on_python_3_9(run, single):
    from hack.tools import conda  # Windows can't import it.

    path = f"{conda('python=3.9')}{os.pathsep}{os.environ['PATH']}"
    master = run("--processes", 2, "--", *WORKER, program=[single], PATH=path)
    first, second = master.wait_for("started", 2)
    assert master.process.exe().endswith("python3.9")
    psutil.Process(first).kill()
    master.wait_for("started", 3)
    master.process.terminate()
    master.tell_workers("finish")
    assert master.exit_code() == 0
    assert second in master.noted("finished")
