import json
import re

import pytest
import yaml

from hack.host import ROOT
from hack.testbed.pool import merged
from tests.support.keda import SETUPS, manifest

SOUND = yaml.safe_load((ROOT / "examples/workerpool.yaml").read_text())
OURS = "$(WORKERPOOL_DRAIN_TIMEOUT_SECONDS)"
PROXY = {"name": "db", "image": "gcr.io/cloud-sql-connectors/cloud-sql-proxy:2"}
N8N = {"image": "docker.n8n.io/n8nio/n8n:1.90", "args": ["worker"]}


def pool(*others, spec=None, **container):
    containers = [*others, {"name": "app", "image": "example.com/app:1"} | container]
    return merged(merged(SOUND, {"spec": {"template": {"spec": {"containers": containers}}}}), {"spec": spec or {}})


def shell(script, program="sh"):
    return pool(command=[f"/bin/{program}", "-ec"], args=[script])


def hook(*command):
    return pool(lifecycle={"preStop": {"exec": {"command": list(command)}}})


def evictable(timeout):
    metadata = {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}}
    return pool(spec={"template": {"metadata": metadata}, "drain": {"timeout": timeout}})


@pytest.fixture
def findings(workerpool):
    def run(*objects, options=()):
        ran = workerpool("check", "-", "-o", "json", *options, objects=objects)
        found = json.loads(ran.out)["findings"]
        assert ran.code == bool(found)
        return found

    return run


@pytest.mark.parametrize(
    ("rule", "words", "body"),
    [
        ("wrapper", "put exec", shell("./migrate && python worker.py")),
        ("wrapper", "put exec", shell("python worker.py # exec it")),
        ("wrapper", "put exec", shell("exec python worker.py 2>&1 | tee log", "bash")),
        ("wrapper", "put exec", shell("exec >log\nbundle exec rake work", "bash")),
        ("wrapper", "npm runs", shell("cd /app; exec npm start")),
        ("wrapper", "yarn runs", pool(command=["tini", "--", "yarn", "worker"])),
        ("framework-timeout", "after 25s", pool(args=["bundle", "exec", "sidekiq"])),
        ("framework-timeout", "after 60s", pool(command=["sidekiq", "-t60"])),
        ("framework-timeout", "after 90s", pool(args=["sidekiq", "-t", "$(T)"], env=[{"name": "T", "value": "90"}])),
        ("framework-timeout", "timeoutEnv", pool(**N8N)),
        ("framework-timeout", "after 10m", pool(args=["dramatiq", "app"], spec={"drain": {"timeout": "1h"}})),
        ("framework-timeout", "Celery", pool(env=[{"name": "REMAP_SIGTERM", "value": "SIGQUIT"}])),
        ("sidecar", "db gets SIGTERM along with app", pool(PROXY)),
        ("prestop", "leaves jobs 5m10s", hook("sh", "-c", "sleep 5m")),
        ("prestop", "still takes jobs", hook("sh", "-c", "while [ -f /busy ]; do sleep 1; done")),
        ("safe-to-evict", "remove the annotation", evictable("10m")),
        ("invalid", "did you mean targetWait?", pool(spec={"scaling": {"target_wait": "5s"}})),
        ("invalid", "did you mean imagePullPolicy?", pool(imagePullPolcy="Never")),
        ("invalid", "in quotes", pool(env=[{"name": "N", "value": 5}])),
        ("invalid", "without quotes", pool(spec={"paused": "true"})),
        ("invalid", "with a unit", pool(spec={"drain": {"timeout": 600}})),
        ("invalid", "required", pool(spec={"drain": None})),
        ("invalid", "lower the first", pool(spec={"scaling": {"minReplicas": 99}})),
        ("invalid", "a mapping", pool(spec={"template": {"spec": "x"}})),
        ("invalid", "always restarted", pool(spec={"template": {"spec": {"restartPolicy": "Never"}}})),
        ("invalid", "52 characters", merged(SOUND, {"metadata": {"name": "a" * 53}})),
        ("invalid", "write WorkerPool", SOUND | {"kind": "Workerpool"}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_fault_gets_one_finding_with_its_field_and_fix(findings, rule, words, body):
    (found,) = findings(body)
    assert (found["rule"], found["file"]) == (rule, "standard input")
    assert found["field"]
    assert words in f"{found['problem']} {found['fix']}"


@pytest.mark.parametrize(
    "body",
    [
        shell("./migrate && \\\n  MODE=a exec python worker.py 2>&1"),
        shell('npm run migrate\nif [ -n "$A" ]; then exec node a.js; else exec node b.js; fi # it\'s done'),
        shell("trap 'kill $pid; wait' TERM; worker & pid=$!; wait"),
        shell("python worker.py", "bash"),
        shell('exec bundle exec sidekiq -t "$WORKERPOOL_DRAIN_TIMEOUT_SECONDS"'),
        pool(command=["sh", "/entrypoint.sh"]),
        pool(args=["sidekiq", f"--timeout={OURS}"]),
        pool(args=["node", "worker.js", "--queue", "sidekiq"]),
        pool(args=["dramatiq", "--worker-shutdown-timeout", f"{OURS}000"], spec={"drain": {"timeout": "1h"}}),
        pool(**N8N, spec={"drain": {"timeoutEnv": ["N8N_GRACEFUL_SHUTDOWN_TIMEOUT"]}}),
        pool({"name": "second", "image": "example.com/app:1"}),
        pool(PROXY | {"args": ["--max-sigterm-delay=10m"]}),
        pool(spec={"template": {"spec": {"initContainers": [PROXY | {"restartPolicy": "Always"}]}}}),
        pool(lifecycle={"preStop": {"sleep": {"seconds": 60}}}, resources={"limits": {"cpu": 0.5}}, env=None),
        hook("sleep", "5"),
        hook("sh", "-c", "kill -TSTP 1; while [ -f /busy ]; do sleep 1; done"),
        evictable("5m"),
        merged(SOUND, {"metadata": {"uid": "1", "generation": 2}, "status": {"replicas": 1}}),
    ],
)
def test_a_sound_manifest_gets_no_finding(findings, body):
    assert findings(body) == []


def test_every_manifest_in_the_examples_and_the_docs_is_sound(findings):
    texts = [path.read_text() for path in (ROOT / "examples").rglob("*.yaml") if "node_modules" not in path.parts]
    for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *(ROOT / "examples").glob("*/README.md")):
        texts += re.findall(r"(?ms)^```yaml\n(.*?)^```", page.read_text())
    pools = [text for text in texts if re.search(r"(?m)^kind: WorkerPool", text)]
    assert len(pools) > 2
    for text in pools:
        assert findings(*yaml.safe_load_all(text)) == [], text


def test_template_from_is_followed_to_the_deployment_and_its_autoscaler(findings):
    takeover = pool(spec={"template": None, "templateFrom": {"deployment": "worker"}})
    chart = SETUPS["streams"].objects()
    chart[0]["spec"]["template"]["spec"]["containers"][0]["command"] = ["npm", "start"]
    found = [(each["object"], each["rule"]) for each in findings(takeover, *chart)]
    assert found == [("ScaledObject worker", "autoscaler"), ("Deployment worker", "wrapper")]
    assert findings(merged(takeover, {"spec": {"paused": True}}), *chart, options=["--skip", "wrapper"]) == []
    assert "StatefulSet" in findings(takeover, manifest("StatefulSet", "worker"))[0]["problem"]


def test_what_could_not_be_checked_is_said(workerpool):
    takeover = pool(spec={"template": None, "templateFrom": {"deployment": "elsewhere"}})
    assert "add Deployment elsewhere" in workerpool("check", "-", objects=[takeover]).err
    assert workerpool("check", "-", objects=[manifest("Secret", "a")]).code == 1


def test_text_from_a_file_cannot_steer_the_terminal(workerpool):
    ran = workerpool("check", "-", objects=[pool(spec={"\x1b[2J[red]": 1})])
    assert "spec.\\x1b[2J[red]" in ran.out
