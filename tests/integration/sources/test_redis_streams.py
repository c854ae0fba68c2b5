import asyncio
from contextlib import asynccontextmanager

import pytest
import redis

from tests.support.servers import redis_server
from workerpool.api.sources import Source
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context, open_reader


@pytest.fixture
def server(tmp_path):
    with redis_server(tmp_path) as running:
        yield running


@pytest.fixture
def broker(server):
    with redis.Redis(port=server.port) as client:
        client.xgroup_create("jobs", "workers", 0, mkstream=True)
        yield client


@asynccontextmanager
async def reader(port, context=None, userinfo="", **fields):
    settings = {"url": f"redis://{userinfo}127.0.0.1:{port}", "streams": ["jobs"], "group": "workers"} | fields
    async with open_reader(Source.model_validate({"redisStreams": settings}), context or Context()) as read:
        yield read


async def sample(port, **fields):
    async with reader(port, **fields) as read:
        return await read()


def add(broker, jobs, stream="jobs"):
    return [broker.xadd(stream, {"n": n}) for n in range(jobs)]


async def test_it_reads_the_backlog_and_who_holds_what(server, broker):
    ids = add(broker, 7)
    add(broker, 2, "dead")
    broker.xreadgroup("workers", "pod-a", {"jobs": ">"}, count=3)
    broker.xack("jobs", "workers", ids[0])
    await asyncio.sleep(0.2)
    seen = await sample(server.port, deadLetterStream="dead")
    assert (seen.waiting, seen.running, seen.arrived, seen.dead_letters) == (4, 2, 7, 2)
    assert [(holder.name, holder.jobs) for holder in seen.holders] == [("pod-a", 2)]
    assert 0.2 <= seen.holders[0].oldest_job_seconds <= seen.oldest_wait_seconds + 0.01


async def test_jobs_that_come_and_go_between_readings_are_counted(server, broker):
    async with reader(server.port) as read:
        assert (await read()).arrived == 0
        ids = add(broker, 5)
        broker.xreadgroup("workers", "pod-a", {"jobs": ">"})
        broker.xack("jobs", "workers", *ids)
        broker.xdel("jobs", *ids)
        seen = await read()
    assert (seen.waiting, seen.running, seen.arrived) == (0, 0, 5)


async def test_a_backlog_is_seen_when_redis_does_not_know_the_lag(server, broker):
    ids = add(broker, 6)
    broker.xdel("jobs", ids[3])
    assert broker.xinfo_groups("jobs")[0]["lag"] is None
    assert (await sample(server.port)).waiting == 5


async def test_a_long_backlog_of_unknown_lag_is_estimated_without_reading_it(server, broker):
    for number in range(1, 1001):
        broker.xadd("jobs", {"n": number}, id=f"{number}-0")
    broker.xreadgroup("workers", "pod-a", {"jobs": ">"}, count=400, noack=True)
    broker.xdel("jobs", "900-0")
    seen = await sample(server.port)
    assert seen.waiting == pytest.approx(599, rel=0.02)
    assert seen.oldest_wait_seconds is None


async def test_a_backlog_too_large_to_count_is_estimated(server, broker):
    for number in range(1, 22):
        broker.xadd("jobs", {"data": "x" * 2**19}, id=f"{number}-0")
    broker.xdel("jobs", "9-0")
    assert (await sample(server.port)).waiting == 20


async def test_trimmed_entries_are_not_waiting(server, broker):
    add(broker, 9)
    broker.xreadgroup("workers", "pod-a", {"jobs": ">"}, count=2)
    broker.xtrim("jobs", maxlen=4, approximate=False)
    assert (await sample(server.port)).waiting == 4


async def test_a_lag_that_outlives_the_backlog_is_not_added_to_the_next(server, broker):
    add(broker, 50)
    broker.xgroup_setid("jobs", "workers", add(broker, 1)[0], entries_read=11)
    assert broker.xinfo_groups("jobs")[0]["lag"] == 40
    async with reader(server.port) as read:
        assert (await read()).waiting == 0
        add(broker, 2)
        assert (await read()).waiting == 2


async def test_pools_on_one_server_share_a_connection_and_keep_their_own_errors(server, broker):
    context, before = Context(), len(broker.client_list())
    async with reader(server.port, context) as good, reader(server.port, context, streams=["typo"]) as bad:
        seen, failure = await asyncio.gather(good(), bad(), return_exceptions=True)
        assert len(broker.client_list()) == before + 1
    assert (seen.waiting, failure.reason) == (0, "QueueMissing")


@pytest.mark.parametrize(
    ("fields", "reason", "words"),
    [
        ({"streams": ["typo"]}, "QueueMissing", 'stream "typo" does not exist'),
        ({"streams": ["list"]}, "QueueMissing", "is not a stream"),
        ({"group": "typo"}, "QueueMissing", 'no consumer group "typo"'),
        ({"userinfo": "reader:hunter2@"}, "AccessDenied", "refused the user name or password"),
        ({"userinfo": "nobody:secret@"}, "AccessDenied", "may not run XINFO"),
    ],
)
async def test_a_mistake_is_put_in_plain_words(server, broker, fields, reason, words):
    broker.lpush("list", 1)
    broker.execute_command("ACL", "SETUSER", "nobody", "on", ">secret")
    with pytest.raises(SourceError, match=words) as failure:
        await sample(server.port, **fields)
    assert failure.value.reason == reason
    assert "hunter2" not in failure.value.message
