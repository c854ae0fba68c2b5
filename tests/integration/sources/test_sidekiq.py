import asyncio
import json
import time

import pytest

from tests.integration.sources.brokers.redis_base import RedisBroker
from tests.integration.sources.brokers.sidekiq import Sidekiq
from tests.integration.sources.readings import until
from workerpool.sources.errors import SourceError


class Layout(Sidekiq):
    """Writes what the source of a Sidekiq version says that its client and its heartbeat write."""

    def __init__(self, server, folder):
        RedisBroker.__init__(self, server, folder)
        self.version, self.prefix, self.sent = 8, "", 0
        self.client.sadd("queues", self.queue)

    def job(self, queue=None, age=0, size=0):
        self.sent += 1
        at = time.time() - age
        at = int(at * 1000) if self.version >= 8 else at
        return json.dumps(
            {"queue": queue or self.queue, "args": ["x" * size], "jid": str(self.sent), "enqueued_at": at}
        )

    def push(self, **options):
        queue = options.get("queue", self.queue)
        self.client.sadd(f"{self.prefix}queues", queue)
        self.client.lpush(f"{self.prefix}queue:{queue}", self.job(**options))

    def beat(self, host, jobs=(), queue=None, ago=0):
        at = int(time.time()) - ago
        identity, queue = f"{host}:1:0a1b2c3d4e5f", queue or self.queue
        info = {"hostname": host, "queues": [queue]}
        if self.version >= 8:
            info["capsules"] = {"default": {"concurrency": 5, "mode": "strict", "weights": {queue: 0}}}
        key = self.prefix + identity
        self.client.delete(f"{key}:work")
        for thread, job in enumerate(jobs):
            work = {"queue": queue, "payload": job, "run_at": at - 40}
            self.client.hset(f"{key}:work", thread, json.dumps(work))
        self.client.hset(key, mapping={"info": json.dumps(info), "busy": len(jobs), "beat": time.time() - ago})
        self.client.sadd(f"{self.prefix}processes", identity)


@pytest.fixture
def server(tmp_path):
    with Sidekiq.serve(tmp_path) as running:
        yield running


@pytest.fixture
def layout(server, tmp_path):
    return Layout(server, tmp_path)


def held(sample):
    return {holder.name.partition(":")[0]: holder.jobs for holder in sample.holders}


async def test_a_real_process_shows_its_jobs_its_retries_and_its_dead_and_is_gone_once_it_exits(server, tmp_path):
    broker = Sidekiq(server, tmp_path)
    async with broker.reader() as read:
        with broker.workers("pod-a", 2) as process:
            before = await until(read, lambda last: held(last) == {"pod-a": 0})
            broker.send(-1, retry=0)
            broker.send(-1)
            broker.send(600)
            seen = await until(read, lambda last: last.finished - before.finished == 2 and last.running == 1)
            assert (held(seen), seen.dead_letters, len(seen.due_in_seconds)) == ({"pod-a": 1}, 1, 1)
            process.terminate()
            await until(read, lambda last: not last.holders)


@pytest.mark.parametrize(("version", "namespace"), [(6, "app"), (7, None), (8, None)])
async def test_each_version_s_layout_is_read(layout, version, namespace):
    layout.version = version
    if namespace:
        layout.prefix, layout.settings = f"{namespace}:", {"namespace": namespace}
    layout.push(age=100)
    layout.push()
    layout.beat("pod-a", [layout.job(), layout.job()], ago=9)
    layout.beat("pod-b")
    layout.beat("other", [layout.job("mail")], "mail")
    layout.client.sadd(f"{layout.prefix}processes", "expired:1:0")
    async with layout.reader() as read:
        seen = await read()
    assert (seen.waiting, seen.running, held(seen), seen.dead_letters) == (2, 2, {"pod-a": 2, "pod-b": 0}, None)
    assert seen.oldest_wait_seconds == pytest.approx(130, abs=30.1)
    assert seen.holders[-1].oldest_job_seconds == pytest.approx(40, abs=8)


async def test_only_the_pool_s_own_scheduled_jobs_and_retries_count(layout):
    now = time.time()
    for name in ("schedule", "retry"):
        layout.client.zadd(name, {layout.job(queue): now + due for queue in (None, "mail") for due in (-5, 300, 3600)})
    async with layout.reader() as read:
        seen = await read()
        assert (seen.waiting, seen.prefetched, seen.due_in_seconds) == (2, 2, (pytest.approx(270, abs=31),) * 2)
        for name in ("schedule", "retry"):
            layout.client.zremrangebyscore(name, "-inf", now)
        await asyncio.sleep(1)
        assert (await read()).waiting == 0


async def test_a_flood_of_due_jobs_is_estimated_from_its_first_page(layout):
    now = time.time() - 60
    layout.client.zadd("schedule", {layout.job("mail" if n % 4 else None): now + n / 1000 for n in range(20_000)})
    async with layout.reader() as read:
        assert (await read()).waiting == pytest.approx(5000, rel=0.05)


async def test_another_queue_s_share_of_the_counter_is_not_taken_for_the_pool_s(layout):
    layout.beat("other", queue="mail")
    layout.beat("pod-a", [layout.job(), long_job := layout.job()])
    async with layout.reader() as read:
        before = await read()
        layout.client.incrby("stat:processed", 5000)
        layout.beat("pod-a", [long_job])
        assert (await until(read, lambda last: last.running == 1)).finished - before.finished == 1

        # Under a backlog, jobs too short for any heartbeat are seen to leave the queue.
        for _ in range(100):
            layout.push()
        before = await read()
        for _ in range(30):
            layout.push()
        layout.client.rpop(f"queue:{layout.queue}", 60)
        assert (await read()).finished - before.finished == pytest.approx(60, abs=2)


async def test_jobs_too_large_to_read_are_still_counted(layout):
    layout.push(size=2**24)
    layout.beat("pod-a", [layout.job(size=2**24)])
    async with layout.reader() as read:
        seen = await read()
    assert (seen.waiting, held(seen), seen.oldest_wait_seconds) == (1, {"pod-a": 1}, None)


async def test_a_star_covers_every_queue_but_the_excluded_ones(layout):
    layout.settings = {"queues": ["*"], "excludeQueues": ["mail"]}
    for queue in ("mail", "low", "high"):
        layout.push(queue=queue)
    layout.client.zadd("schedule", {layout.job("only-scheduled"): time.time() - 1})
    async with layout.reader() as read:
        assert (await read()).waiting == 3


async def test_a_wrong_namespace_is_not_taken_for_an_empty_queue(layout):
    layout.settings = {"namespace": "typo"}
    async with layout.reader() as read:
        with pytest.raises(SourceError, match="no trace of a Sidekiq job or worker"):
            await read()
