"""What a pool's author, or their broker, cannot get out of the operator, through any kind of source."""

import os
import select
import socket
import socketserver
import threading
from contextlib import ExitStack, contextmanager, suppress

import pykube

from hack.testbed.local import local_operator
from hack.testbed.pool import WorkerPool
from hack.testbed.waiting import wait_until
from tests.support.faults import create_pool, namespace_with_roles
from workerpool.api.sources import Source

CANARY = "canary"
SECRET = {"secretKeyRef": {"name": "broker", "key": "password"}}
QUEUES = {"queues": ["jobs"]}
SOURCES = [
    ("redisStreams", "redis://{login}{address}", {"streams": ["jobs"], "group": "workers"}),
    ("bullmq", "redis://{login}{address}", QUEUES),
    ("rq", "redis://{login}{address}", QUEUES),
    ("sidekiq", "redis://{login}{address}", QUEUES),
    ("celery", "redis://{login}{address}", {}),
    ("celery", "amqp://{login}{address}", {"managementUrl": None}),
    ("rabbitmq", "http://{login}{address}", QUEUES),
    ("prometheus", "http://{login}{address}", {"queries": {"waiting": "jobs"}}),
    ("postgres", "postgres://{login}{address}/jobs", {"preset": "river"}),
    ("kafka", "kafka://{login}{address}", {"topics": ["jobs"], "group": "workers"}),
    ("temporal", "grpc://{address}", {"taskQueue": "jobs", "apiKeyFrom": SECRET}),
    (
        "sqs",
        "http://{address}/123456789012/jobs",
        {"region": "eu-west-1", "accessKeyIdFrom": SECRET, "secretAccessKeyFrom": SECRET, "cloudWatch": False},
    ),
]


def nonsense(_):
    return f"\0\0\0\x10{CANARY} is not any protocol\r\n\r\n".encode()


def refusal(request):
    """An error in the caller's own protocol, where a few bytes can make one."""
    if request.startswith(b"*"):
        return f"-ERR {CANARY}\r\n".encode() * 20
    if request.startswith((b"GET", b"POST")):
        body = f'{{"error": "{CANARY}", "reason": "{CANARY}", "__type": "{CANARY}", "message": "{CANARY}"}}'
        return f"HTTP/1.1 400 {CANARY}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    if request[4:6] == b"\0\3":
        fields = f"SFATAL\0CXX000\0M{CANARY}\0\0".encode()
        return b"E" + (len(fields) + 4).to_bytes(4) + fields
    return request


@contextmanager
def broker(reply):
    """Yields its address, and the requests that it has had."""
    heard = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                request = self.request.recv(65536)
                if request[4:8] == (80877103).to_bytes(4):  # PostgreSQL first asks whether there is TLS.
                    self.request.sendall(b"N")
                    request = self.request.recv(65536)
                heard.append(request)
                self.request.sendall(reply(request))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", heard
        finally:
            server.shutdown()


def create_pools(cluster, stack, case, reply, options=""):
    """One of each kind, each with its own broker. Returns what each broker hears."""
    heard = {}
    for number, (kind, url, settings) in enumerate(SOURCES):
        name = f"{case}-{kind.lower()}-{number}"
        address, heard[name] = stack.enter_context(broker(reply))
        url = url.format(login=f"{CANARY}-user:{CANARY}-password@", address=address) + options
        cluster.create(pykube.Secret, name, stringData={"url": url})
        if "managementUrl" in settings:
            settings = settings | {"managementUrl": f"http://{address}"}
        url_from = {"secretKeyRef": {"name": name, "key": "url"}}
        create_pool(cluster, name, {kind: {"urlFrom": url_from, **settings}}, paused=True)
    return heard


def test_no_credential_or_reply_is_published_and_no_redirect_file_or_socket_is_followed(tmp_path):
    assert {kind for kind, *_ in SOURCES} == {field.alias for field in Source.model_fields.values()}
    with namespace_with_roles("e2e-tenants") as cluster, ExitStack() as stack:
        cluster.create(pykube.Secret, "broker", stringData={"password": f"{CANARY}-password"})
        elsewhere, heard_elsewhere = stack.enter_context(broker(nonsense))
        redirect = f"HTTP/1.1 307 Moved\r\nLocation: http://{elsewhere}/{CANARY}\r\nContent-Length: 0\r\n\r\n".encode()
        heard = create_pools(cluster, stack, "nonsense", nonsense) | create_pools(cluster, stack, "refusal", refusal)
        heard |= create_pools(cluster, stack, "redirect", lambda _: redirect)

        pipe, socket_path = tmp_path / "pipe", tmp_path / ".s.PGSQL.5432"
        os.mkfifo(pipe)  # Whoever opened it would block, and never report.
        local = stack.enter_context(socket.create_server(str(socket_path), family=socket.AF_UNIX))
        files = "&".join(f"{name}={pipe}" for name in ("passfile", "sslrootcert", "ssl_ca_certs", "cafile"))
        create_pools(cluster, stack, "options", nonsense, f"?{files}&host={tmp_path}&port=5432&path={socket_path}")
        operator = stack.enter_context(local_operator(cluster, "--log-level=debug"))

        def reported():
            return sum(each.obj["reason"] == "SourceUnreachable" for each in cluster.objects(pykube.Event))

        wait_until(lambda: reported() == 4 * len(SOURCES), "every pool has reported its source", timeout=240)
        statuses = {pool.name: pool.obj["status"] for pool in cluster.objects(WorkerPool)}
        assert {name: statuses[name]["conditions"] for name, requests in heard.items() if not requests} == {}
        assert (heard_elsewhere, select.select([local], [], [], 0)[0]) == ([], [])

        metrics = operator.get("/metrics")
        operator.process.terminate()
        assert operator.process.wait(60) == 0
        events = [each.obj for each in cluster.objects(pykube.Event)]
        published = [*statuses.values(), *events, *metrics.splitlines(), *operator.log().splitlines()]
        assert [each for each in published if CANARY in str(each).lower()] == []
        reads = {
            (each.method, each.path.rpartition("/")[0]) for each in operator.proxy.requests if "secrets" in each.path
        }
        assert reads == {("GET", f"/api/v1/namespaces/{cluster.namespace}/secrets")}
