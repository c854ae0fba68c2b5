"""What goes wrong with queue autoscalers, replayed through the simulator."""

import math
import random
import re
from dataclasses import replace
from itertools import pairwise

import pytest

from workerpool.api.units import parse_duration
from workerpool.simulation import shapes
from workerpool.simulation.pool import Pool
from workerpool.simulation.readings import Readings
from workerpool.simulation.replay import replay
from workerpool.simulation.scenario import scenario_for
from workerpool.simulation.trace import trace_of
from workerpool.sizing.explain import explain

COUNTERS = {"arrived", "finished", "arrival_rate", "service_seconds"}


class Watched(Pool):
    def __init__(self, scenario):
        super().__init__(scenario)
        self.history = []

    def decide(self, world):
        super().decide(world)
        self.history.append((world.now, self.sizing))

    def sizes(self, since=0, until=math.inf):
        return [sizing.replicas for now, sizing in self.history if since <= now < until]


def stream(rate, seconds, *, until, since=0):
    chance = random.Random(since)
    arrivals = shapes.poisson(lambda _: rate, until - since, chance)
    return list(zip((since + at for at in arrivals), shapes.lognormal(len(arrivals), seconds, chance), strict=True))


def run(jobs, *, concurrency=1, startup=10, wait=30, most=1000, **changes):
    trace = trace_of(*zip(*jobs, strict=True))
    scenario = scenario_for(
        trace, concurrency=concurrency, startup_seconds=startup, target_wait_seconds=wait, max_replicas=most
    )
    scenario = replace(scenario, **changes)
    pool = Watched(scenario)
    return pool, replay(scenario, pool), scenario


def changes_in(sizes):
    return sum(before != after for before, after in pairwise(sizes))


def test_a_long_job_keeps_its_pod_and_the_pool_then_reaches_zero():
    pool, _, _ = run([(0, 900), (2000, 1)], first_pods=1)
    assert set(pool.sizes(until=900)) == {1}
    assert set(pool.sizes(since=930, until=1990)) == {0}


def test_running_jobs_count_as_demand():
    pool, outcome, _ = run([(0, 600)] * 12 + [(590, 1)], first_pods=0)
    assert min(pool.sizes(since=2)) == 12
    assert outcome.pod_starts <= 13


def test_fast_jobs_that_no_reading_ever_shows_hold_the_size():
    pool, _, _ = run([(0, 0.001)] + [(0.1 + job / 5, 0.01) for job in range(3000)])
    assert set(pool.sizes()) == {1}


def test_constant_load_gives_a_stable_size_near_littles_law():
    pool, outcome, scenario = run(stream(2, 30, until=3600), concurrency=2, startup=30)
    assert changes_in(pool.sizes(since=600)) < 60
    assert outcome.pod_seconds < 1.1 * scenario.least_pod_seconds
    assert outcome.within_target >= 0.95
    assert sum("jobs/s" in explain(sizing, scenario.goal) for _, sizing in pool.history) > 0.85 * len(pool.history)


@pytest.mark.parametrize(("seconds", "wait"), [(5, 60), (10, 300), (120, 60)])
def test_a_thousand_jobs_at_once_start_in_time_on_no_more_pods_than_that_takes(seconds, wait):
    _, outcome, _ = run([(0, seconds), *[(1000, seconds)] * 1000, (3000, seconds)], wait=wait)
    assert outcome.within_target >= 0.95
    assert outcome.peak_pods <= 2.2 * 1000 * seconds / (seconds + wait)


@pytest.mark.parametrize(("seconds", "startup", "wait"), [(10, 20, 30), (5, 10, 60), (20, 30, 120)])
def test_a_batch_after_hours_of_calm_starts_in_time(seconds, startup, wait):
    calm = stream(0.1, seconds, until=7200)
    batch = [(7200, length) for length in shapes.lognormal(1000, seconds, random.Random(0))]
    _, outcome, _ = run(calm + batch, startup=startup, wait=wait)
    assert sum(each <= wait for each in outcome.waits[len(calm) :]) >= 950


def test_waits_recover_when_jobs_take_three_times_as_long():
    before = stream(2, 10, until=1200)
    _, outcome, _ = run(before + stream(2, 30, since=1200, until=3000))
    later = outcome.waits[len(before) + 400 :]
    assert sum(wait <= 30 for wait in later) >= 0.95 * len(later)


def test_a_step_from_one_pod_to_thirty_is_one_jump():
    pool, _, _ = run([(0, 1200), *[(300, 900)] * 29, (800, 1)], first_pods=1)
    assert max(pool.sizes(until=790)) == 30
    assert changes_in(pool.sizes(until=790)) <= 2


def test_short_jobs_do_not_wait_out_a_long_one():
    _, outcome, _ = run([*stream(1, 0.1, until=600), (600, 3600), (610, 0.1)])
    assert outcome.longest_wait_seconds < 60


def test_a_cold_start_on_tiny_jobs_does_not_burst_to_the_ceiling():
    _, outcome, _ = run([*stream(50, 0.02, until=120), (120, 600)], startup=20, most=200, first_pods=0)
    assert outcome.peak_pods <= 20


def test_a_step_with_a_very_short_target_overshoots_little():
    _, outcome, _ = run(stream(0.5, 3, until=600) + stream(10, 3, since=600, until=900), startup=30, wait=1)
    assert outcome.peak_pods <= 2.5 * 30


def test_the_last_pod_of_a_burst_goes_soon_after_its_last_job():
    pool, _, _ = run([(0, 20)] * 36 + [(500, 1)], startup=2, first_pods=0)
    last_job_at = max(now for now, sizing in pool.history if sizing.sample.running and now < 400)
    assert set(pool.sizes(since=last_job_at + 16, until=490)) == {0}


@pytest.mark.parametrize(
    "readings",
    [
        Readings(age_seconds=6),
        Readings(hidden=frozenset(COUNTERS - {"finished"} | {"oldest_wait_seconds"})),
        Readings(hidden=frozenset(COUNTERS | {"oldest_wait_seconds", "holders"})),
        Readings(hidden=frozenset(COUNTERS - {"arrived"} | {"running", "oldest_wait_seconds", "holders"})),
    ],
    ids=["late", "no ages", "no counters", "running unknown"],
)
def test_the_target_is_met_at_a_fair_cost_on_poorer_readings(readings):
    jobs = stream(1, 10, until=900) + stream(2, 10, since=900, until=1800) + stream(0.3, 10, since=1800, until=3600)
    _, outcome, scenario = run(jobs, concurrency=2, readings=readings)
    assert outcome.within_target >= 0.95
    assert outcome.pod_seconds < 1.6 * scenario.least_pod_seconds


def test_every_explanation_adds_up():
    jobs = [(0, 20)] * 90 + stream(3, 4, since=200, until=700) + stream(9, 8, since=700, until=900) + [(1500, 1)]
    pool, _, scenario = run(jobs, concurrency=2, startup=25, first_pods=0)
    kinds = set()
    for _, sizing in pool.history:
        text = explain(sizing, scenario.goal)
        assert int(re.findall(r"(?:: |keep )(\d+)", text)[-1]) == sizing.wanted, text
        if found := re.match(r"([\d.]+) jobs/s x (\S+) = ([\d.]+)", text):
            kinds.add("steady")
            assert float(found[1]) * parse_duration(found[2]) == pytest.approx(float(found[3]), rel=0.015), text
        if found := re.match(
            r"\((\d+) waiting \+ (\d+) running\).* / \((\S+) \+ (\S+) of waiting\)(.*)= ([\d.]+)", text
        ):
            kinds.add("backlog")
            service, patience = parse_duration(found[3]), parse_duration(found[4])
            slots = (int(found[1]) + int(found[2])) * service / (service + patience)
            spare = float(found[5].strip(" +spare") or 0)
            assert slots + spare == pytest.approx(float(found[6]), rel=0.015, abs=0.1), text
        if found := re.search(r"([\d.]+) jobs at once; 2 a pod: (\d+) pods?(?: \(rounded (up|down)\))?", text):
            assert {"up": math.ceil, "down": math.floor, None: float}[found[3]](float(found[1]) / 2) == int(found[2]), (
                text
            )
        if found := re.search(r": (\d+) pods?[^:]*, (plus|less) (\d+)", text):
            assert int(found[1]) + int(found[3]) * (1 if found[2] == "plus" else -1) == sizing.wanted, text
    assert kinds == {"steady", "backlog"}
