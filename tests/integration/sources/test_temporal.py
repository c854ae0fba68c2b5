import asyncio
import socket

import pytest
import trustme

from hack.testbed.waiting import wait_until
from hack.tools import conda
from tests.integration.sources.brokers.temporal import Temporal
from tests.integration.sources.readings import eventually, in_thread, is_sample
from tests.support.servers import Server, free_port
from workerpool.api.sources import Source
from workerpool.sources.endpoint import Network
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context, open_reader

# The development server has neither TLS nor API keys, so a proxy asks for them, as Temporal Cloud's does.
NGINX = """user root; daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}
http {{ access_log off; client_body_temp_path {folder}; server {{
    listen 127.0.0.1:{port} ssl; http2 on;
    ssl_certificate {folder}/server.pem; ssl_certificate_key {folder}/server.pem;
    ssl_client_certificate {folder}/ca.pem; ssl_verify_client optional;
    set $shown "$ssl_client_verify $http_authorization";
    location / {{
        if ($shown !~ "^SUCCESS| Bearer the-key$") {{ add_header grpc-status 16; return 204; }}
        grpc_pass 127.0.0.1:{temporal};
    }}
}} }}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Temporal.serve(tmp_path_factory.mktemp("temporal")) as server:
        yield server


@pytest.fixture
def temporal(server, tmp_path):
    return Temporal(server, tmp_path)


async def read_once(temporal, network=None, **settings):
    source = Source.model_validate({"temporal": temporal.source(temporal.server.port)["temporal"] | settings})
    async with open_reader(source, Context(network or Network(), temporal.values)) as read:
        return await read()


async def test_a_workflow_holds_no_pod_while_it_sleeps_and_wakes_the_pool_when_due(temporal):
    temporal.queue = "it's a \\ queue"
    host = socket.gethostname()
    async with temporal.reader() as read:
        async with in_thread(temporal.workers(host, 4)):
            await asyncio.to_thread(temporal.send, 60)
            busy = await eventually(read, lambda last: is_sample(last) and last.running == 1, "an activity runs")
            assert [(holder.name, holder.jobs) for holder in busy.holders] == [(host, 1)]
        temporal.pods.clear()
        await eventually(read, lambda last: is_sample(last) and not last.holders, "the worker has gone")

    temporal.queue = "sleepers"
    async with temporal.reader() as read:
        async with in_thread(temporal.workers(host, 4)):
            job = await asyncio.to_thread(temporal.send, 1, 20)
            await asyncio.to_thread(wait_until, lambda: temporal.has_started_a_timer(job), "the workflow sleeps")
        assert (await read()).waiting == 0
        await eventually(read, lambda last: is_sample(last) and last.waiting == 1, "the timer's task waits")


async def test_mistakes_are_named(temporal):
    with pytest.raises(SourceError, match='no namespace "missing"'):
        await read_once(temporal, namespace="missing")
    with pytest.raises(SourceError, match="loopback"):
        await read_once(temporal, Network("team"))


async def test_an_api_key_or_a_client_certificate_gets_in_over_tls(temporal, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    (tmp_path / "nginx.conf").write_text(NGINX.format(folder=tmp_path, port=port, temporal=temporal.server.port))
    client, url = authority.issue_cert("operator"), f"grpcs://localhost:{port}"
    trust = {"caFrom": temporal.secret(authority.cert_pem.bytes().decode())}
    mutual = trust | {
        "certFrom": temporal.secret(client.cert_chain_pems[0].bytes().decode()),
        "keyFrom": temporal.secret(client.private_key_pem.bytes().decode()),
    }
    with Server([conda("nginx=1.31") / "nginx", "-c", tmp_path / "nginx.conf"], port, tmp_path):
        assert is_sample(await read_once(temporal, url=url, tls=mutual))
        assert is_sample(await read_once(temporal, url=url, tls=trust, apiKeyFrom=temporal.secret("the-key\n")))
        for settings, reason in [
            ({"url": url, "tls": trust, "apiKeyFrom": temporal.secret("wrong")}, "AccessDenied"),
            ({"url": url}, "TlsFailed"),
            ({"url": f"grpcs://127.0.0.1:{port}", "tls": mutual}, "TlsFailed"),
        ]:
            with pytest.raises(SourceError) as failure:
                await read_once(temporal, **settings)
            assert failure.value.reason == reason
