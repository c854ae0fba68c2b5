"""What every kind of source must do, against its real server. Each kind is one test, as servers are slow to start."""

import asyncio
import contextlib
import random
import signal
import statistics
import time
from contextlib import ExitStack

import pytest

from tests.integration.sources.brokers import drivers
from tests.integration.sources.readings import eventually, in_thread, is_sample, read_in_time
from tests.support.pools import seen_pod, spec
from tests.support.servers import family_of, signal_all
from workerpool.api.status import Status
from workerpool.controller.plan import plan_for
from workerpool.controller.polling import READ_TIMEOUT_SECONDS
from workerpool.controller.workers import Workers
from workerpool.sizing import law
from workerpool.sources.errors import SourceError

RATE, SERVICE_SECONDS, RECENT_JOBS = 3, 3, 200
WARM_UP_SECONDS, MEASURE_SECONDS = 15, 45
LONGER_IF_LATE_SECONDS = 90
"""A broker whose figures come every few seconds gives few of them, so it is watched for longer."""
POD = "reports-5f6a7b8c-d4f9b-x2x7q"
PLAN = plan_for(spec(concurrency=16, scaling={"maxReplicas": 10, "serviceTime": "20s"}), "a")

IMPOSTORS = {
    "hangs": None,
    "hangs up": b"",
    "answers nonsense": b"\x00\xffleaked-reply\r\n" * 20,
    "answers with nothing": b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
    "fails": b"HTTP/1.1 500 leaked-reply\r\nContent-Length: 12\r\n\r\nleaked-reply",
    "answers without end": b"HTTP/1.1 200 OK\r\n\r\n" + b"leaked-reply" * 2**20,
}


@pytest.mark.parametrize("driver", drivers(), ids=lambda driver: driver.__name__)
async def test_a_source_conforms(driver, tmp_path_factory):
    with ExitStack() as stack:
        servers = []

        def broker():
            folder = tmp_path_factory.mktemp("broker")
            if not servers or driver.needs_own_server:
                servers.append(stack.enter_context(driver.serve(folder)))
            return driver(servers[-1], folder)

        quiet, backlogged, sleeping = broker(), broker(), broker()
        async with asyncio.TaskGroup() as checks:
            checks.create_task(measures_poisson_load(quiet, slots=16))
            checks.create_task(measures_poisson_load(backlogged, slots=6))
            checks.create_task(wakes_only_for_work(sleeping))
            for behaviour in IMPOSTORS:
                checks.create_task(gives_no_sample_from_an_impostor(sleeping, behaviour))
        await recovers_from_outages(backlogged)


def poisson_jobs(seconds):
    chance, at = random.Random(4), 0.0
    while (at := at + chance.expovariate(RATE)) < seconds:
        yield at, SERVICE_SECONDS * chance.uniform(0.5, 1.5)


async def measures_poisson_load(broker, slots):
    sent_at, measured_at = [], []

    async def produce(start):
        for at, seconds in jobs:
            await asyncio.sleep(start + at - time.time())
            await asyncio.to_thread(broker.send, seconds)
            sent_at.append(time.time())

    broker.pods[POD] = None
    workers, sizing, seen_busy = Workers(Status()), law.Sizing(replicas=1), False
    plan = plan_for(PLAN.spec.model_copy(update={"concurrency": slots}), "a")
    async with in_thread(broker.workers(POD, slots)), broker.reader() as read:
        first_sample = await eventually(read, is_sample, "the queue can be read")
        longer = LONGER_IF_LATE_SECONDS if first_sample.lag_seconds >= 5 and broker.measures_arrival_rate else 0
        jobs, start = list(poisson_jobs(WARM_UP_SECONDS + MEASURE_SECONDS + longer)), time.time()
        producer = asyncio.create_task(produce(start))
        while not producer.done():
            await asyncio.sleep(1 - time.time() % 1)
            with contextlib.suppress(TimeoutError, SourceError):  # A busy test machine is no fault of the source's.
                found = workers.take(await read_in_time(read), plan, [seen_pod(POD)], time.time())
                seen_busy |= POD in found.work and found.work[POD].jobs > 0
                if time.time() - start > WARM_UP_SECONDS:
                    sizing = law.size(sizing, found.sample, plan.goal, 30, time.time())
                    measured_at.append(time.time())
        producer.result()

    case = f"with {slots} slots; the last sample was {sizing.sample}"
    assert len(measured_at) > MEASURE_SECONDS / 2, case
    if slots < RATE * SERVICE_SECONDS:
        assert sizing.sample.waiting > 20, case
    if broker.measures_arrival_rate:
        first, last = measured_at[0], measured_at[-1]
        rate = sum(first < at <= last for at in sent_at) / (last - first)
        assert sizing.load.arrival_rate == pytest.approx(rate, rel=0.15), case
    if broker.measures_service_time:
        # The estimate follows recent jobs, and knows nothing of those that have yet to run.
        service = statistics.mean(seconds for _, seconds in jobs[: len(jobs) - sizing.sample.waiting][-RECENT_JOBS:])
        assert sizing.load.service_seconds == pytest.approx(service, rel=0.15), case
    assert seen_busy or not broker.names_workers, case


async def wakes_only_for_work(broker):
    def pods_for(sample):
        return law.size(law.Sizing(), sample, PLAN.goal, 30, time.time()).replicas

    async with broker.reader() as read:
        if broker.delays_jobs:
            await asyncio.to_thread(broker.send, 1, 3600)
        await eventually(read, is_sample, "the empty queue can be read")
        for _ in range(12):
            await asyncio.sleep(1)
            assert pods_for(await eventually(read, is_sample, "it can still be read")) == 0
        await asyncio.to_thread(broker.send, 1, 8 if broker.delays_jobs else 0)
        await eventually(read, lambda last: is_sample(last) and pods_for(last) == 1, "the pool wakes for a job")
        # With no worker to promote it, a job that has fallen due must still count, and reading must not consume it.
        await eventually(read, lambda last: is_sample(last) and last.waiting == 1, "the job waits")
        await asyncio.sleep(2)
        assert (await eventually(read, is_sample, "it can still be read")).waiting == 1


async def gives_no_sample_from_an_impostor(broker, behaviour):
    clients = []

    async def answer(reader, writer):
        clients.append(writer)
        if (reply := IMPOSTORS[behaviour]) is not None:
            with contextlib.suppress(OSError):
                await reader.read(1)
                writer.write(reply)
                writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as impostor:
        try:
            with pytest.raises((SourceError, TimeoutError)) as failure:
                async with (
                    asyncio.timeout(READ_TIMEOUT_SECONDS),
                    broker.reader(impostor.sockets[0].getsockname()[1]) as read,
                ):
                    await read()
        finally:
            for client in clients:
                client.transport.abort()
    assert "leaked-reply" not in str(failure.value), behaviour


async def recovers_from_outages(broker):
    def failed(last):
        return isinstance(last, Exception)

    def has_jobs(last):
        return is_sample(last) and last.waiting > 0

    async with broker.reader() as read:
        await eventually(read, has_jobs, "the backlog is there")
        family = family_of(broker.server.process)
        try:
            signal_all(family, signal.SIGSTOP)
            await eventually(read, failed, "a frozen broker is reported")
        finally:
            signal_all(family, signal.SIGCONT)
        await eventually(read, has_jobs, "it recovers from the freeze")

        broker.before_restart()
        broker.server.stop()
        await eventually(read, lambda last: isinstance(last, SourceError), "a dead broker is reported")
        await asyncio.to_thread(broker.server.start)
        if broker.keeps_jobs_through_a_restart:
            await eventually(read, has_jobs, "it recovers from the restart")
        else:
            await eventually(
                read, lambda last: is_sample(last) or getattr(last, "reason", "") == "QueueMissing", "it is back"
            )
