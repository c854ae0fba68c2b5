import time

import pytest
import rq
from rq.executions import Execution
from rq.suspension import suspend

from tests.integration.sources.brokers.rq import Rq
from tests.integration.sources.readings import until
from workerpool.sources.errors import SourceError


@pytest.fixture
def broker(tmp_path):
    with Rq.serve(tmp_path) as server:
        yield Rq(server, tmp_path)


async def test_a_running_job_is_traced_to_its_host_and_orphaned_once_its_heartbeat_runs_out(broker):
    for _ in range(3):
        broker.send(60)
    async with broker.reader() as read:
        with broker.workers("pod-a", 2):
            seen = await until(read, lambda last: [holder.jobs for holder in last.holders] == [2])
        assert (seen.waiting, seen.running, seen.holders[0].name) == (1, 2, "pod-a")
        assert 0 <= seen.holders[0].oldest_job_seconds <= seen.oldest_wait_seconds < 60
        started = f"rq:wip:{broker.queue}"
        broker.client.zadd(started, dict.fromkeys(broker.client.zrange(started, 0, -1), time.time() - 1))
        seen = await read()
        assert (seen.running, seen.orphaned, seen.holders) == (0, 2, ())


async def test_failures_count_as_finished_and_a_retry_is_a_due_job(broker):
    async with broker.reader() as read:
        before = await read()
        broker.send(0)
        broker.send(-1)
        broker.send(-1, retry=rq.Retry(1, interval=300))
        with broker.workers("pod-a", 1):
            seen = await until(read, lambda last: last.finished - before.finished == 3 and last.due_in_seconds)
    assert (seen.waiting, seen.dead_letters) == (0, 1)
    assert seen.due_in_seconds == (pytest.approx(285, abs=16),)


async def test_a_retry_that_is_about_to_start_is_not_traced_to_its_last_attempt(broker):
    job = broker.send(1)
    broker.client.hset(job.key, mapping={"worker_name": "last", "started_at": "2020-01-01T00:00:00.000000Z"})
    with broker.client.pipeline() as pipeline:
        Execution.create(job, 600, pipeline)
        pipeline.execute()
    async with broker.reader() as read:
        seen = await read()
    assert (seen.running, seen.holders) == (1, ())


async def test_a_due_job_is_not_one_that_a_free_worker_could_take(broker):
    broker.send(1)
    broker.send(1, delay=-5)
    async with broker.reader() as read:
        seen = await read()
    assert (seen.waiting, seen.prefetched) == (2, 1)


async def test_what_a_worker_does_for_another_queue_does_not_count(broker):
    other = rq.Queue("other", connection=broker.client)
    async with broker.reader() as read:
        before = await read()
        for _ in range(3):
            other.enqueue("time.sleep", 0)
        with broker.workers("pod-a", 1, "other"):
            await until(read, lambda _: other.finished_job_registry.count == 3)
            broker.send(60)
            assert (await until(read, lambda last: last.running)).finished == before.finished


async def test_a_star_finds_new_queues_but_not_excluded_ones(broker):
    broker.settings = {"queues": ["*"], "excludeQueues": ["mail"]}
    async with broker.reader() as read:
        for _ in range(4):
            assert (await read()).waiting == 0
        for name in ("mail", "new", "newer"):
            rq.Queue(name, connection=broker.client).enqueue("time.sleep", 0)
        assert (await read()).waiting == 2


async def test_suspended_workers_mean_a_paused_queue(broker):
    suspend(broker.client)
    async with broker.reader() as read:
        assert (await read()).paused


async def test_a_queue_that_was_never_used_is_missing_until_a_worker_listens_to_it(broker):
    broker.settings = {"queues": ["new"]}
    async with broker.reader() as read:
        with pytest.raises(SourceError, match='RQ job or worker for "new"'):
            await read()
        with broker.workers("pod-a", 1, "new"):
            assert (await read()).waiting == 0
        broker.client.flushall()
        assert (await read()).waiting == 0
