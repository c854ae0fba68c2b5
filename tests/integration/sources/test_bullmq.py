import asyncio
import base64

import pytest
import redis

from tests.integration.sources.brokers.bullmq import Bullmq, producer
from tests.integration.sources.readings import until
from workerpool.sources.errors import SourceError

LIBRARIES = ["bullmq", "bullmq5", "bull"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Bullmq.serve(tmp_path_factory.mktemp("redis")) as running:
        yield running


@pytest.fixture
def broker(server, tmp_path):
    return Bullmq(server, tmp_path)


@pytest.mark.parametrize("library", LIBRARIES)
async def test_prioritised_and_due_jobs_wait_and_a_pause_is_seen(server, tmp_path, library):
    broker = Bullmq(server, tmp_path, library)
    broker.send(1, priority=5)
    for delay in (0.2, 300, 3600):
        broker.send(1, delay)
    await asyncio.sleep(0.3)
    async with broker.reader() as read:
        seen = await read()
        assert (seen.waiting, seen.running, seen.paused) == (2, 0, False)
        assert 0.3 <= seen.oldest_wait_seconds < 30
        assert seen.due_in_seconds == (pytest.approx(285, abs=15),)
        broker.send(1)
        broker.producer.ask(["pause"])
        seen = await read()
        assert (seen.waiting, seen.paused) == (3, True)


async def test_every_attempt_counts_once_and_duplicates_do_not(broker):
    async with broker.reader() as read:
        broker.send(0, jobId="once")
        before = await read()
        for _ in range(20):
            broker.send(0, jobId="once")
        broker.send(0, data={"fails": True}, attempts=3, backoff=100)
        with broker.workers("pod-a", 1):
            await until(read, lambda last: last.dead_letters == 1 and not last.running)
            seen = await read()
    assert seen.finished - before.finished == 4


async def test_huge_return_values_are_left_alone_and_their_jobs_still_count(broker):
    async with broker.reader() as read:
        before = await read()
        for _ in range(3):
            broker.send(0, data={"returns": 2**22})
        with broker.workers("pod-a", 1):
            await until(read, lambda last: last.finished - before.finished == 3)
        sent = broker.client.info()["total_net_output_bytes"]
        broker.send(0)
        assert (await until(read, lambda last: last.waiting)).finished - before.finished == 3
        assert broker.client.info()["total_net_output_bytes"] - sent < 2**20


async def test_a_named_worker_holds_its_jobs_until_their_locks_run_out(broker):
    jobs = [broker.send(60) for _ in range(3)]
    async with broker.reader() as read:
        with broker.workers("pod-a", 2):
            seen = await until(read, lambda last: last.running == 2)
        (holder,) = seen.holders
        assert (seen.waiting, holder.name, holder.jobs, holder.job_ids) == (1, "pod-a", 2, frozenset())
        assert 0 <= holder.newest_job_seconds <= holder.oldest_job_seconds < 30
        broker.client.delete(*(f"bull:{broker.queue}:{job}:lock" for job in jobs))
        seen = await until(read, lambda last: last.orphaned)
        assert (seen.running, seen.orphaned, seen.holders) == (0, 2, ())


@pytest.mark.parametrize("library", LIBRARIES)
async def test_a_worker_with_no_name_is_known_by_its_address_once_it_is_full(server, tmp_path, library):
    broker = Bullmq(server, tmp_path, library)
    async with broker.reader() as read:
        with broker.workers("pod-a", 2, UNNAMED="1"):
            broker.send(60)
            await until(read, lambda last: last.running == 1 and last.holders is None)
            broker.send(60)
            seen = await until(read, lambda last: last.running == 2 and last.holders)
    assert (seen.holders[0].name, seen.holders[0].jobs, seen.lists_idle) == ("127.0.0.1", 1, True)


async def test_a_worker_of_the_same_queue_in_another_database_is_not_taken_for_the_pool_s(broker):
    name = f"bull:{base64.b64encode(broker.queue.encode()).decode()}"
    broker.client.lpush(f"bull:{broker.queue}:active", "1")
    broker.client.set(f"bull:{broker.queue}:1:lock", "held")
    with redis.Redis(port=broker.server.port, db=1, client_name=name) as other:
        other.ping()
        async with broker.reader() as read:
            seen = await read()
    assert (seen.running, seen.holders) == (1, None)


async def test_the_queue_s_own_limits_cap_the_jobs_at_once(broker):
    broker.producer.ask(["setGlobalConcurrency", 7])
    async with broker.reader() as read:
        assert (await read()).most_jobs_at_once == 7
        broker.producer.ask(["setGlobalRateLimit", 2, 60_000])
        for _ in range(9):
            broker.send(60)
        with broker.workers("pod-a", 5):
            assert (await until(read, lambda last: last.running == 2)).most_jobs_at_once == 2


async def test_a_paused_queue_adds_nothing_to_an_open_one(broker):
    other = producer(broker.url, "paused")
    for request in (["add", {}], ["pause"]):
        other.ask(request)
    broker.send(1)
    broker.settings = {"queues": ["paused", broker.queue, "not-used-yet"]}
    async with broker.reader() as read:
        seen = await read()
    assert (seen.waiting, seen.paused) == (1, False)


async def test_a_promoted_job_has_waited_only_since_it_fell_due(broker):
    job = broker.send(1, 2)
    broker.producer.ask(["promoteJobs"])
    broker.client.hincrby(f"bull:{broker.queue}:{job}", "timestamp", -3_600_000)
    broker.client.hset(f"bull:{broker.queue}:{job}", "opts", '{"delay": 3602000}')
    async with broker.reader() as read:
        assert (await read()).oldest_wait_seconds < 60


async def test_a_wrong_prefix_is_not_taken_for_an_empty_queue(broker):
    broker.settings = {"prefix": "typo"}
    async with broker.reader() as read:
        with pytest.raises(SourceError, match="no trace of a BullMQ job or worker"):
            await read()


async def test_an_idle_queue_costs_three_commands_and_wakes_at_once(tmp_path):
    with Bullmq.serve(tmp_path) as server:
        broker = Bullmq(server, tmp_path)
        broker.send(1, 3600)
        async with broker.reader() as read:
            for _ in range(3):
                idle = await read()
            before = broker.client.info()["total_commands_processed"]
            assert await read() is idle
            assert broker.client.info()["total_commands_processed"] - before == 3 + 1
            broker.send(1, priority=1)
            assert (await read()).waiting == 1
