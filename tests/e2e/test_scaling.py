import statistics
import time

import pytest

from hack.testbed.waiting import stays, wait_until
from workerpool.api.units import parse_duration


def test_steady_load_settles_near_littles_law_and_status_shows_the_arithmetic(bed):
    pool = bed.pool("steady", scaling={"maxReplicas": 16, "serviceTime": "10s"})
    sizes = []

    def settled():
        sizes.append(pool.status.get("desiredReplicas", 0))
        return (
            len(sizes) > 60 and all(11 <= size <= 14 for size in sizes[-30:]) and "jobs/s" in pool.status["explanation"]
        )

    with pool.queue.steady(rate=3, seconds=4):
        wait_until(settled, "the size has stayed near 12", timeout=240)
        load = pool.status["load"]
    assert statistics.median(sizes[-30:]) == pytest.approx(12, abs=2)
    assert float(load["arrivalRate"]) == pytest.approx(3, rel=0.15)
    assert parse_duration(load["serviceTime"]) == pytest.approx(4, rel=0.15)


def test_a_scale_down_goes_around_long_jobs_and_then_to_zero(bed):
    pool = bed.pool("long-jobs")
    pool.wait_for_condition("Ready")
    ready_since = pool.condition("Ready")["lastTransitionTime"]
    short = pool.queue.send(3)
    pool.wait_for_running_jobs(3)
    # A ReplicaSet left to itself removes the newest pods first, so these get the long jobs.
    long = pool.queue.send(2)
    pool.wait_for_running_jobs(5)
    holders = {run.pod for run in pool.queue.log().runs if run.job in long}

    pool.queue.finish(short)
    assert pool.wait_for_pods(2) == holders
    pool.queue.finish(long)
    pool.wait_for_pods(0, timeout=300)

    log = pool.queue.log()
    assert (len(log.done), log.unfinished, log.stopped_while_busy) == (5, [], set())
    assert pool.condition("Ready")["lastTransitionTime"] == ready_since
    assert {"ScaledUp", "ScaledDown"} <= {event["reason"] for event in pool.events()}


def test_kubectl_scale_overrides_sizing_within_the_ceiling_and_spares_the_busy_pod(bed):
    pool = bed.pool("manual", scaling={"maxReplicas": 3})
    bed.cluster.kubectl("scale", "wp/manual", "--replicas=5")
    pool.wait_for_pods(3)
    pool.queue.send(1)
    wait_until(lambda: pool.status["load"].get("running") == 1, "the operator has seen the job")

    bed.cluster.kubectl("scale", "wp/manual", "--replicas=1")
    assert pool.wait_for_pods(1) == {pool.queue.log().runs[0].pod}
    wait_until(lambda: "FixedReplicas" in bed.cluster.kubectl("get", "wp", "manual"), "kubectl get shows the override")
    assert "sizing advises" in pool.status["explanation"]


def test_a_paused_pool_advises_and_creates_nothing(bed):
    pool = bed.pool("paused", paused=True)
    pool.queue.send(3)
    wait_until(lambda: pool.status.get("desiredReplicas") == 3, "it advises three pods")
    assert pool.deployments() == []
    pool.patch(paused=False)
    pool.wait_for_running_jobs(3)


def test_the_drain_timeout_sets_the_grace_period_and_the_workers_variables(bed):
    pool = bed.pool("grace", replicas=1, drain={"timeout": "2m", "timeoutEnv": ["FRAMEWORK_TIMEOUT"]})
    (name,) = pool.wait_for_pods(1)
    variables = bed.cluster.kubectl(
        "exec", name, "--", "sh", "-c", "echo $WORKERPOOL_DRAIN_TIMEOUT_SECONDS $FRAMEWORK_TIMEOUT"
    )
    assert variables.split() == ["120", "120"]
    assert pool.pods[0].manifest["spec"]["terminationGracePeriodSeconds"] == 130


def test_an_idle_pool_writes_nothing(bed):
    pool = bed.pool("idle")
    wait_until(lambda: pool.status.get("load", {}).get("arrivalRate") == "0", "the rate has been measured")
    time.sleep(1)
    version = pool.get().metadata["resourceVersion"]
    stays(lambda: pool.get().metadata["resourceVersion"] == version, "the pool is not written", seconds=17)
