"""Arrival rate and service time, from each mix of signals that a broker may give."""

import heapq
import random
from dataclasses import replace

import pytest

from workerpool.sizing.crew import Crew
from workerpool.sizing.goal import Goal
from workerpool.sizing.law import Sizing, size
from workerpool.sizing.sample import Sample

GOAL = Goal(concurrency=1, target_wait_seconds=30, guessed_service_seconds=600, min_replicas=0, max_replicas=500)
SECONDS = 45
ROOMY, BACKLOGGED = 40, 8


def poisson_jobs(slots, seed):
    """When each job arrives, starts and ends: 4 a second, of about 3 s."""
    chance, free, now, jobs = random.Random(seed), [0.0] * slots, 0.0, []
    while (now := now + chance.expovariate(4)) < SECONDS:
        start = max(now, heapq.heappop(free))
        jobs.append((now, start, start + chance.uniform(2, 4)))
        heapq.heappush(free, jobs[-1][2])
    return jobs


def truth(jobs, at):
    arrived, started, finished = (sum(time <= at for time in times) for times in zip(*jobs, strict=True))
    return Sample(waiting=arrived - started, running=started - finished, arrived=arrived, finished=finished)


def rabbitmq(jobs, at):
    gauges, counters = truth(jobs, at - at % 5), truth(jobs, at - (at + 2) % 5)
    return replace(gauges, arrived=counters.arrived, finished=counters.finished, lag_seconds=7)


def sidekiq(jobs, at):
    return replace(truth(jobs, at - at % 5), waiting=truth(jobs, at).waiting, arrived=None, lag_seconds=5)


def kafka(jobs, at):
    arrived, committed = truth(jobs, at).arrived, truth(jobs, at - at % 5).finished
    return Sample(waiting=arrived - committed, arrived=arrived, finished=committed, partitions=64, lag_seconds=5)


def resetting(jobs, at):
    sample = truth(jobs, at)
    return replace(sample, arrived=sample.arrived + (5000 if at < 20 else 0), finished=None)


def uncounted(jobs, at):
    return replace(truth(jobs, at), arrived=None, finished=None)


BROKERS = {
    "both counters": truth,
    "arrivals": lambda jobs, at: replace(truth(jobs, at), finished=None),
    "completions": lambda jobs, at: replace(truth(jobs, at), arrived=None),
    "a rate": lambda jobs, at: replace(uncounted(jobs, at), arrival_rate=len(jobs) / SECONDS),
    "a service time": lambda jobs, at: replace(uncounted(jobs, at), service_seconds=3),
    "gauges and counters refreshed apart": rabbitmq,
    "heartbeats": sidekiq,
    "a counter that resets": resetting,
}


def after(samples, crew=None):
    sizing = Sizing()
    for second, sample in enumerate(samples):
        sizing = size(sizing, sample, GOAL, None, 10_000 + second, crew)
    return sizing


def measure(read, slots, seed=0):
    jobs = poisson_jobs(slots, seed)
    return after((read(jobs, at) for at in range(SECONDS)), Crew(ready=slots)).load, len(jobs) / SECONDS


@pytest.mark.parametrize("slots", [ROOMY, BACKLOGGED])
@pytest.mark.parametrize("broker", BROKERS)
def test_any_one_signal_gives_both_estimates(broker, slots):
    for seed in range(5):
        load, rate = measure(BROKERS[broker], slots, seed)
        assert load.arrival_rate == pytest.approx(rate, rel=0.15)
        assert load.service_seconds == pytest.approx(3, rel=0.15)


def test_without_a_count_of_running_jobs_they_are_timed_only_under_a_backlog():
    load, rate = measure(kafka, ROOMY)
    assert (load.arrival_rate, load.service_seconds) == (pytest.approx(rate, rel=0.15), None)
    assert measure(kafka, 6)[0].service_seconds == pytest.approx(3, rel=0.15)


def test_without_any_counter_nothing_is_claimed():
    load, _ = measure(uncounted, ROOMY)
    assert (load.arrival_rate, load.service_seconds) == (None, None)


def test_the_first_few_completions_of_a_burst_are_no_measurement():
    burst = [Sample(0, 0, arrived=0), *[Sample(0, 15, arrived=15)] * 20, Sample(0, 12, arrived=15)]
    assert after(burst).load.service_seconds is None
    assert after([*burst, Sample(0, 0, arrived=15)]).load.service_seconds == pytest.approx(20, rel=0.1)


def test_the_service_time_does_not_grow_while_only_long_jobs_run():
    short = [Sample(0, 2, arrived=second) for second in range(100)]
    assert after(short + [Sample(0, 2, arrived=99)] * 3000).load.service_seconds == pytest.approx(2)


def test_a_purged_queue_does_not_hide_later_arrivals():
    samples = [Sample(1_000_000 if second < 5 else 0, 6, finished=2 * second) for second in range(600)]
    assert after(samples).load.arrival_rate == pytest.approx(2, rel=0.05)


def test_the_silence_before_a_stream_does_not_dilute_its_rate():
    samples = [Sample(0, 0, arrived=0)] * 600 + [Sample(0, 12, arrived=4 * second) for second in range(40)]
    assert after(samples).load.arrival_rate == pytest.approx(4, rel=0.05)
