import socket
import ssl
import sys
from contextlib import closing
from http.client import HTTPSConnection

import psutil
import pytest
import trustme

from tests.integration.supervisor.masters import HERE, PATIENCE_SECONDS, WORKER, posix_only, refuses, until, unused_port

pytestmark = posix_only


def aiohttp():
    return [sys.executable, HERE / "server_aiohttp.py"]


def node():
    from hack.tools import conda  # Windows can't import it.

    return [conda("nodejs=20") / "node", HERE / "server_node.js"]


class Site:
    def __init__(self, run, folder, server):
        authority = trustme.CA()
        certificate = folder / "server.pem"
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
        self.tls = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
        self.port = unused_port()
        options = ["--processes", 2, "--timeout", 600, "--listen", f"127.0.0.1:{self.port}"]
        self.master = run(*options, "--", *server, CERTIFICATE=str(certificate))
        self.servers = self.master.wait_for("started", 2)

    def request(self, path):
        connection = HTTPSConnection("127.0.0.1", self.port, context=self.tls, timeout=PATIENCE_SECONDS)
        connection.request("GET", path)
        return connection

    def answering_pid(self):
        with closing(self.request("/")) as connection:
            return int(connection.getresponse().readline())


@pytest.fixture(params=[aiohttp, node])
def site(request, run, tmp_path):
    return Site(run, tmp_path, request.param())


def test_every_child_serves_the_port_and_it_stays_open_while_all_are_replaced(site):
    for paused, other in (site.servers, reversed(site.servers)):
        process = psutil.Process(paused)
        process.suspend()
        until(lambda: process.status() == psutil.STATUS_STOPPED)  # noqa: B023
        assert site.answering_pid() == other
        process.resume()
    for pid in site.servers:
        psutil.Process(pid).kill()
    until(lambda: site.master.stderr.count("replacing it") == 2)
    assert site.answering_pid() not in site.servers


def test_a_shutdown_refuses_new_connections_closes_idle_ones_and_finishes_responses(site):
    with closing(site.request("/")) as idle, closing(site.request("/slow")) as busy:
        idle.getresponse().read()
        in_flight = busy.getresponse()
        in_flight.readline()

        site.master.process.terminate()
        until(lambda: refuses(site.port))
        assert idle.sock.recv(1) == b""
        idle.close()
        assert site.master.process.poll() is None

        site.master.tell_workers("finish")
        assert in_flight.read() == b"done"
    assert site.master.exit_code() == 0


def test_a_port_in_use_gets_one_clear_line(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        master = run("--listen", f"127.0.0.1:{port}", "--", *WORKER)
        assert master.exit_code() == 1
    (line,) = master.stderr.splitlines()
    assert f"cannot listen on port {port}: Address already in use" in line
