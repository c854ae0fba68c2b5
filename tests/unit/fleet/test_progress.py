"""Rule 5: stable and stalled."""

from tests.unit.fleet.fleets import NOW, census, fleet, stalled, step, writes
from workerpool.fleet import rules

BROKEN = fleet(v1="bbbb", v2="p")


def test_a_revision_is_stable_once_it_has_the_whole_target_available():
    assert step(fleet(v1="b", v2="iiiy"), 4).progress.stable == "v1"
    assert step(fleet(v1="b", v2="iiii"), 4).progress.stable == "v2"


def test_a_broken_release_stalls_at_the_deadline_and_costs_no_pod():
    assert not step(BROKEN, 4, step(BROKEN, 4).progress, after=599).progress.stalled
    result = stalled(BROKEN, 4)
    assert (result.progress.stalled, writes(result), result.settled) == (True, [], True)


def test_waiting_for_a_drain_is_not_a_stall():
    assert not stalled(fleet(v1="bbbd", v2="i"), 4).progress.stalled


def test_each_new_high_restarts_the_deadline():
    halfway = step(fleet(v1="bbb", v2="ip"), 4, step(BROKEN, 4).progress, after=300)
    assert not step(fleet(v1="bbb", v2="ip"), 4, halfway.progress, after=899).progress.stalled
    assert step(fleet(v1="bbb", v2="ip"), 4, halfway.progress, after=900).progress.stalled


def test_a_stall_ends_with_a_new_high_or_another_revision():
    progress = stalled(BROKEN, 4).progress
    assert not step(fleet(v1="bbbb", v2="i"), 4, progress, after=601).progress.stalled
    assert not step(fleet(v1="bbbb", v2="p", v3=""), 4, progress, after=601).progress.stalled


def test_a_stall_gives_back_what_max_unavailable_took():
    result = stalled(fleet(v1="bb", v2="ppp"), 4, max_unavailable=2)
    assert writes(result) == [("v2", 1), ("v1", 4)]


def test_stable_meets_new_demand_once_a_partly_working_release_has_stalled():
    pods = fleet(v1="bbb", v2="ip")
    assert writes(step(pods, 8, stalled(pods, 4).progress, after=601)) == [("v1", 7), ("v2", 3)]


def test_a_stalled_release_with_no_surge_gives_up_its_place():
    progress = stalled(fleet(v1="bbb", v2="p"), 4, max_surge=0).progress
    result = step(fleet(v1="bbbb", v2=""), 4, progress, after=700, max_surge=0)
    assert (writes(result), result.waiting_for) == ([], "another release, as this one has no room to try again")


def test_a_broken_first_revision_stalls_with_nothing_stable():
    pods = fleet(v1="ppp")
    result = stalled(pods, 3, stable=None)
    assert (result.progress.stalled, result.progress.stable, census(pods, result).rolled_out) == (True, None, False)


def test_a_stable_revision_that_cannot_get_more_pods_does_not_stall():
    pods = fleet(v1="bbp", replicas={"v1": 6})
    result = stalled(pods, 6)
    assert (result.progress.stalled, census(pods, result).rolled_out) == (False, True)
    assert result.waiting_for == "4 pods to become available"


def test_a_roll_back_that_cannot_get_pods_does_stall():
    assert stalled(fleet(v2="bb", v1="bbp"), 4).progress.stalled


def test_a_stall_survives_a_restart():
    assert step(BROKEN, 4, rules.resume("v2", "v1", True, NOW)).progress.stalled


def test_an_outdated_stall_in_status_does_not_stop_a_working_release():
    assert not step(fleet(v1="bbb", v2="i"), 4, rules.resume("v2", "v1", True, NOW)).progress.stalled


def test_without_status_the_old_revision_at_work_is_taken_as_stable():
    result = step(fleet(v1="bbbb", v2="p", v3="p"), 8, rules.resume(None, None, False, NOW), after=10)
    assert (result.progress.stable, dict(writes(result))["v1"]) == ("v1", 8)
