"""Every Redis-based kind through Sentinel, Cluster and TLS and on Valkey, and how pools share a link."""

import asyncio
import time
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager

import pytest
import redis
import trustme

from hack.testbed.waiting import wait_until
from hack.tools import conda, tool
from tests.integration.sources.brokers.redis_base import READER as MOST_KINDS_READER
from tests.integration.sources.readings import until
from tests.support.servers import Server, free_port, redis_server
from workerpool.api.connection import ValueFrom
from workerpool.api.sources import Source
from workerpool.api.sources.redis import RedisConnection
from workerpool.sources.endpoint import Network
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context, open_reader
from workerpool.sources.redis_link import share_redis

QUEUES = ["a", "b", "c"]
KINDS = {
    "redisStreams": {"streams": QUEUES, "group": "workers"},
    "bullmq": {"queues": QUEUES, "prefix": "{bull}"},
    "celery": {"queues": QUEUES, "keyPrefix": "celery:"},
    "rq": {"queues": QUEUES},
    "sidekiq": {"queues": QUEUES},
}
READER = (*MOST_KINDS_READER, "+psubscribe", "&celery:/*.celeryev/worker.*")
LOGIN = "reader:secret@"
FAST_SYNC = ("--repl-diskless-sync-delay", 0)


def add_jobs(client):
    """One more in each queue of each kind. The names fall on different nodes of a Cluster."""
    job = str(time.time_ns())
    for queue in QUEUES:
        if not client.exists(queue):
            client.xgroup_create(queue, "workers", 0, mkstream=True)
        client.xadd(queue, {"job": job})
        client.lpush(f"{{bull}}:{queue}:wait", client.incr(f"{{bull}}:{queue}:id"))
        client.lpush(f"celery:{queue}", f'{{"headers": {{"id": "{job}"}}}}')
        client.rpush(f"rq:queue:{queue}", job)
        client.lpush(f"queue:{queue}", f'{{"jid": "{job}"}}')


@asynccontextmanager
async def every_kind(connection, context=None):
    """Yields a check that each of them comes to see so many jobs in each queue."""
    context = context or Context()
    async with AsyncExitStack() as stack:
        sources = {kind: Source.model_validate({kind: connection | fields}) for kind, fields in KINDS.items()}
        reads = {kind: await stack.enter_async_context(open_reader(each, context)) for kind, each in sources.items()}

        async def sees(jobs):
            def right(last):
                return last.waiting == jobs * len(QUEUES)

            await asyncio.gather(*(until(read, right, f"{kind} sees {jobs}") for kind, read in reads.items()))

        yield sees


def link_to(port, context=None, userinfo="", **fields):
    connection = RedisConnection.model_validate({"url": f"redis://{userinfo}127.0.0.1:{port}"} | fields)
    return share_redis(connection, context or Context())


async def failure_of(port, **options):
    with pytest.raises(SourceError) as failure:
        async with link_to(port, **options) as link:
            await link.run([("LLEN", "a")])
    return failure.value


def secrets(**contents):
    references = {field: {"secretKeyRef": {"name": "test", "key": field}} for field in contents}
    return references, {ValueFrom.model_validate(references[field]): text for field, text in contents.items()}


class Certificates:
    """For servers that are known as localhost, and that demand a client certificate."""

    def __init__(self, folder):
        authority = trustme.CA()
        own = authority.issue_cert("localhost")
        pem, ca = str(folder / "own.pem"), str(folder / "ca.pem")
        own.private_key_and_cert_chain_pem.write_to_path(pem)
        authority.cert_pem.write_to_path(ca)
        self.options = ("--tls-cert-file", pem, "--tls-key-file", pem, "--tls-ca-cert-file", ca)
        self.client = {"host": "localhost", "ssl": True, "ssl_certfile": pem, "ssl_ca_certs": ca}
        pems = {"caFrom": authority.cert_pem, "certFrom": own.cert_chain_pems[0], "keyFrom": own.private_key_pem}
        self.tls, self.values = secrets(**{field: blob.bytes().decode() for field, blob in pems.items()})


def sentinel(folder, master, *lines, options=(), tls=False):
    port = free_port()
    listen = ["port 0", f"tls-port {port}", "tls-replication yes"] if tls else [f"port {port}"]
    monitor = [f"sentinel monitor main 127.0.0.1 {master} 1", "sentinel down-after-milliseconds main 2000"]
    monitor.append("sentinel failover-timeout main 15000")  # One that is given up is tried again after twice this.
    config = folder / f"sentinel-{port}.conf"
    config.write_text("\n".join([*listen, "bind 127.0.0.1", *monitor, *lines, ""]))
    return Server([tool("redis-server"), config, "--sentinel", *options], port, folder)


@pytest.fixture
def server(tmp_path):
    with redis_server(tmp_path, *READER) as running:
        yield running


async def test_every_kind_reads_valkey_over_tls_with_a_client_certificate(tmp_path):
    certificates, valkey = Certificates(tmp_path), conda("valkey-server=9.1") / "valkey-server"
    with redis_server(tmp_path, *READER, *certificates.options, program=valkey, tls=True) as server:
        add_jobs(redis.Redis(port=server.port, db=3, **certificates.client))
        connection = {"url": f"valkeys://{LOGIN}localhost:{server.port}/3", "tls": certificates.tls}
        async with every_kind(connection, Context(values=certificates.values)) as sees:
            await sees(1)
        assert "set tls.caFrom" in (await failure_of(server.port, tls={})).message
        wrong_name = await failure_of(server.port, tls=certificates.tls, context=Context(values=certificates.values))
        assert wrong_name.reason == "TlsFailed"


async def test_every_kind_follows_a_sentinel_failover_over_tls_and_so_does_a_subscription(tmp_path):
    certificates = Certificates(tmp_path)
    options = (*READER, "&news.*", *certificates.options, *FAST_SYNC, "--tls-replication", "yes")
    with ExitStack() as stack:
        master = stack.enter_context(redis_server(tmp_path, *options, tls=True))
        replica = stack.enter_context(
            redis_server(tmp_path, *options, "--replicaof", "127.0.0.1", master.port, tls=True)
        )
        first, second = (redis.Redis(port=each.port, **certificates.client) for each in (master, replica))
        add_jobs(first)
        wait_until(lambda: second.exists("queue:c"), "the replica has the jobs")
        watcher = stack.enter_context(sentinel(tmp_path, master.port, options=certificates.options, tls=True))
        watching = redis.Redis(port=watcher.port, **certificates.client)
        wait_until(lambda: [r for r in watching.sentinel_slaves("main") if r["master-port"]], "the replica is known")

        connection = {
            "url": f"rediss://{LOGIN}localhost:{free_port()}",  # A sentinel that is down.
            "sentinel": {"masterName": "main", "addresses": [f"localhost:{watcher.port}"]},
            "tls": certificates.tls,
        }
        context, heard = Context(values=certificates.values), []
        async with (
            every_kind(connection, context) as sees,
            share_redis(RedisConnection.model_validate(connection), context) as link,
            link.subscribe("news.*", lambda *message: heard.append(message)) as subscription,
        ):
            await sees(1)
            since = await subscription.listening_since()
            master.process.suspend()
            await asyncio.to_thread(wait_until, lambda: second.role()[0] == b"master", "the replica is promoted")
            add_jobs(second)
            await sees(2)
            await asyncio.to_thread(wait_until, lambda: second.publish("news.a", "hi") and heard, "it is heard")
            assert heard[0] == (b"news.a", b"hi")
            assert await subscription.listening_since() > since

            watcher.stop()
            add_jobs(second)
            await sees(3)


async def test_mistakes_about_sentinel_are_put_in_plain_words(server, tmp_path):
    user = "user watcher on >own +sentinel|get-master-addr-by-name"
    with sentinel(tmp_path, server.port, "requirepass other", user) as watcher:
        login, values = secrets(usernameFrom="watcher", passwordFrom="own")
        options = {"userinfo": LOGIN, "context": Context(values=values)}
        async with link_to(watcher.port, sentinel={"masterName": "main"} | login, **options) as link:
            assert await link.run([("LLEN", "a")]) == [0]
        typo = await failure_of(watcher.port, sentinel={"masterName": "typo"} | login, **options)
        assert 'no master named "typo"' in typo.message
        assert (await failure_of(watcher.port, sentinel={"masterName": "main"}, **options)).reason == "AccessDenied"
    assert "is not a sentinel" in (await failure_of(server.port, sentinel={"masterName": "main"})).message
    with sentinel(tmp_path, server.port) as watcher:
        assert "set sentinel.masterName" in (await failure_of(watcher.port)).message


async def test_an_address_that_a_broker_hands_back_is_checked(server, tmp_path):
    class OnlyTheSentinel(Network):
        async def resolve(self, host, port):
            if port != watcher.port:
                raise SourceError("AddressRefused", "not there")
            return await super().resolve(host, port)

    with sentinel(tmp_path, server.port) as watcher:
        failure = await failure_of(watcher.port, sentinel={"masterName": "main"}, context=Context(OnlyTheSentinel()))
    assert failure.reason == "AddressRefused"


async def test_every_kind_reads_a_cluster_through_a_migration_and_the_loss_of_its_first_node(tmp_path):
    with ExitStack() as stack:
        servers, buses = [], []
        for number in range(4):
            (folder := tmp_path / str(number)).mkdir()
            buses.append(free_port())
            options = ("--cluster-enabled", "yes", "--cluster-port", buses[-1], "--cluster-node-timeout", 2000)
            servers.append(stack.enter_context(redis_server(folder, *READER, *FAST_SYNC, *options)))
        nodes = [redis.Redis(port=server.port, decode_responses=True) for server in servers]
        ids = [node.execute_command("CLUSTER", "MYID") for node in nodes]
        for number, slots in enumerate([(0, 5460), (5461, 10922), (10923, 16383)]):
            nodes[number].execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
            nodes[number].execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for server, bus in zip(servers[1:], buses[1:], strict=True):
            nodes[0].execute_command("CLUSTER", "MEET", "127.0.0.1", server.port, bus)
        wait_until(lambda: all(node.cluster("INFO")["cluster_state"] == "ok" for node in nodes), "it has formed")
        nodes[3].execute_command("CLUSTER", "REPLICATE", ids[0])
        add_jobs(redis.RedisCluster("127.0.0.1", servers[1].port))
        wait_until(lambda: nodes[3].dbsize() == nodes[0].dbsize(), "the replica has the jobs")
        wait_until(lambda: all(node.cluster("REPLICAS", ids[0]) for node in nodes), "all know of the replica")

        async with every_kind({"url": f"redis://{LOGIN}127.0.0.1:{servers[0].port}"}) as sees:
            await sees(1)
            slot = nodes[2].execute_command("CLUSTER", "KEYSLOT", "a")
            nodes[1].execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", ids[2])
            nodes[2].execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", ids[1])
            nodes[2].migrate("127.0.0.1", servers[1].port, ["a"], 0, 5000)
            await sees(1)
            for node in nodes[1:3]:
                node.execute_command("CLUSTER", "SETSLOT", slot, "NODE", ids[1])

            servers[0].stop()
            wait_until(lambda: nodes[3].role()[0] == "master", "the replica is promoted")
            await sees(1)
            add_jobs(redis.RedisCluster("127.0.0.1", servers[3].port))
            await sees(2)

        source = Source.model_validate({"bullmq": {"url": f"redis://127.0.0.1:{servers[1].port}", "queues": ["a"]}})
        async with open_reader(source, Context()) as read:
            with pytest.raises(SourceError, match="braces"):
                await read()


async def test_a_huge_reply_fails_only_the_pool_that_asked_for_it(server):
    redis.Redis(port=server.port).mset({"huge": b"x" * 2**24, "small": "fine"})
    async with link_to(server.port) as link:
        for _ in range(2):
            asked = (link.run([("GET", key)]) for key in ("small", "huge", "small"))
            before, failure, after = await asyncio.gather(*asked, return_exceptions=True)
            assert before == after == [b"fine"]
            assert "over 8 MiB" in failure.message


async def test_a_slow_key_holds_its_neighbours_up_once_and_never_fails_them(server):
    async with link_to(server.port) as link:
        slow = asyncio.create_task(link.run([("BLPOP", "slow", 0)]))
        await asyncio.sleep(0)
        assert await link.run([("LLEN", "a")]) == [0]
        again = asyncio.create_task(link.run([("BLPOP", "slow", 0)]))
        await asyncio.sleep(0)
        connections = redis.Redis(port=server.port).info()["total_connections_received"]
        assert await link.run([("LLEN", "a")]) == [0]
        assert not again.done()
        again.cancel()
        assert redis.Redis(port=server.port).info()["total_connections_received"] <= connections + 2
        with pytest.raises(SourceError, match="did not answer in time"):
            await slow


async def test_a_cancelled_reading_does_not_pass_its_reply_to_the_next(server):
    async with link_to(server.port) as link:
        client = redis.Redis(port=server.port)
        reading = asyncio.create_task(link.run([("BLPOP", "a", 0)]))
        await asyncio.to_thread(wait_until, lambda: client.info()["blocked_clients"], "it has been sent")
        reading.cancel()
        client.lpush("a", "late")
        assert await link.run([("ECHO", "mine")]) == [b"mine"]


async def test_an_array_that_claims_to_be_huge_is_refused_before_memory_is_set_aside():
    async def answer(reader, writer):
        writer.write(b"*2000000000\r\n")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as impostor:
        assert "over 8 MiB" in (await failure_of(impostor.sockets[0].getsockname()[1])).message


async def test_a_subscription_that_the_acl_forbids_says_what_to_grant(server):
    async with link_to(server.port, userinfo=LOGIN) as link, link.subscribe("news.*", print) as subscription:
        with pytest.raises(SourceError, match=r"grant it \+psubscribe and &news\.\*"):
            await subscription.listening_since()
