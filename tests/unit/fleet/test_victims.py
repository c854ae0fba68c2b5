"""Rules 6 to 8: which pods go."""

from dataclasses import replace

import pytest

from tests.unit.fleet.fleets import fleet, step, writes
from workerpool.fleet.state import Work


def marked(result):
    return sorted(name for scale in result.scale for name in scale.deletion_costs)


def with_costs(pods, *costs):
    (revision,) = pods.revisions
    costed = tuple(replace(pod, deletion_cost=cost) for pod, cost in zip(revision.pods, costs, strict=True))
    return replace(pods, revisions=(replace(revision, pods=costed),))


SCALE_DOWNS = {
    "idle pods go before busy ones": ("bibi", 2, "ii"),
    "even before busy ones that have only just started": ("iiyy", 2, "ii"),
    "unknown comes after idle": ("b?i", 2, "i"),
    "and before busy": ("b?i", 1, "?i"),
    "with too few idle pods, those with the fewest jobs follow": ("BbiB", 2, "bi"),
    "a pod that is not Ready leads, as the ReplicaSet would have it": ("iub", 2, "u"),
    "an overlong job outlasts a busier pod": ("oB", 1, "B"),
    "overlong jobs stop the scale-down short": ("oobi", 1, "bi"),
    "even on the way to zero": ("oi", 0, "i"),
    "an overlong job on an unready pod stops all of it": ("Oii", 1, ""),
    "the job of a dead worker does not": ("Xii", 2, "X"),
    "a booting pod, which would go first, holds it up": ("iis", 1, ""),
    "so does one that is busy and not yet Ready": ("iiS", 2, ""),
    "or Ready and yet to take a job": ("bbr", 2, ""),
    "or Pending beside a broken one": ("ips", 2, ""),
    "pods with no node go meanwhile": ("isnn", 1, "nn"),
    "a pod that has taken a job has booted": ("RR", 1, "R"),
}


@pytest.mark.parametrize(("kinds", "target", "expected"), SCALE_DOWNS.values(), ids=SCALE_DOWNS.keys())
def test_in_a_scale_down(kinds, target, expected):
    result = step(fleet(v1=kinds), target)
    assert "".join(kinds[int(name[-1])] for name in marked(result)) == expected
    assert writes(result) == ([("v1", len(kinds) - len(expected))] if expected else [])


def test_a_superseded_release_keeps_its_booting_pods_in_the_budget_until_they_have_booted():
    pods = fleet(v1="bbbb", v2="s", v3="")
    held = step(pods, 4)
    assert (writes(held), held.settled, "finish starting" in held.waiting_for) == ([], False, True)
    assert writes(step(pods, 4, after=20)) == [("v2", 0)]


def test_of_two_equally_busy_pods_the_one_that_began_first_goes():
    pods = replace(fleet(v1="bb"), work={"v1-0": Work(1, 5, 5), "v1-1": Work(1, 40, 40)})
    assert marked(step(pods, 1)) == ["v1-1"]


def test_a_source_that_cannot_say_who_is_busy_still_scales_down_youngest_first():
    assert marked(step(replace(fleet(v1="iyi"), work={}), 2)) == ["v1-1"]


def test_a_lowered_ceiling_outranks_overlong_jobs():
    assert writes(step(fleet(v1="ooo"), 3, max_concurrent_jobs=2)) == [("v1", 2)]


def test_a_rollout_replaces_pods_with_overlong_jobs_last():
    assert marked(step(fleet(v1="obob", v2="ii"), 4)) == ["v1-1", "v1-3"]
    assert writes(step(fleet(v1="oo", v2="iiii"), 4)) == [("v1", 0)]


def test_a_scale_down_during_a_broken_release_spares_overlong_jobs():
    assert writes(step(fleet(v1="ooii", v2="p"), 0)) == [("v1", 2)]


def test_a_rollout_drops_unavailable_pods_before_the_idle_ones_it_counts_on():
    assert marked(step(fleet(v1="iiyi", v2="i"), 4)) == ["v1-2"]


def test_an_idle_pod_of_the_stable_revision_goes_before_a_busy_one_of_another():
    result = step(fleet(v1="bi", v2="bb", v3="i"), 4)
    assert (writes(result), marked(result)) == ([("v1", 1)], ["v1-1"])


def test_between_equals_the_stable_revision_stays():
    assert writes(step(fleet(v1="bb", v2="bb", v3="i"), 4)) == [("v2", 1)]


def test_victims_cost_less_than_a_survivor_of_an_earlier_batch():
    assert step(with_costs(fleet(v1="bib"), -3, 0, 0), 2).scale[0].deletion_costs == {"v1-1": -4}


def test_no_cost_is_written_twice_or_when_every_pod_goes():
    assert marked(step(with_costs(fleet(v1="bii"), 0, -1, 0), 1)) == ["v1-2"]
    assert marked(step(fleet(v1="bii"), 0)) == []


def test_a_survivor_loses_its_old_mark_so_that_pods_not_yet_seen_go_first():
    pods = with_costs(fleet(v1="bb", replicas={"v1": 5}), -1, 0)
    assert step(pods, 3).scale[0].deletion_costs == {"v1-0": 0}
