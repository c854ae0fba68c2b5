"""Rules 1 to 4: how many pods each revision gets, and when."""

import pytest

from tests.unit.fleet.fleets import NOW, census, fleet, stalled, step, writes
from workerpool.fleet import rules
from workerpool.fleet.state import Census

EIGHT = "b" * 8


def table(rows):
    return pytest.mark.parametrize(("pods", "target", "options", "expected"), rows.values(), ids=rows.keys())


@table(
    {
        "a burst gets its whole count at once": (fleet(v1=""), 40, {}, [("v1", 40)]),
        "a burst does not wait for draining pods": (fleet(v1="bddd"), 4, {}, [("v1", 4)]),
        "maxReplicas caps the target": (fleet(v1=""), 500, {}, [("v1", 100)]),
        "maxConcurrentJobs caps it": (fleet(v1=""), 50, {"max_concurrent_jobs": 9, "concurrency": 2}, [("v1", 4)]),
        "draining pods count against maxReplicas": (fleet(v1="bddd"), 5, {"max_replicas": 5}, [("v1", 2)]),
        "and against maxConcurrentJobs": (fleet(v1="bddd"), 5, {"max_concurrent_jobs": 4}, []),
        "a negative target is zero": (fleet(v1="i"), -1, {}, [("v1", 0)]),
        "nothing changes until a lowering shows": (fleet(v1="iii", replicas={"v1": 2}), 9, {}, []),
    }
)
def test_scaling(pods, target, options, expected):
    assert writes(step(pods, target, **options)) == expected


@table(
    {
        "it begins with the surge": (fleet(v1=EIGHT, v2=""), 8, {}, [("v2", 2)]),
        "a percentage surge rounds up": (fleet(v1="bbbbb", v2=""), 5, {}, [("v2", 2)]),
        "young pods replace nothing": (fleet(v1=EIGHT, v2="yy"), 8, {}, []),
        "nor do pods that lately crashed": (fleet(v1=EIGHT, v2="cc"), 8, {}, []),
        "but one crash is lived down": (fleet(v1=EIGHT, v2="cc"), 8, {"after": 280}, [("v1", 6)]),
        "available pods replace old ones": (fleet(v1=EIGHT, v2="ii"), 8, {}, [("v1", 6)]),
        "a replacement waits for a draining pod's place": (fleet(v1="bbbbbbdd", v2="ii"), 8, {}, []),
        "and takes it when it is free": (fleet(v1="bbbbbbd", v2="ii"), 8, {}, [("v2", 3)]),
        "a third release shares the same budget": (fleet(v1="bbbbbbdd", v2="bb", v3=""), 8, {}, []),
        "an overtaken release loses its unavailable pods": (fleet(v1=EIGHT, v2="pp", v3=""), 8, {}, [("v2", 0)]),
        "maxUnavailable drains first": (
            fleet(v1=EIGHT, v2=""),
            8,
            {"max_surge": 0, "max_unavailable": "30%"},
            [("v1", 6)],
        ),
        "at maxConcurrentJobs one pod goes first": (fleet(v1=EIGHT, v2=""), 8, {"max_concurrent_jobs": 8}, [("v1", 7)]),
        "the surge goes on top of maxReplicas": (fleet(v1=EIGHT, v2=""), 8, {"max_replicas": 8}, [("v2", 2)]),
        "a burst goes to stable while new is unproven": (fleet(v1="bb", v2="p"), 20, {}, [("v1", 20), ("v2", 5)]),
        "and to new once it has a pod available": (fleet(v1="bddd", v2="b"), 20, {}, [("v2", 20)]),
        "at zero a release gets one trial pod": (fleet(v1="", v2=""), 0, {}, [("v2", 1)]),
        "even with no surge": (fleet(v1="", v2=""), 0, {"max_surge": 0}, [("v2", 1)]),
        "which goes once it is available": (fleet(v1="", v2="i"), 0, {}, [("v2", 0)]),
        "a crash-looping old pod holds nothing up": (fleet(v1="bbbbbbbp", v2="ii"), 8, {}, [("v1", 6)]),
        "rolling back drops the broken pods": (fleet(v2="pp", v1=EIGHT), 8, {}, [("v2", 0)]),
        "rolling back keeps working pods until replaced": (fleet(v2="bbbb", v1="bbbb"), 8, {}, [("v1", 6)]),
        "a revision's own draining pods hold their places": (fleet(v2=EIGHT, v1="dd"), 8, {"stable": "v2"}, []),
        "a fix for a broken first release starts whole": (
            fleet(v1="pppp", v2=""),
            4,
            {"stable": None},
            [("v1", 0), ("v2", 4)],
        ),
        "a first release that has just begun work is kept": (fleet(v1="yyyy", v2=""), 4, {"stable": None}, [("v2", 1)]),
    }
)
def test_a_rollout(pods, target, options, expected):
    assert writes(step(pods, target, **options)) == expected


@table(
    {
        "small old pods stay until their slots are replaced": (
            fleet(v1=EIGHT, v2=""),
            2,
            {"concurrency": 4},
            [("v2", 1)],
        ),
        "one large pod replaces four": (fleet(v1=EIGHT, v2="i"), 2, {"concurrency": 4}, [("v1", 4)]),
        "large old pods are not multiplied": (fleet(v1="bb", v2="", concurrency={"v1": 4}), 8, {}, [("v2", 8)]),
        "three small pods do not replace one of four": (
            fleet(v1="bb", v2="iii", concurrency={"v1": 4}),
            8,
            {},
            [("v2", 8)],
        ),
        "each revision's own slots count": (
            fleet(v1="bb", v2="", concurrency={"v1": 4}),
            8,
            {"max_concurrent_jobs": 10},
            [("v2", 2)],
        ),
        "a large pod makes way when there is no other room": (
            fleet(v1="bb", v2="", concurrency={"v1": 4}),
            8,
            {"max_concurrent_jobs": 8},
            [("v1", 1)],
        ),
    }
)
def test_a_change_of_concurrency(pods, target, options, expected):
    assert writes(step(pods, target, **options)) == expected


def test_a_restarted_operator_lowers_at_once_but_raises_only_after_ten_seconds():
    progress = rules.resume("v1", "v1", False, NOW)
    assert writes(step(fleet(v1="ii"), 1, progress)) == [("v1", 1)]
    held = step(fleet(v1="ii"), 5, progress, after=9)
    assert (writes(held), held.settled) == ([], False)
    assert writes(step(fleet(v1="ii"), 5, progress, after=10)) == [("v1", 5)]


def test_pods_cancelled_unseen_delay_only_a_raise_that_needs_their_places():
    progress = step(fleet(v1="ii", replicas={"v1": 6}), 2).progress
    assert writes(step(fleet(v1="ii"), 50, progress)) == [("v1", 50)]
    assert writes(step(fleet(v1="ii"), 10, progress, max_replicas=10)) == [("v1", 6)]
    assert writes(step(fleet(v1="ii"), 10, progress, max_replicas=10, after=10)) == [("v1", 10)]


def test_a_deployment_is_deleted_only_when_empty_and_neither_new_nor_stable():
    assert step(fleet(v1="", v2="", v3="d", v4=""), 0).delete == ("v2",)


def test_a_pool_that_never_had_a_pod_changes_revision_without_one():
    pods = fleet(v1="", v2="")
    result = step(pods, 0, stable=None)
    assert (writes(result), result.delete, census(pods, result).rolled_out) == ([], ("v1",), True)


def test_a_new_pool_that_needs_pods_is_not_rolled_out_before_it_has_them():
    pods = fleet(v1="")
    assert not census(pods, step(pods, 3, stable=None)).rolled_out


def test_a_first_revision_keeps_one_pod_at_zero_until_it_is_stable_or_stalled():
    assert writes(step(fleet(v1="yy"), 0, stable=None)) == [("v1", 1)]
    assert writes(step(fleet(v1="i"), 0, stable=None)) == [("v1", 0)]
    assert writes(stalled(fleet(v1="p"), 0, stable=None)) == [("v1", 0)]


def test_the_census_counts_a_rollout_as_done_while_old_pods_drain():
    midway, done = fleet(v1="bbd", v2="iyp"), fleet(v1="dd", v2="ib")
    assert census(midway, step(midway, 4)) == Census(5, 3, 1, 3, 1, rolled_out=False)
    assert census(done, step(done, 2)) == Census(2, 2, 2, 2, 2, rolled_out=True)


@table(
    {
        "nothing at rest": (fleet(v1="bb"), 2, {}, ("", True)),
        "a drain": (fleet(v1="bbbbbbdd", v2="ii"), 8, {}, ("2 draining pods to finish their jobs", True)),
        "the last drain": (fleet(v1="d", v2="i"), 1, {}, ("1 draining pod to finish its jobs", True)),
        "a release, against the deadline": (fleet(v1="bb", v2="p"), 2, {}, ("1 new pod to become available", False)),
        "a pending pod": (fleet(v1="bp"), 2, {}, ("1 pod to become available", True)),
        "a young pod": (fleet(v1="by"), 2, {}, ("1 pod to become available", False)),
        "a long job": (
            fleet(v1="o"),
            0,
            {},
            ("jobs older than the drain timeout to end before stopping 1 more pod", True),
        ),
    }
)
def test_a_step_says_what_it_waits_for_and_whether_time_matters(pods, target, options, expected):
    result = step(pods, target, **options)
    assert (result.waiting_for, result.settled) == expected


def test_a_pool_that_is_switched_off_starts_no_trial_pod_and_never_goes_back_to_the_old_code():
    released = step(fleet(v1="", v2=""), 0, switched_off=True)
    assert (writes(released), released.progress.stable) == ([], None)
    assert writes(step(fleet(v1="p"), 0, switched_off=True)) == [("v1", 0)]
