"""RabbitMQ, plain and under Celery. The cases share one server, and wait for its statistics side by side."""

import asyncio

import pytest
import redis
import trustme

from hack.testbed.waiting import wait_until
from tests.integration.sources.brokers.celery import CeleryOnRabbitmq
from tests.integration.sources.brokers.rabbitmq import Rabbitmq
from tests.integration.sources.readings import eventually, in_thread, is_sample, until
from tests.integration.sources.test_conformance import POD
from tests.support.pools import seen_pod
from tests.support.rabbitmq import PASSWORD, rabbitmq_server
from tests.support.servers import free_port, redis_server
from workerpool.api.sources import Source
from workerpool.fleet.work import attribute
from workerpool.sizing.sample import Holder
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context, open_reader

AMQP_HEARTBEAT_SECONDS = 4


class Quorum(Rabbitmq):
    vhost = "team a/b"
    arguments = {"x-queue-type": "quorum"}  # noqa: RUF012


@pytest.mark.parametrize("version", ["4.2.5", "3.10.8"])
async def test_rabbitmq(version, tmp_path):
    authority, amqps_port, https_port = trustme.CA(), free_port(), free_port()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "server.pem")
    tls = {f"{part}.{file}": pem for part in ("ssl_options", "management.ssl") for file in ("certfile", "keyfile")}
    tls |= {"listeners.ssl.1": f"127.0.0.1:{amqps_port}", "management.ssl.port": https_port}
    with rabbitmq_server(tmp_path, version, **tls, **{"management.ssl.ip": "127.0.0.1"}) as server:
        async with asyncio.TaskGroup() as cases:
            for queue in (Rabbitmq, Quorum):
                cases.create_task(
                    prefetched_messages_wait_and_a_new_queue_is_never_falsely_empty(queue(server, tmp_path))
                )
            cases.create_task(a_worker_that_has_cancelled_its_consumer_is_still_busy(Rabbitmq(server, tmp_path)))
            cases.create_task(running_is_unknown_under_automatic_acks(Rabbitmq(server, tmp_path)))
            cases.create_task(dead_letters_and_a_single_active_consumer_are_reported(server, tmp_path))
            cases.create_task(mistakes_are_named(Rabbitmq(server, tmp_path)))
            cases.create_task(both_connections_use_tls(Rabbitmq(server, tmp_path), authority, amqps_port, https_port))
            if version == "4.2.5":
                cases.create_task(celery_tasks_run_unseen_by_the_broker(CeleryOnRabbitmq(server, tmp_path)))
                cases.create_task(asyncio.to_thread(a_drained_celery_task_outlasts_the_heartbeat, server, tmp_path))


async def read_until(broker, source, wanted, what):
    async with open_reader(Source.model_validate(source), Context(values=broker.values)) as read:
        return await eventually(read, wanted, what)


async def prefetched_messages_wait_and_a_new_queue_is_never_falsely_empty(broker):
    broker.queue += "-new"
    async with broker.reader() as read:
        assert (await eventually(read, _is_final, "the queue is missing")).reason == "QueueMissing"
        broker.declare()
        broker.fill(15, seconds=600)
        first = await eventually(read, is_sample, "there are statistics")
        assert first.waiting or not isinstance(broker, Quorum)
        full = await until(read, lambda last: (last.waiting, last.running, last.arrived) == (15, 0, 15), "all wait")
        assert (full.oldest_wait_seconds is None) == isinstance(broker, Quorum)
        with broker.workers(POD, 2):
            held = (Holder(f"127.0.0.1 {POD}", 4),)
            sample = await until(read, lambda last: last.running == 4 and last.holders == held, "four are fetched")
    found = attribute(sample, [seen_pod(POD)], (), concurrency=2, drain_timeout_seconds=600, now=0)
    assert (found.sample.waiting, found.sample.running, sample.arrived) == (13, 2, 15)
    assert found.work[POD].jobs > 0


async def a_worker_that_has_cancelled_its_consumer_is_still_busy(broker):
    broker.send(1)
    with broker.server.connect(broker.vhost) as connection:
        channel = connection.channel()
        channel.basic_consume(broker.queue, consumer_tag="w-1", callback=lambda _: None)
        async with broker.reader() as read:
            await until(read, lambda last: last.holders, "it holds the message")
            channel.basic_cancel("w-1")
            await asyncio.sleep(7)
            assert (await until(read, lambda last: last.holders is not None)).holders == (Holder("127.0.0.1 w-1", 1),)
            channel.close()
            await until(read, lambda last: last.waiting and not last.holders, "the message is back")


async def running_is_unknown_under_automatic_acks(broker):
    with broker.server.connect(broker.vhost) as connection:
        connection.channel().basic_consume(broker.queue, no_ack=True, callback=lambda _: None)
        async with broker.reader() as read:
            assert (await until(read, lambda last: last.running is None, "running is unknown")).holders is None


async def dead_letters_and_a_single_active_consumer_are_reported(server, folder):
    broker, dead = Rabbitmq(server, folder, **{"x-single-active-consumer": True}), Rabbitmq(server, folder)
    dead.fill(3)
    source = {"url": server.url("/"), "managementUrl": f"http://127.0.0.1:{server.port}/api/", "queues": [broker.queue]}
    source = {"rabbitmq": source | {"deadLetterQueue": dead.queue}}
    sample = await read_until(broker, source, lambda last: is_sample(last) and last.dead_letters == 3, "three are dead")
    assert (sample.waiting, sample.partitions) == (0, 1)


async def mistakes_are_named(broker):
    api, amqp = f"127.0.0.1:{broker.server.port}", f"127.0.0.1:{broker.server.amqp_port}"
    for kind, url, queue, reason, advice in [
        ("rabbitmq", f"http://reader:{PASSWORD}@{api}", "../../overview?#", "QueueMissing", "no queue"),
        ("rabbitmq", f"http://reader:wrong@{api}", broker.queue, "AccessDenied", "monitoring"),
        ("celery", f"amqp://celery-reader:wrong@{amqp}", broker.queue, "AccessDenied", "password"),
        ("celery", f"amqp://celery-reader:{PASSWORD}@{amqp}/other", broker.queue, "AccessDenied", "virtual host"),
        ("celery", f"amqp://reader:{PASSWORD}@{amqp}", broker.queue, "AccessDenied", "heartbeats"),
    ]:
        source = {"url": url, "queues": [queue]} | ({"managementUrl": f"http://{api}"} if kind == "celery" else {})
        failure = await read_until(broker, {kind: source}, _is_final, f"{url} fails")
        assert (failure.reason, advice in failure.message) == (reason, True), failure.message


def _is_final(reading):
    return isinstance(reading, SourceError) and reading.reason not in ("TimedOut", "Unreachable")


async def both_connections_use_tls(broker, authority, amqps_port, https_port):
    source = {"url": f"amqps://celery-reader:{PASSWORD}@127.0.0.1:{amqps_port}", "queues": [broker.queue]}
    source["managementUrl"] = f"https://127.0.0.1:{https_port}"
    assert (await read_until(broker, {"celery": source}, _is_final, "it is not trusted")).reason == "TlsFailed"
    source["tls"] = {"caFrom": broker.secret(authority.cert_pem.bytes().decode())}
    assert (await read_until(broker, {"celery": source}, is_sample, "it is trusted")).waiting == 0


async def celery_tasks_run_unseen_by_the_broker(broker):
    broker.pods[POD] = None
    async with broker.reader() as read, in_thread(broker.workers(POD, 1)):
        for _ in range(3):
            broker.send(1, delay=3600)
        await until(
            read, lambda last: last.arrived == 3 and last.waiting == last.prefetched == 1, "ETAs keep just one pod"
        )
        broker.send(600)
        sample = await until(read, lambda last: last.holders == (Holder(f"celery@{POD}", 1),), "the task runs")
        assert sample.running == 1
        await until(read, lambda last: last.redelivery_seconds == 1800, "the consumer's timeout is seen")


def a_drained_celery_task_outlasts_the_heartbeat(server, folder):
    """Under late acks, a connection that RabbitMQ took for dead would put the task back in the queue."""
    broker = CeleryOnRabbitmq(server, folder, task_acks_late=True, broker_heartbeat=AMQP_HEARTBEAT_SECONDS)
    with redis_server(folder) as log_server, redis.Redis(port=log_server.port, decode_responses=True) as log:
        broker.environment = {"LOG_URL": f"redis://127.0.0.1:{log_server.port}"}
        with broker.workers("drained-1", 1):
            broker.send(3.5 * AMQP_HEARTBEAT_SECONDS)
            wait_until(lambda: log.xlen(f"{broker.queue}:log"), "the task starts")
            broker.worker.terminate()
            assert broker.worker.wait(120) == 0
        assert [entry["event"] for _, entry in log.xrange(f"{broker.queue}:log")] == ["start", "sigterm", "end"]
    with server.connect(broker.vhost) as connection:
        assert connection.channel().queue_declare(broker.queue, passive=True).message_count == 0
