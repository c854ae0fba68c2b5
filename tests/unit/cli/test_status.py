import json
import logging
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml
from rich.console import Console

from hack.host import ROOT
from hack.testbed.pool import merged
from tests.support.servers import free_port
from workerpool.api.status import Load, Status
from workerpool.api.units import format_time
from workerpool.cli.views.detail import detail
from workerpool.cli.views.listing import listing
from workerpool.cli.views.plots import plots
from workerpool.cli.views.snapshot import Snapshot

POOLS = "/apis/workerpool.dev/v1alpha1/namespaces/shop/workerpools"
PODS = "/api/v1/namespaces/shop/pods"
ROLLING = "rolling out revision new: waiting for 1 pod to drain"
POOL = merged(
    yaml.safe_load((ROOT / "examples/workerpool.yaml").read_text()),
    {
        "metadata": {"namespace": "shop", "generation": 1},
        "status": {
            "observedGeneration": 1,
            **{"desiredReplicas": 4, "replicas": 4, "readyReplicas": 4, "updatedReplicas": 1, "terminatingReplicas": 1},
            **{"currentRevision": "old", "updateRevision": "new", "explanation": "2 jobs/s x 2s = 4 jobs at once"},
            "load": {"arrivalRate": "2", "waiting": 3, "running": 4},
            "conditions": [
                {"type": "Ready", "status": "False", "reason": "RollingOut", "message": ROLLING},
                {"type": "DrainHealthy", "status": "False", "reason": "Bad", "message": "[red]x[/] :cat: \x1b[2J fix"},
            ],
        },
    },
)


def page(*items):
    return 200, {"metadata": {"resourceVersion": "1"}, "items": items}


def draining_pod():
    metadata = {
        "name": "reports-old-1-a",
        "labels": {"workerpool.dev/pool": "reports", "workerpool.dev/revision": "old"},
        "ownerReferences": [{"name": "reports-old-1", "controller": True}],
        "creationTimestamp": format_time(0),
        "deletionTimestamp": format_time(time.time() + 330),
        "deletionGracePeriodSeconds": 610,
    }
    return {"metadata": metadata, "spec": {"containers": [{}], "terminationGracePeriodSeconds": 610}}


def kubeconfig(port):
    return {
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        "users": [{"name": "test", "user": {}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "shop"}}],
    }


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    yield tmp_path / "config"
    logging.disable(logging.NOTSET)


@pytest.fixture
def api(config):
    """Each path's answers, in turn. The last one is repeated."""
    answers = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            turns = answers.get(self.path.partition("?")[0], [(404, {})])
            code, body = turns.pop(0) if turns[1:] else turns[0]
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        config.write_text(json.dumps(kubeconfig(server.server_port)))
        yield answers
        server.shutdown()


def rendered(renderable, width):
    console = Console(width=width, color_system=None)
    with console.capture() as captured:
        console.print(renderable)
    return captured.get()


def test_a_pool_is_shown_with_its_arithmetic_guesses_rollout_drains_and_problems(workerpool, api):
    api |= {f"{POOLS}/reports": [(200, POOL)], PODS: [page(draining_pod())]}
    shown = " ".join(workerpool("status", "wp/reports").out.split())
    for words in (
        "2 jobs/s x 2s = 4 jobs at once",
        "arrivals 2 jobs/s measured job time 10m guessed, from drain.timeout",
        "1 of 4 pods are new to new waiting for 1 pod to drain",
        "reports-old-1-a for 4m4",
        "Bad: [red]x[/] :cat: \\x1b[2J fix",
    ):
        assert words in shown


def test_a_takeover_shows_the_original_and_its_draining_pods(workerpool, api):
    changes = {"template": None, "templateFrom": {"deployment": "legacy"}}
    pool = merged(POOL, {"spec": changes, "status": {"original": {"replicas": 2}}})
    original = {
        "metadata": {"name": "legacy", "resourceVersion": "1", "creationTimestamp": format_time(0)},
        "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "a"}}, "template": POOL["spec"]["template"]},
    }
    owners = [{"name": "legacy-1", "controller": True}]
    metadata = {
        "name": "legacy-1-a",
        "namespace": "shop",
        "uid": "a",
        "resourceVersion": "1",
        "ownerReferences": owners,
    }
    api[f"{POOLS}/reports"] = [(200, pool)]
    api["/apis/apps/v1/namespaces/shop/deployments/legacy"] = [(200, original)]
    api[PODS] = [page(), page(merged(draining_pod(), {"metadata": metadata}))]
    shown = " ".join(workerpool("status", "reports").out.split())
    assert "Deployment, legacy, runs 2" in shown
    assert "Draining legacy-1-a for 4m4" in shown


def test_the_list_names_a_pool_that_no_operator_has_seen(workerpool, api):
    api[POOLS] = [page(POOL, merged(POOL, {"metadata": {"name": "new"}, "status": None}))]
    lines = [" ".join(line.split()) for line in workerpool("status").out.splitlines()]
    assert lines[1:3] == ["reports RollingOut 4/4 1 3 4 - 2 -", "new Unknown -/- - - - - - -"]
    assert lines[-1].startswith("new NotSeen: the operator has not seen this pool")


def test_without_the_right_to_list_pods_the_rest_is_still_shown(workerpool, api):
    api |= {f"{POOLS}/reports": [(200, POOL)], PODS: [(403, {"message": "pods is forbidden"})]}
    ran = workerpool("status", "reports")
    assert ran.code == 0
    assert "pods is forbidden" in ran.out


def test_a_watch_prints_each_change_and_outlasts_an_outage(workerpool, api, monkeypatch):
    monkeypatch.setattr("workerpool.cli.screen.WATCH_SECONDS", 0)
    later = merged(POOL, {"status": {"updatedReplicas": 2}})
    gone = (404, {"message": 'workerpools "reports" not found'})
    api |= {f"{POOLS}/reports": [(200, POOL), (200, POOL), (503, {}), (200, later), gone], PODS: [page()]}
    ran = workerpool("status", "reports", "--watch", "-o", "json")
    assert [json.loads(line)["status"]["updatedReplicas"] for line in ran.out.splitlines()] == [1, 2]
    assert "trying again" in ran.err
    assert "there is no WorkerPool reports" in ran.err


@pytest.mark.parametrize("command", [["status"], ["restart", "reports"]])
@pytest.mark.parametrize(
    ("answer", "words"), [((404, {}), "no WorkerPool CRD"), ((403, {}), "permission"), ((401, {}), "log in")]
)
def test_a_refusal_is_one_line(workerpool, api, command, answer, words):
    api |= {POOLS: [answer], f"{POOLS}/reports": [answer]}
    code, out, err = workerpool(*command)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert words in err


DAMAGED_CA = {"server": "https://127.0.0.1:1", "certificate-authority-data": "aHVudGVyMg=="}
FAILING_LOGIN = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"}}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "there is none at"),
        ("", "kubeconfig"),
        ("a: [hunter2", "kubeconfig"),
        ("just words", "kubeconfig"),
        ({}, "cannot reach the API server"),
        ({"clusters": [{"name": "test", "cluster": DAMAGED_CA}]}, "certificates or keys is damaged"),
        ({"users": [{"name": "test", "user": FAILING_LOGIN}]}, "login command, false, failed"),
    ],
)
def test_no_cluster_is_one_line(workerpool, config, content, words):
    if content is not None:
        config.write_text(content if isinstance(content, str) else json.dumps(kubeconfig(free_port()) | content))
    code, _, err = workerpool("status")
    assert (code, err.count("\n")) == (1, 1)
    assert words in err
    assert "hunter2" not in err


def test_of_several_kubeconfig_files_the_first_to_name_a_context_decides(workerpool, api, config, monkeypatch):
    other = config.with_name("other")
    other.write_text(json.dumps(kubeconfig(free_port())).replace('"test"', '"other"'))
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, (config, other))))
    api[POOLS] = [page(POOL)]
    assert "reports" in workerpool("status").out


def test_a_paused_pool_is_not_restarted(workerpool, api):
    api[f"{POOLS}/reports"] = [(200, merged(POOL, {"spec": {"paused": True}}))]
    assert "is paused" in workerpool("restart", "reports").err


def test_a_narrow_terminal_loses_columns_of_the_list_and_no_words_of_a_pool():
    pool = Snapshot(POOL, time.time())
    heading, _ = listing([pool], 50, namespaces=False)
    assert heading.plain.split() == ["NAME", "STATUS", "READY", "WAITING", "RUNNING"]
    assert rendered(detail(pool), 60).split() == rendered(detail(pool), 160).split()


def test_a_plot_tells_unknown_from_zero():
    history = [Status(load=Load(waiting=waiting)) for waiting in (0, None, 4, 8)]
    title, bars, *_ = rendered(plots(history, 60, 2), 60).splitlines()
    assert (title, bars.rstrip()) == ("Jobs 8  peak 8", "▁ ▅█")
