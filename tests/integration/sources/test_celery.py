"""Celery on Redis, with real workers. test_rabbitmq.py has Celery on RabbitMQ."""

import pytest

from tests.integration.sources.brokers.celery import CeleryOnRedis
from tests.integration.sources.readings import eventually, in_thread, is_sample, until
from workerpool.sizing.sample import Holder
from workerpool.sources.errors import SourceError

LONG = 600


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with CeleryOnRedis.serve(tmp_path_factory.mktemp("redis")) as server:
        yield server


async def counts(read, waiting, running):
    def met(last):
        return (last.waiting, last.running) == (waiting, running)

    return await until(read, met, f"{waiting} wait and {running} run")


@pytest.mark.parametrize("acks_late", [False, True])
async def test_prefetched_tasks_wait_and_only_this_pools_workers_count(server, tmp_path, acks_late):
    broker, other = CeleryOnRedis(server, tmp_path, task_acks_late=acks_late), CeleryOnRedis(server, tmp_path)
    broker.options, broker.pods = {"acksLate": acks_late}, {"w-1": "10.0.0.1"}
    broker.send(1, delay=3600)
    broker.send(1, delay=500)
    async with in_thread(broker.workers("w-1", 2)), in_thread(other.workers("w-10", 1)):
        for priority in range(20):
            broker.send(LONG, priority=priority % 9 + 1)
        for _ in range(3):
            other.send(LONG)
        async with broker.reader() as read:
            await counts(read, 18, 2)
            sample = await until(read, lambda last: last.due_in_seconds and last.holders, "the ETA is seen")
        assert (sample.holders, sample.lists_idle) == ((Holder("celery@w-1", 2),), True)
        assert [0 < seconds < 500 for seconds in sample.due_in_seconds] == [True]

        async with broker.reader() as fresh:
            assert (await eventually(fresh, is_sample, "a fresh operator reads")).running == 2
            broker.worker.terminate()
            draining = await until(fresh, lambda last: not last.holders, "it falls silent")
            assert (draining.running, draining.lists_idle) == (2, True)


async def test_a_killed_workers_prefetched_tasks_are_orphans(server, tmp_path):
    broker = CeleryOnRedis(server, tmp_path)
    broker.pods["killed-1"] = None
    async with broker.reader() as read:
        async with in_thread(broker.workers("killed-1", 1)):
            for _ in range(3):
                broker.send(LONG)
            await until(read, lambda last: (last.waiting, last.prefetched, last.running) == (2, 2, 1))
        broker.pods.clear()
        assert (await counts(read, 0, 0)).orphaned == 2


async def test_running_is_unknown_until_a_heartbeat_is_heard(server, tmp_path):
    broker = CeleryOnRedis(server, tmp_path)
    broker.pods["silent-1"] = "10.0.0.1"
    async with broker.reader() as read:
        with pytest.raises(SourceError, match="first heartbeats"):
            await read()


@pytest.mark.parametrize(
    ("transport", "options"),
    [
        ({"sep": ":", "priority_steps": list(range(10))}, {}),
        ({"sep": "/", "global_keyprefix": "app:"}, {"prioritySeparator": "/", "keyPrefix": "app:"}),
    ],
)
async def test_transport_options_rename_the_lists(server, tmp_path, transport, options):
    broker = CeleryOnRedis(server, tmp_path, broker_transport_options=transport)
    broker.options, broker.pods = options, {f"{broker.queue}-1": None}
    for priority in range(10):
        broker.send(LONG, priority=priority)
    async with broker.reader() as read:
        assert (await read()).waiting == 10
        async with in_thread(broker.workers(f"{broker.queue}-1", 1)):
            await counts(read, 9, 1)


async def test_more_future_tasks_than_can_be_read_keep_just_one_pod(server, tmp_path):
    broker = CeleryOnRedis(server, tmp_path)
    broker.fill(90, delay=3600)
    async with broker.reader() as read:
        assert (await read()).waiting == 0
        broker.send(1)
        assert (await read()).waiting == 1
        broker.fill(10_000, delay=3600)
        assert (await read()).waiting == 1


async def test_a_batch_of_future_tasks_does_not_hide_the_backlog_before_it(server, tmp_path):
    broker = CeleryOnRedis(server, tmp_path)
    broker.fill(1000)
    broker.fill(1000, delay=3600)
    async with broker.reader() as read:
        assert (await read()).waiting == 1000


async def test_huge_and_malformed_messages_still_count(server, tmp_path):
    broker = CeleryOnRedis(server, tmp_path)
    broker.client.lpush(broker.queue, b"\xff", b'{"headers": {"eta": 5}}', b"x" * 9 * 2**20)
    async with broker.reader() as read:
        assert (await read()).waiting == 3
