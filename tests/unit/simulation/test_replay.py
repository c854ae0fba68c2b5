import random
from dataclasses import replace
from itertools import accumulate

import pytest

from workerpool.simulation import erlang, replay, shapes, static
from workerpool.simulation.keda import Keda
from workerpool.simulation.pool import Pool
from workerpool.simulation.readings import Gauge, Readings
from workerpool.simulation.scenario import scenario_for
from workerpool.simulation.trace import SimulationError, trace_of
from workerpool.simulation.world import World


def scenario(jobs, *, first_pods=None, **settings):
    defaults = {"concurrency": 1, "startup_seconds": 10, "target_wait_seconds": 30, "max_replicas": 100}
    return replace(scenario_for(trace_of(*zip(*jobs, strict=True)), **defaults | settings), first_pods=first_pods)


def random_jobs(jobs, rate, service):
    chance = random.Random(1)
    arrivals = accumulate(chance.expovariate(rate) for _ in range(jobs))
    return [(arrival, chance.expovariate(1 / service)) for arrival in arrivals]


def run(scaler, case):
    return replay.replay(case, scaler(case))


def test_erlang_c_gives_the_textbook_figure():
    assert erlang.late_share(2, load=1, service_seconds=1, wait_seconds=0) == pytest.approx(1 / 3)
    assert erlang.late_share(10, load=8, service_seconds=1, wait_seconds=0) == pytest.approx(0.4092, abs=1e-4)


@pytest.mark.parametrize(("pods", "concurrency"), [(10, 1), (2, 5)])
def test_a_fixed_fleet_makes_as_many_jobs_late_as_erlang_c_says(pods, concurrency):
    case = scenario(random_jobs(200_000, rate=0.7, service=10), concurrency=concurrency, target_wait_seconds=2)
    late = 1 - static.replay_static(case, pods).within_target
    assert late == pytest.approx(erlang.late_share(10, load=7, service_seconds=10, wait_seconds=2), abs=0.01)


def test_the_static_fleet_is_the_smallest_that_meets_the_target():
    case = scenario(random_jobs(5000, rate=2, service=10), target_wait_seconds=5)
    pods = static.smallest_fleet(case)
    assert static.replay_static(case, pods - 1).within_target < 0.95 <= static.replay_static(case, pods).within_target


def test_the_static_fleet_stops_at_the_ceiling():
    assert static.smallest_fleet(scenario(random_jobs(500, rate=2, service=10), max_replicas=3)) == 3


def test_a_job_takes_the_slot_that_has_been_free_longest_and_a_stopped_pod_finishes_what_it_holds():
    world = World(trace_of([0, 1, 20, 30], [10, 2, 100, 1]), concurrency=1, startup_seconds=0)
    world.start_pods(2)
    first, second = world.serving
    world.advance(25)
    assert (world.held_since(first), world.held_since(second)) == ([], [20])
    world.stop_pods([first, second])
    world.advance(500)
    assert (first.exits_at, second.exits_at, world.waiting) == (25, 120, 1)


def test_pods_are_billed_until_the_last_job_has_started_or_their_own_has_ended():
    outcome = static.replay_static(scenario([(0, 10), (50, 7)]), pods=3)
    assert (outcome.pod_seconds, outcome.pod_starts, outcome.within_target) == (50 + 50 + 57, 0, 1)


def test_the_hpa_grows_by_four_pods_or_doubles_every_fifteen_seconds():
    outcome = run(Keda, scenario([(0, 1000)] * 60, first_pods=0))
    assert outcome.pods[:6] == [(0, 1), (15, 5), (30, 10), (45, 20), (60, 40), (75, 60)]


def test_the_hpa_ignores_a_change_within_its_tolerance():
    assert run(Keda, scenario([(0, 100)] * 22, first_pods=20)).pod_starts == 0


def test_keda_keeps_its_pods_for_five_minutes_and_then_goes_to_zero_until_a_poll_finds_work():
    outcome = run(Keda, scenario([(0, 20)] * 4 + [(1001, 1)], first_pods=4))
    assert outcome.pods[:4] == [(0, 4), (300, 0), (1020, 1), (pytest.approx(1031, abs=2), 0)]


def test_the_pool_stops_idle_pods_and_keeps_the_busy_one():
    outcome = run(Pool, scenario([(0, 900), (800, 1)], first_pods=5))
    assert [pods for time, pods in outcome.pods if time < 800][-1] <= 2
    assert outcome.pod_seconds < 2 * 900 + 300


def test_the_pool_meets_its_target_for_less_than_keda_or_a_static_fleet():
    case = scenario_for(
        shapes.shaped_trace("burst", 10_000, 20),
        concurrency=2,
        startup_seconds=20,
        target_wait_seconds=30,
        max_replicas=50,
    )
    pool = run(Pool, case)
    assert pool.within_target >= 0.95
    assert case.least_pod_seconds < pool.pod_seconds < run(Keda, case).pod_seconds
    assert pool.pod_seconds < static.replay_static(case, static.smallest_fleet(case)).pod_seconds


def test_draining_pods_count_against_the_ceiling():
    assert run(Pool, scenario(random_jobs(2000, rate=0.5, service=15), max_replicas=9)).peak_pods == 9


@pytest.mark.parametrize("scaler", [Pool, Keda])
def test_skipping_idle_time_leaves_the_result_as_it_was(scaler, monkeypatch):
    case = scenario([(start + time, length) for start in (0, 2000, 20_000) for time, length in random_jobs(200, 1, 5)])
    skipped = run(scaler, case)
    monkeypatch.setattr(replay, "DOZE_AFTER_SECONDS", 1e9)
    assert skipped.pod_seconds == pytest.approx(run(scaler, case).pod_seconds, rel=0.05)


def test_a_year_of_silence_takes_few_decisions(monkeypatch):
    monkeypatch.setattr(replay, "MOST_DECISIONS", 2000)
    assert len(run(Pool, scenario([(0, 1), (365 * 86400, 1)])).waits) == 2


@pytest.mark.parametrize(
    ("jobs", "advice"),
    [([(500 * job, 1) for job in range(10_000)], "--time-unit ms"), ([(0, 500_000)] * 1000, "check the units")],
)
def test_a_run_that_would_take_too_long_is_refused_at_once(jobs, advice):
    with pytest.raises(SimulationError, match=advice):
        run(Pool, scenario(jobs))


def test_readings_can_be_late_and_lack_signals():
    world = World(trace_of(range(20), [100] * 20), concurrency=3, startup_seconds=0)
    world.start_pods(1)
    late, vague = Gauge(Readings(age_seconds=6)), Gauge(Readings(hidden=frozenset({"running", "arrived"})))
    for now in range(0, 12, 2):
        world.advance(now)
        old, partial = late.read(world), vague.read(world)
    assert (old.waiting, old.running, old.arrived, old.finished, old.lag_seconds) == (2, 3, 5, None, 6)
    assert (partial.waiting, partial.running, partial.arrived, partial.finished) == (11, None, None, 0)


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_a_shape_has_the_jobs_and_the_mean_length_that_were_asked_for(shape):
    trace = shapes.shaped_trace(shape, 20_000, 45)
    assert (len(trace), sum(trace.services) / len(trace)) == pytest.approx((20_000, 45), rel=0.03)
