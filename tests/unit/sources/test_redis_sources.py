import random

import pytest
from pydantic import ValidationError

from workerpool.api.sources import Source
from workerpool.sizing.sample import Holder
from workerpool.sources.bullmq.clients import Client, holders_by_address
from workerpool.sources.redis_bookmark import Bookmark
from workerpool.sources.redis_queues import Finished


@pytest.mark.parametrize(
    ("kind", "fields", "advice"),
    [
        ("rq", {"queues": ["*", "mail"]}, "already means every queue"),
        ("sidekiq", {"queues": ["default"], "excludeQueues": ["mail"]}, "or remove excludeQueues"),
        ("bullmq", {"queues": ["*"]}, "list the queues"),
    ],
)
def test_a_misplaced_star_is_refused_with_the_fix(kind, fields, advice):
    with pytest.raises(ValidationError, match=advice):
        Source.model_validate({kind: {"url": "redis://redis"} | fields})


@pytest.mark.parametrize("backlog", [0, 500])
def test_a_bookmark_never_counts_too_many_and_is_exact_under_a_backlog(backlog):
    chance, bookmark = random.Random(1), Bookmark("jobs")
    queue, arrived, departed = [b"old%d" % n for n in range(backlog)], 0, 0
    for _ in range(200):
        mark = bookmark.commands()[2][2]
        bookmark.take(len(queue), queue[0] if queue else None, queue.index(mark) if mark in queue else None)
        assert 0 <= bookmark.departed <= departed
        assert not backlog or bookmark.departed == departed
        for _ in range(chance.randrange(8)):
            queue.insert(0, b"%d" % (arrived := arrived + 1))
        for _ in range(min(len(queue), chance.randrange(8))):
            queue.pop()
            departed += 1


def test_a_worker_with_a_free_slot_is_idle_only_if_the_full_ones_account_for_every_job():
    clients = [Client("10.0.0.1", waits_for_a_job=False), Client("10.0.0.2", waits_for_a_job=True)]
    assert holders_by_address([(clients, 1)]) == [Holder("10.0.0.1", 1), Holder("10.0.0.2", 0)]
    assert holders_by_address([(clients, 2)]) == [Holder("10.0.0.1", 1)]


def test_finished_jobs_ignore_a_wobble_and_are_not_held_up_by_a_deep_fall():
    finished = Finished()
    for started, running in [(1000, 5), (1000, 6), (1001, 6), (1003, 6)]:
        finished.take(started, running)
    assert finished.count == 2
    for started in (100, 200):
        finished.take(started, 6)
    assert finished.count == pytest.approx(102, abs=7)
