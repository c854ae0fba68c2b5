import json
from contextlib import suppress

import pytest
import yaml

from tests.support.keda import SETUPS, STREAM, STREAM_SOURCE, Setup, manifest, redis_list, trigger
from workerpool.adoption.checks import review
from workerpool.adoption.keda.conversion import Choices, convert
from workerpool.adoption.keda.resources import RefusedError
from workerpool.adoption.objects import Objects
from workerpool.api.documents import Document


@pytest.fixture
def imported(workerpool):
    def run(objects, *options):
        ran = workerpool("import", "-", *options, objects=objects)
        assert ran.code == 0, ran.err
        assert "hunter2" not in ran.err
        return {each["kind"]: each for each in yaml.safe_load_all(ran.out)}, ran.err

    return run


@pytest.mark.parametrize("name", SETUPS)
def test_each_trigger_becomes_its_source_or_is_left_to_keda_with_the_reason(imported, name):
    setup = SETUPS[name]
    output, said = imported(setup.objects())
    spec = output["WorkerPool"]["spec"]
    assert "hunter2" not in str(output)
    if isinstance(setup.source, dict):
        assert (spec.get("source"), spec.get("replicas")) == (setup.source, None), said
    else:
        assert setup.source in said
        assert (spec.get("source"), spec["replicas"]) == (None, 1)
        target = {"apiVersion": "workerpool.dev/v1alpha1", "kind": "WorkerPool", "name": "worker"}
        assert output["ScaledObject"]["spec"] == setup.objects()[1]["spec"] | {"scaleTargetRef": target}


def test_a_cron_window_that_spans_the_weekend_gets_a_schedule_of_its_own(imported):
    output, _ = imported(SETUPS["cron"].objects())
    assert output["WorkerPool"]["spec"]["scaling"]["schedules"] == [
        {"cron": cron, "duration": duration, "timeZone": "Europe/Oslo", "minReplicas": 4}
        for cron, duration in (("0 18 * * 1,2,3,4", "12h30m"), ("0 18 * * 5", "60h30m"))
    ]


def test_nothing_is_dropped_or_guessed_in_silence(imported):
    triggers = [redis_list("celery", listLength="7", future="x", unsafeSsl="true"), trigger("cpu", value="60")]
    objects = Setup(triggers, {}, container={"colour": "red"}).objects(
        cooldownPeriod=60,
        fallback={"replicas": 3},
        advanced={"scalingModifiers": {"formula": "a"}},
        maxReplicaCount=None,
    )
    objects[0]["metadata"]["annotations"] = {"reloader.stakater.com/auto": "true"}
    _, said = imported(objects)
    for words in (
        *("listLength 7", "future", "unsafeSsl", "cpu", "colour", "cooldownPeriod", "fallback", "scalingModifiers"),
        *("reloader", "maxReplicas 100", "concurrency 1", "drain.timeout", "acksLate"),
    ):
        assert words in said


def test_the_deployments_settings_are_carried_over_and_its_hazards_named(imported):
    objects = Setup([STREAM], {}, container={"command": ["bundle", "exec", "sidekiq", "-c", "25"]}).objects(
        minReplicaCount=2
    )
    objects[0]["spec"] |= {
        "minReadySeconds": 5,
        "strategy": {"rollingUpdate": {"maxSurge": 2, "maxUnavailable": "25%"}},
    }
    objects[0]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 900
    output, said = imported(objects)
    spec = output["WorkerPool"]["spec"]
    assert "terminationGracePeriodSeconds" not in spec.pop("template")["spec"]
    assert spec == {
        "source": STREAM_SOURCE,
        "concurrency": 25,
        "scaling": {"minReplicas": 2, "maxReplicas": 20},
        "drain": {"timeout": "15m"},
        "rollout": {"maxSurge": 2, "minReadySeconds": 5},
    }
    assert "Sidekiq gives up on its jobs after 25s" in said


def test_a_takeover_starts_paused_and_comes_with_its_argo_cd_settings(imported):
    output, said = imported(SETUPS["postgres-table"].objects(), "--template-from", "-n", "etl", "--drain-timeout", "2h")
    pool = output["WorkerPool"]
    wanted = {"paused": True, "templateFrom": {"deployment": "worker"}, "drain": {"timeout": "2h"}, "concurrency": 16}
    assert {key: pool["spec"][key] for key in wanted} == wanted
    assert pool["metadata"] == {"name": "worker", "namespace": "etl"}
    assert "/spec/replicas" in said
    assert "RespectIgnoreDifferences=true" in said


def test_a_password_in_plain_text_moves_to_a_secret(imported):
    host = "amqp://app:hunter2%2F@rabbit/"
    output, _ = imported(Setup([trigger("rabbitmq", host=host, queueName="q")], {}).objects())
    assert output["Secret"]["stringData"] == {"username": "app", "password": "hunter2/"}
    assert "hunter2" not in str(output["WorkerPool"])


def test_what_cannot_be_converted_is_named_and_the_rest_is_still_printed(workerpool):
    stateful = manifest(
        "ScaledObject", "db", spec={"scaleTargetRef": {"kind": "StatefulSet", "name": "db"}, "triggers": [STREAM]}
    )
    objects = [*SETUPS["streams"].objects("a" * 60), SETUPS["streams"].objects("lost")[1], stateful]
    ran = workerpool("import", "-", "-o", "json", objects=objects)
    (pool,) = json.loads(ran.out)["items"]
    assert (ran.code, len(pool["metadata"]["name"])) == (1, 52)
    assert "Deployment lost is not in the files" in ran.err
    assert "StatefulSet db" in ran.err


def spoilt(value, junk):
    """Each copy of a document in which one value is junk."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for replacement in (junk, *spoilt(value[key], junk)):
            changed = value.copy()
            changed[key] = replacement
            yield changed


@pytest.mark.parametrize("junk", [None, "", 7, [], {"a": ["b"]}], ids=str)
def test_junk_in_any_field_gives_a_valid_pool_or_a_refusal(junk):
    def index(bodies):
        return Objects(Document("f", 1, body) for body in bodies if isinstance(body, dict))

    for name in ("rq-through-env-from", "celery-on-rabbitmq", "rabbitmq-over-http", "cron"):
        for bodies in spoilt(SETUPS[name].objects(), junk):
            objects = index(bodies)
            for scaled in objects.of_kind("ScaledObject"):
                with suppress(RefusedError):
                    findings = review(index(convert(scaled, objects, Choices()).manifests)).findings
                    assert not [each for each in findings if "API server" in each.problem]
