"""examples/bullmq, against a real Redis."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
import redis
import yaml

if sys.platform == "win32":
    pytest.skip("needs a Redis server", allow_module_level=True)

from hack.host import ROOT, run_online
from hack.tools import conda
from tests.integration.supervisor.masters import is_gone, until, unused_port
from tests.support.servers import redis_server
from workerpool.api.spec import Spec

EXAMPLE = ROOT / "examples/bullmq"


@pytest.fixture(scope="module")
def node():
    return conda("nodejs=20") / "node"


@pytest.fixture(scope="module")
def app(node, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bullmq") / "app"
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("node_modules"))
    install = [node.with_name("npm"), "ci", "--ignore-scripts", "--prefer-offline", "--no-audit"]
    run_online(*install, cwd=folder, env=os.environ | {"PATH": f"{node.parent}:{os.environ['PATH']}"})
    return folder


class Example:
    def __init__(self, run, node, app, port):
        self._run, self._node, self._app = run, node, app
        self._url = f"redis://127.0.0.1:{port}"
        self.redis = redis.Redis("127.0.0.1", port, decode_responses=True)

    def start(self, **variables):
        variables = {"REDIS_URL": self._url, "WORKERPOOL_DRAIN_TIMEOUT_SECONDS": "600", **variables}
        self.primary = self._run(program=[self._node, self._app / "main.js"], **variables)
        return self.primary

    def send(self, count, seconds):
        command = [self._node, self._app / "send.js", str(count), str(seconds)]
        subprocess.run(command, env=os.environ | {"REDIS_URL": self._url}, check=True)

    def children_that(self, did, count=0):
        def pids():
            return [int(pid) for pid in re.findall(rf"child (\d+) {did}", self.primary.stdout)]

        until(lambda: len(pids()) >= count)
        return pids()


@pytest.fixture
def example(run, node, app, tmp_path):
    with redis_server(tmp_path) as server:
        example = Example(run, node, app, server.port)
        with example.redis:
            yield example


# The longer jobs outlast the time that an idle worker gives Redis to answer.
@pytest.mark.parametrize(("asked", "seconds"), [("primary", 7), ("child", 3)])
def test_a_shutdown_finishes_the_running_jobs_and_takes_no_more(example, asked, seconds):
    primary = example.start(POD_NAME="emails-abc12")
    children = example.children_that("is ready", 2)
    example.send(5, seconds)
    example.children_that("started", 2)
    os.kill(primary.process.pid if asked == "primary" else children[0], signal.SIGTERM)
    example.children_that("is draining", 2)
    primary.process.terminate()

    assert primary.exit_code() == 0
    assert primary.stdout.count("is draining") == 2
    assert example.redis.zrange("bull:emails:completed", 0, -1) in (["1", "2"], ["2", "1"])
    assert (example.redis.llen("bull:emails:active"), example.redis.llen("bull:emails:wait")) == (0, 3)
    assert example.redis.hget("bull:emails:1", "pb") == "emails-abc12"


def test_a_killed_child_is_replaced_before_a_shutdown_and_never_during_one(example):
    primary = example.start()
    os.kill(example.children_that("is ready", 2)[0], signal.SIGKILL)
    example.children_that("is ready", 3)
    example.send(2, seconds=600)
    first, second = example.children_that("started", 2)

    primary.process.terminate()
    example.children_that("is draining", 2)
    os.kill(first, signal.SIGKILL)
    until(lambda: "not replacing it" in primary.stdout)
    time.sleep(1.2)  # Longer than any backoff that could be due.
    assert [child.pid for child in primary.process.children()] == [second]
    os.kill(second, signal.SIGKILL)
    assert primary.exit_code() == 1


def test_a_shutdown_reaches_children_that_are_still_loading(example):
    primary = example.start()
    until(primary.process.children)
    primary.process.terminate()
    assert primary.exit_code() == 0


def test_an_idle_worker_stops_while_redis_is_down(example):
    primary = example.start(REDIS_URL=f"redis://127.0.0.1:{unused_port()}")
    primary.wait_to_say("ECONNREFUSED")
    primary.process.terminate()
    assert primary.exit_code() == 0


def test_stragglers_are_killed_at_the_timeout(example):
    primary = example.start(PROCESSES="1", WORKERPOOL_DRAIN_TIMEOUT_SECONDS="0.5")
    example.send(1, seconds=600)
    (busy,) = example.children_that("started", 1)
    primary.process.terminate()
    assert primary.exit_code() == 137
    until(lambda: is_gone(busy))


def test_a_crash_loop_ends_the_primary_with_a_failure(example):
    primary = example.start(PROCESSES="1", CONCURRENCY="many")
    assert primary.exit_code() == 1
    assert primary.stderr.count("CONCURRENCY must be a number") == 5


def test_children_do_not_outlive_a_killed_primary(example):
    primary = example.start()
    children = example.children_that("is ready", 2)
    assert all(map(psutil.pid_exists, children))
    primary.process.kill()
    until(lambda: all(map(is_gone, children)))


def test_the_pool_is_valid_and_counts_every_job_slot():
    spec = yaml.safe_load((EXAMPLE / "workerpool.yaml").read_text())["spec"]
    variables = {entry["name"]: entry.get("value") for entry in spec["template"]["spec"]["containers"][0]["env"]}
    assert Spec.model_validate(spec).concurrency == int(variables["PROCESSES"]) * int(variables["CONCURRENCY"])
