from dataclasses import replace
from itertools import pairwise

import pytest

from tests.support.pools import seen_pod, spec
from workerpool.api.status import Status, condition
from workerpool.controller import news
from workerpool.controller.plan import plan_for
from workerpool.controller.report import Problem, Situation, report
from workerpool.fleet.observe import SeenDeployment
from workerpool.fleet.state import Census, Progress
from workerpool.sizing.law import Sizing
from workerpool.sizing.sample import Sample
from workerpool.sources.errors import SourceError

HEALTHY = Situation(
    name="reports",
    generation=3,
    plan=plan_for(spec(), "b"),
    sizing=Sizing(replicas=4, wanted=4, sample=Sample(waiting=1, running=3)),
    startup_seconds=None,
    source_error=None,
    deployment=SeenDeployment("reports-b", "b", "uid", 4, 1, 0, paused=True, one_replica_set=True, deleting=False),
    pods=[],
    census=Census(serving=2, available=2, draining=0, updated=2, updated_available=2, rolled_out=True),
    progress=Progress("b", "b"),
    waiting_for="2 pods to become available",
    problem=None,
    pods_refused=None,
    takes_no_jobs=False,
    drain_health=condition("DrainHealthy", True, "NoProblemSeen", ""),
    original=None,
    previous=Status(),
)
ROLLING = {"census": replace(HEALTHY.census, rolled_out=False), "progress": Progress("b", "a")}
STALLED = ROLLING | {
    "progress": Progress("b", "a", True),
    "pods": [seen_pod("p", revision="b", problem="ErrImagePull")],
}
BLIND = {"source_error": SourceError("Unreachable", "redis refused the connection")}


def status(**changes):
    return report(replace(HEALTHY, **changes))


def true_conditions(status):
    return {
        each.type: each.reason for each in status.conditions if each.status == "True" and each.type != "DrainHealthy"
    }


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"Ready": "Ready", "SourceReachable": "Reachable"}),
        (ROLLING, {"Reconciling": "RollingOut", "SourceReachable": "Reachable"}),
        (STALLED, {"Stalled": "ProgressDeadlineExceeded", "SourceReachable": "Reachable"}),
        ({"problem": Problem("NameTaken", "")}, {"Stalled": "NameTaken", "SourceReachable": "Reachable"}),
        (BLIND, {}),
        ({"plan": plan_for(spec(source=None, replicas=2), "b")}, {"Ready": "Ready", "ScalingLimited": "FixedReplicas"}),
    ],
)
def test_conditions_follow_kstatus(changes, expected):
    assert true_conditions(status(**changes)) == expected


def test_the_first_burst_of_a_pool_that_was_created_at_zero_is_routine_scaling():
    assert status(**ROLLING, previous=status()).condition("Ready").status == "True"


def test_a_stall_names_the_cause_and_what_carries_the_load():
    message = status(**STALLED).condition("Stalled").message
    assert "ErrImagePull" in message
    assert "Revision a carries the load" in message


def test_a_blind_pool_shows_no_figures_rather_than_old_ones():
    assert (status(**BLIND).load.waiting, status().load.waiting) == (None, 1)


def test_the_ceilings_hold_against_replicas():
    held = status(
        plan=plan_for(spec(replicas=9, concurrency=2, scaling={"maxReplicas": 10, "maxConcurrentJobs": 7}), "b")
    )
    assert held.desired_replicas == 3
    assert held.condition("ScalingLimited").reason == "MaxConcurrentJobs"


def test_an_unchanged_condition_keeps_its_transition_time():
    first = news.stamp(status(), Status(), 0)
    assert news.stamp(status(), first, 100) == first
    assert news.stamp(status(**BLIND), first, 100).condition("Ready").last_transition_time == "1970-01-01T00:01:40Z"


def test_only_news_is_written_at_once():
    busier = replace(HEALTHY.sizing, sample=Sample(waiting=2, running=3))
    assert news.seconds_between_writes(status(**BLIND), status()) == 0
    assert news.seconds_between_writes(status(sizing=replace(busier, replicas=5)), status()) == 2
    assert news.seconds_between_writes(status(sizing=busier), status()) == 15


def test_each_change_makes_one_event():
    story = [status(plan=plan_for(spec(), "a")), status(**ROLLING), *[status(**STALLED)] * 2, status(), status(**BLIND)]
    reasons = [event.reason for before, after in pairwise(story) for event in news.events(after, before)]
    assert reasons == ["RolloutStarted", "ProgressDeadlineExceeded", "RolloutComplete", "SourceUnreachable"]
