"""Floors, limits and what status says of them, as the operator drives them."""

from dataclasses import replace
from datetime import datetime

import pytest
from pydantic import ValidationError

from tests.support.pools import seen_pod, spec
from workerpool.api.status import Load
from workerpool.controller import advice
from workerpool.controller.meter import Meter
from workerpool.controller.plan import plan_for
from workerpool.fleet.state import Work
from workerpool.sizing.sample import Sample

EMPTY = Sample(0, 0, arrived=0)
MORNINGS = {"cron": "0 9 * * *", "duration": "1h", "timeZone": "Europe/Paris", "minReplicas": 5}


class Pool:
    def __init__(self, replicas=0, published=None, **scaling):
        self.plan = plan_for(spec(scaling={"maxReplicas": 100, "serviceTime": "10m"} | scaling), "a")
        self.meter, self.now = Meter(published or Load()), 10_000.0
        self.meter.start_from(replicas)

    def take(self, sample, seconds=1, pods=(), work=None):
        for _ in range(seconds):
            self.now += 1
            self.changed = self.meter.take(sample, self.plan.goal, pods, work or {}, self.now)
        return self.meter.sizing.replicas

    def at(self, time, sample=EMPTY):
        self.now = datetime.fromisoformat(time).timestamp()
        return self.take(sample)

    @property
    def explanation(self):
        return advice.explanation(self.plan, self.meter.sizing)

    @property
    def reason(self):
        return advice.limit(self.plan, self.meter.sizing).reason


def crew(busy, idle):
    pods = [seen_pod(f"pod-{number}") for number in range(busy + idle)]
    return pods, {seen.pod.name: Work(jobs=int(number < busy)) for number, seen in enumerate(pods)}


def test_headroom_is_kept_above_the_steady_size():
    pool = Pool(headroom="50%")
    sizes = [pool.take(Sample(0, 20, arrived=2 * second)) for second in range(600)]
    assert len(set(sizes[300:])) == 1
    assert 30 <= sizes[-1] <= 32
    assert pool.explanation.startswith("2 jobs/s x 10s = 20 jobs at once, or 30 with 50% headroom")


@pytest.mark.parametrize(("day", "hour"), [("2027-03-27", 8), ("2027-03-28", 7)])
def test_a_schedule_follows_daylight_saving_and_has_its_pods_ready_in_time(day, hour):
    pool = Pool(schedules=[MORNINGS])
    assert pool.at(f"{day}T0{hour - 1}:50Z") == pool.take(EMPTY, 500) == 0
    assert pool.take(EMPTY, 70) == pool.at(f"{day}T0{hour}:59Z") == 5
    assert pool.explanation.endswith('0 pods, raised to 5 by the schedule "0 9 * * *"')
    assert pool.take(EMPTY, 70) == 0


def test_a_schedule_in_the_hour_that_repeats_runs_once():
    pool = Pool(schedules=[MORNINGS | {"cron": "30 2 * * *", "duration": "10m"}])
    assert pool.at("2027-10-31T00:35Z") == 5
    assert pool.at("2027-10-31T01:20Z") == pool.at("2027-10-31T01:35Z") == 0


def test_floors_hold_while_the_source_is_blind():
    assert Pool(schedules=[MORNINGS]).at("2027-01-04T08:30Z", None) == 5
    assert Pool(minReplicas=3).take(None) == 3


@pytest.mark.parametrize(
    "mistake",
    [
        {"cron": "0 9 * *"},
        {"cron": "0 9 30 2 *"},
        {"timeZone": "Paris"},
        {"timeZone": "../etc"},
        {"timeZone": "Europe"},
    ],
)
def test_a_bad_schedule_is_refused(mistake):
    with pytest.raises(ValidationError, match=r"weekday that can occur|IANA"):
        Pool(schedules=[MORNINGS | mistake])


def test_pods_start_ahead_of_due_jobs_and_sleep_through_far_ones():
    pool = Pool()
    assert pool.take(replace(EMPTY, due_in_seconds=(300.0,) * 5), 400) == 0
    assert pool.take(replace(EMPTY, due_in_seconds=(30.0,) * 5)) == 5
    assert "5 about to fall due" in pool.explanation


def test_a_paused_queue_gets_no_pods():
    pool = Pool(replicas=3)
    assert pool.take(Sample(500, 0, oldest_wait_seconds=900, arrived=500, paused=True), 200) == 0
    assert pool.reason == "QueuePaused"
    assert "paused" in pool.explanation


@pytest.mark.parametrize(("signal", "reason"), [("most_jobs_at_once", "BrokerLimit"), ("partitions", "Partitions")])
def test_the_pool_stops_at_what_the_broker_allows(signal, reason):
    pool = Pool()
    assert pool.take(Sample(500, 0, **{signal: 6}), 5) == 6
    assert pool.reason == reason
    assert "held at 6 as" in pool.explanation


def test_one_hot_partition_adds_no_pods_and_lag_that_spreads_does():
    pool = Pool()
    assert pool.take(Sample(4, partitions=40, partitions_behind=4), 60, crew(4, 0)[0]) == 4
    assert pool.take(Sample(5000, partitions=40, partitions_behind=1), 120, crew(4, 0)[0]) == 4
    assert pool.reason == "HotPartitions"
    assert pool.take(Sample(5000, partitions=40, partitions_behind=25), 5, crew(4, 0)[0]) == 25


def test_a_group_with_partitions_is_not_resized_for_every_ripple():
    pool = Pool()
    sizes = [pool.take(Sample((8, 3, 0)[second // 40 % 3], partitions=12), 1, crew(8, 0)[0]) for second in range(280)]
    assert set(sizes) == {8}
    assert pool.take(Sample(0, partitions=12), 100) == 0


def test_a_backlog_beside_idle_workers_adds_no_pods_until_they_take_jobs():
    pool = Pool(replicas=4)
    assert pool.take(Sample(3, 1, arrived=4), 15, *crew(busy=1, idle=3)) == 4
    assert pool.take(Sample(50, 1, arrived=51), 60, *crew(busy=1, idle=3)) == 4
    assert pool.reason == "IdleWorkers"
    assert pool.take(Sample(47, 4, arrived=51), 1, *crew(busy=4, idle=0)) > 40


def test_workers_that_are_still_booting_are_not_idle_and_count_towards_the_start_up_time():
    pool = Pool(replicas=4)
    pods = [seen_pod(f"pod-{number}", created_at=9998, ready_since=10_000) for number in range(4)]
    for seen in pods:
        pool.meter.pod_changed(seen_pod(seen.pod.name, ready_since=None), seen)
    pool.take(Sample(4, 0, arrived=4), 39, pods, crew(busy=0, idle=4)[1])
    assert pool.take(Sample(50, 0, arrived=50), 1, pods, crew(busy=0, idle=4)[1]) > 40
    pool.take(Sample(46, 4, arrived=50), 1, pods, crew(busy=4, idle=0)[1])
    assert pool.meter.startup_seconds == 42


def test_unschedulable_pods_stop_growth_but_leave_a_node_autoscaler_some_to_act_on():
    pool = Pool(replicas=5)
    pods = [*crew(busy=4, idle=0)[0], seen_pod("pending", ready_since=None, problem="Unschedulable")]
    assert pool.take(Sample(80, 4), 1, pods) == 14
    assert pool.reason == "Unschedulable"


def test_status_says_when_only_a_warm_pod_can_meet_the_target():
    for scaling, said in [({}, True), ({"minReplicas": 1}, False), ({"targetWait": "2m"}, False)]:
        pool = Pool(published=Load(startup_time="50s"), **scaling)
        pool.take(EMPTY, 2)
        assert ("only minReplicas: 1" in pool.explanation) == said


def test_a_fresh_operator_shrinks_nothing_at_first():
    pool = Pool(replicas=10, published=Load(arrival_rate="1", service_time="5s", startup_time="20s"))
    assert pool.take(Sample(0, 1, arrived=7), 39) == 10
    assert pool.take(Sample(0, 1, arrived=7), 300) == 1


@pytest.mark.parametrize("idle", [Sample(0, 0, arrived=900), Sample(0, 0, lag_seconds=10), Sample(0, arrival_rate=0)])
@pytest.mark.parametrize("fewest", [0, 2])
def test_an_idle_pool_soon_comes_to_rest_and_wakes_for_a_job(idle, fewest):
    pool = Pool(published=Load(startup_time="2s"), minReplicas=fewest)
    for second in range(300):
        pool.take(Sample(0, 12, arrived=3 * second))
    assert pool.take(idle, 75) == fewest
    resting = pool.meter.sizing
    pool.take(idle, 5000)
    assert pool.meter.sizing is resting
    assert not pool.changed
    assert pool.take(replace(idle, waiting=1)) == max(fewest, 1)
