import json

from workerpool.api.sources.celery import Celery
from workerpool.sizing.sample import Holder, Sample
from workerpool.sources.celery.backlog import Backlog, sample_of
from workerpool.sources.celery.heartbeats import Roster
from workerpool.sources.celery.workers import Activity, Workers

PODS = {"w-1": "10.0.0.1", "w-2": "10.0.0.2"}
SPEC = Celery(url="amqp://rabbitmq")


def beat(roster, pod, at, active, processed, pid=1, kind="worker-heartbeat"):
    event = {"hostname": f"celery@{pod}", "pid": pid, "active": active, "processed": processed, "type": kind}
    roster.hear(json.dumps(event).encode(), at)


def test_finished_tasks_add_up_across_restarts_and_departures():
    roster = Roster()
    workers, finished = Workers(roster, {"w-1": "10.0.0.1"}), []
    for pod, active, processed, pid in [("w-1", 2, 500, 1), ("w-1", 2, 503, 1), ("w-2", 1, 2, 1), ("w-1", 1, 2, 7)]:
        beat(roster, pod, 0, active, processed, pid)
        finished.append(workers.look(PODS, 0).finished)
    assert finished == [0, 3, 4, 7]
    assert workers.look({}, 1) == Activity(running=0, finished=9, holders=())


def test_silence_is_never_taken_for_idleness():
    roster = Roster()
    workers = Workers(roster, PODS)
    assert workers.look(PODS, 0) is None
    beat(roster, "w-1", 0, 3, 3)
    assert workers.look(PODS, 0).running == 6
    beat(roster, "w-2", 0, 0, 0)
    assert workers.look(PODS, 1).holders == (Holder("celery@w-1", 3), Holder("celery@w-2", 0))
    assert workers.look(PODS, 10) == Activity(running=4, finished=0, holders=())
    beat(roster, "w-2", 10, 0, 1, kind="worker-offline")
    assert workers.look(PODS, 60).running == 3


def test_the_roster_ignores_nonsense_and_forgets_the_long_silent():
    roster = Roster()
    for body in (b"\xff", b"[]", b'{"hostname": "celery@w-1", "pid": 1, "active": -1, "processed": 1}'):
        roster.hear(body, 0)
    assert roster.on("w-1") == []
    beat(roster, "w-1", 0, 1, 1)
    beat(roster, "w-2", 500, 1, 1)
    assert (len(roster.on("w-1")), len(roster.on("w-2"))) == (0, 1)


def test_tasks_that_rabbitmq_still_shows_as_waiting_are_not_counted_twice():
    sample = sample_of(Backlog(Sample(waiting=10, lag_seconds=10)), Activity(10, 0, ()), 10, SPEC)
    assert (sample.waiting, sample.running) == (0, 10)


def test_with_no_heartbeats_everything_that_the_broker_has_is_waiting():
    sample = sample_of(Backlog(Sample(waiting=3), perhaps_due=4), None, 0, SPEC)
    assert (sample.waiting, sample.prefetched, sample.running, sample.holders) == (7, 4, None, None)
