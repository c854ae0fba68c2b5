import asyncio
import logging
import ssl

import pytest
import trustme
from confluent_kafka import TopicPartition

from tests.integration.sources.brokers.kafka import Kafka
from tests.integration.sources.brokers.kafka_mock.scripted import ScriptedBroker
from tests.support.servers import free_port
from workerpool.api.connection import ValueFrom
from workerpool.api.sources import Source
from workerpool.sources.endpoint import Network
from workerpool.sources.errors import SourceError
from workerpool.sources.kafka.lag import sample_of
from workerpool.sources.reader import Context, open_reader

AUTHORITY = trustme.CA()
CA_FROM = {"secretKeyRef": {"name": "kafka", "key": "ca"}}


async def read_once(settings, network=None):
    values = {ValueFrom.model_validate(CA_FROM): AUTHORITY.cert_pem.bytes().decode()}
    async with open_reader(Source.model_validate({"kafka": settings}), Context(network or Network(), values)) as read:
        return await read()


async def read_scripted(broker, password="secret", network=None, **settings):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert("localhost").configure_cert(tls)
    async with await asyncio.start_server(broker.serve, "127.0.0.1", 0, ssl=tls) as server:
        broker.port = server.sockets[0].getsockname()[1]
        url = f"kafkas://reader:{password}@localhost:{broker.port}"
        defaults = {"url": url, "tls": {"caFrom": CA_FROM}, "saslMechanism": broker.mechanism}
        return await read_once(defaults | {"topics": ["jobs"], "group": "workers"} | settings, network)


async def test_lag_is_summed_over_three_brokers_found_through_a_second_bootstrap_server(tmp_path):
    with Kafka.serve(tmp_path) as server:
        kafka = Kafka(server, tmp_path)
        for partition in (0, 0, 0, 1, 2, 3):
            kafka.send(1, partition=partition)
        with kafka.consumer() as consumer:
            consumer.commit(offsets=[TopicPartition(kafka.queue, 0, 1)], asynchronous=False)
        settings = kafka.source(free_port())["kafka"] | {"otherBrokers": [f"127.0.0.1:{server.port}"]}
        sample = await read_once(settings)
        assert (sample.waiting, sample.running, sample.partitions, sample.arrived) == (5, None, 4, 6)
        from_latest = await read_once(settings | {"offsetReset": "latest"})
        assert (from_latest.waiting, from_latest.partitions_behind, sample.partitions_behind) == (2, 1, 4)


@pytest.mark.parametrize(
    ("committed", "from_earliest", "waiting"),
    [(70, True, 30), (-1, True, 50), (10, True, 50), (500, True, 50), (-1, False, 1), (100, False, 0)],
)
def test_a_commit_outside_the_log_follows_the_reset_policy(committed, from_earliest, waiting):
    offsets = ({("jobs", 0): offset} for offset in (committed, 50, 100))
    assert sample_of(*offsets, None, from_earliest=from_earliest).waiting == waiting


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
async def test_sasl_over_tls_shows_which_member_has_lag(mechanism, caplog):
    caplog.set_level(logging.DEBUG)
    sample = await read_scripted(ScriptedBroker(mechanism))
    assert sample.waiting == 6
    assert [(holder.name, holder.jobs) for holder in sample.holders] == [("app /10.0.0.0", 1), ("app /10.0.0.1", 0)]
    with pytest.raises(SourceError, match="refused the user name or password"):
        await read_scripted(ScriptedBroker(mechanism), password="wrong")
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("broker", "settings", "reason"),
    [
        (ScriptedBroker(), {"saslMechanism": "SCRAM-SHA-256"}, "AccessDenied"),
        (ScriptedBroker(topic_error=29), {}, "AccessDenied"),
        (ScriptedBroker(topic_error=3), {}, "QueueMissing"),
        (ScriptedBroker("SCRAM-SHA-256", iterations=10**5), {}, "BadReply"),
        (ScriptedBroker(advertised="127.0.0.1"), {}, "TlsFailed"),
    ],
)
async def test_each_refusal_has_its_reason(broker, settings, reason):
    with pytest.raises(SourceError) as failure:
        await read_scripted(broker, **settings)
    assert failure.value.reason == reason


async def test_an_advertised_address_is_checked_too():
    class OnlyTheBootstrapName(Network):
        async def resolve(self, host, port):
            return await (Network() if host == "localhost" else Network("team")).resolve(host, port)

    with pytest.raises(SourceError, match=r"advertised\.listeners"):
        await read_scripted(ScriptedBroker(advertised="127.0.0.1"), network=OnlyTheBootstrapName())
