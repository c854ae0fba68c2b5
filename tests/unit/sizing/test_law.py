from dataclasses import replace

import pytest

from workerpool.sizing.explain import explain
from workerpool.sizing.goal import Goal
from workerpool.sizing.law import Sizing, size
from workerpool.sizing.sample import Sample

GOAL = Goal(concurrency=1, target_wait_seconds=30, guessed_service_seconds=600, min_replicas=0, max_replicas=500)


def after(samples, goal=GOAL, sizing=None):
    sizing = sizing or Sizing()
    for second, sample in enumerate(samples):
        sizing = size(sizing, sample, goal, 10, 10_000 + second)
    return sizing


def steady(seconds, *, rate, running):
    return [Sample(waiting=0, running=running, arrived=rate * second) for second in range(seconds)]


def test_steady_load_is_sized_by_littles_law():
    goal = replace(GOAL, concurrency=2)
    sizing = after(steady(300, rate=3, running=12), goal, Sizing(replicas=9))
    assert sizing.load.arrival_rate == pytest.approx(3)
    assert sizing.load.service_seconds == pytest.approx(4)
    assert explain(sizing, goal) == "3 jobs/s x 4s = 12 jobs at once; 2 a pod: 6 pods"


def test_a_burst_is_answered_in_one_step_and_the_guess_is_admitted():
    sizing = after([Sample(0, 0, arrived=0), Sample(20, 0, arrived=20)])
    assert sizing.replicas == 20
    assert "10m (a guess)" in explain(sizing, GOAL)


def test_an_unreadable_source_holds_the_size_and_keeps_one_pod():
    assert after([None] * 600, sizing=Sizing(replicas=10)).replicas == 10
    assert after([None]).replicas == 1


def test_the_pool_reaches_zero_only_when_nothing_waits_or_runs():
    assert after(steady(900, rate=0, running=1), sizing=Sizing(replicas=5)).replicas == 1
    assert after(steady(900, rate=0, running=0), sizing=Sizing(replicas=5)).replicas == 0


def test_orphaned_jobs_keep_one_pod_to_reclaim_them():
    assert after([Sample(0, 0, arrived=0, orphaned=40)] * 300).replicas == 1


def test_a_counter_reset_invents_no_load():
    sizing = after(steady(100, rate=3, running=12) + steady(3, rate=3, running=12))
    assert sizing.load.arrival_rate == pytest.approx(3)


def test_a_late_job_gets_a_free_slot():
    goal = replace(GOAL, guessed_service_seconds=1)
    assert after([Sample(1, 1, arrived=2, oldest_wait_seconds=46)], goal).replicas == 2
