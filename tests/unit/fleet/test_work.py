import pytest

from tests.support.pools import seen_pod
from workerpool.fleet.state import Work
from workerpool.fleet.work import IDLE, attribute
from workerpool.sizing.sample import Holder, Sample

PODS = [seen_pod("w-1", ip="10.0.0.1", created_at=900), seen_pod("w-10", ip="10.0.0.10", created_at=900)]


def attributed(*holders, departed=(), concurrency=2):
    sample = Sample(waiting=5, running=sum(holder.jobs for holder in holders), holders=holders)
    return attribute(sample, PODS, departed, concurrency=concurrency, drain_timeout_seconds=60, now=1000)


@pytest.mark.parametrize(
    "name", ["w-1", "celery@w-1", "w-1:42:9f3a", "w-1-slot-2", "42@w-1.workers.svc", "app_w-1_x", "10.0.0.1:5123"]
)
def test_a_worker_is_matched_to_its_pod_by_whole_words(name):
    assert attributed(Holder(name, 1)).work == {"w-1": Work(1), "w-10": IDLE}


def test_nobody_is_known_to_be_idle_while_workers_go_by_other_names():
    assert attributed(Holder("3f9a", 1, 5, 5)).work == {}


def test_everybody_is_idle_when_nothing_runs():
    assert attributed().work == {"w-1": IDLE, "w-10": IDLE}


def test_jobs_beyond_a_pods_concurrency_are_waiting():
    sample = attributed(Holder("w-1:a", 4), Holder("w-1:b", 4)).sample
    assert (sample.waiting, sample.running) == (11, 2)


@pytest.mark.parametrize("holder", [Holder("w-7", 2, 1, 1), Holder("3f9a", 2, 500, 500)])
def test_the_jobs_of_a_worker_that_is_gone_are_orphaned(holder):
    sample = attributed(holder, departed={"w-7"}).sample
    assert (sample.running, sample.orphaned) == (0, 2)


def test_an_overlong_job_that_one_of_our_pods_could_hold_is_still_running():
    assert attributed(Holder("3f9a", 1, 90, 90)).sample.running == 1
