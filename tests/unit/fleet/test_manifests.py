from tests.support.pools import TEMPLATE
from workerpool.api.names import Key
from workerpool.api.spec import Drain
from workerpool.fleet import manifests

DRAIN = Drain.model_validate({"timeout": "10m"})


def deployment(template=TEMPLATE, drain=DRAIN):
    return manifests.deployment(Key("team", "reports"), "uid", "abc", template, drain, concurrency=2)


def with_container(**fields):
    return {"spec": {"containers": [TEMPLATE["spec"]["containers"][0] | fields]}}


def test_the_revision_hash_is_pinned_because_changing_it_restarts_every_worker():
    assert manifests.revision_of(TEMPLATE, DRAIN) == "78d5525a"


def test_the_revision_follows_meaning_and_not_spelling():
    reordered = {"spec": {"containers": [dict(reversed(TEMPLATE["spec"]["containers"][0].items()))]}}
    revision = manifests.revision_of(TEMPLATE, DRAIN)
    assert manifests.revision_of(reordered, Drain.model_validate({"timeout": "600s"})) == revision
    assert manifests.revision_of(TEMPLATE, Drain.model_validate({"timeout": "11m"})) != revision
    assert manifests.revision_of(with_container(image="other"), DRAIN) != revision


def test_the_grace_period_covers_the_drain_and_a_prestop_sleep():
    sleeper = with_container(lifecycle={"preStop": {"sleep": {"seconds": 7}}})
    assert deployment()["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] == 610
    assert deployment(sleeper)["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] == 617


def test_the_timeout_variables_come_first_and_replace_the_users_own():
    own = with_container(env=[{"name": "A", "value": "$(STOP)"}, {"name": "STOP", "value": "25"}])
    drain = Drain.model_validate({"timeout": "90s", "timeoutEnv": ["STOP"]})
    assert deployment(own, drain)["spec"]["template"]["spec"]["containers"][0]["env"] == [
        {"name": "WORKERPOOL_DRAIN_TIMEOUT_SECONDS", "value": "90"},
        {"name": "STOP", "value": "90"},
        {"name": "A", "value": "$(STOP)"},
    ]


def test_pods_keep_every_label_but_the_deployment_takes_no_gitops_tracking_label():
    labels = {"team": "a", "app.kubernetes.io/instance": "shop"}
    made = deployment(TEMPLATE | {"metadata": {"labels": labels}})
    ours = {"workerpool.dev/pool": "reports", "workerpool.dev/revision": "abc"}
    assert made["spec"]["template"]["metadata"]["labels"] == labels | ours
    assert made["metadata"]["labels"] == {"team": "a"} | ours


def test_a_grace_period_that_cluster_autoscaler_would_cut_short_blocks_it_unless_the_template_says_otherwise():
    def marked(template, timeout):
        pod = deployment(template, Drain.model_validate({"timeout": timeout}))["spec"]["template"]
        return pod["metadata"].get("annotations", {}).get("cluster-autoscaler.kubernetes.io/safe-to-evict")

    own = TEMPLATE | {"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}}}
    assert [marked(TEMPLATE, "9m"), marked(TEMPLATE, "1h"), marked(own, "1h")] == [None, "false", "true"]
