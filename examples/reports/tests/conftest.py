import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from .service import process, run_service

LEASE_SECONDS = 6
WEBHOOK_SECRET = "the-webhook-secret-in-these-tests"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.calls.append((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(self.server.answers.pop(0) if self.server.answers else 204)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def shared_service(receiver):
    webhook = {"url": f"http://127.0.0.1:{receiver.server_port}/", "secret": WEBHOOK_SECRET}
    settings = {"lease_seconds": LEASE_SECONDS, "max_attempts": 2, "backoff_seconds": 0.2, "seconds_per_month": 0.02}
    with run_service({"webhook": webhook}, **settings) as service:
        yield service


@pytest.fixture
def service(shared_service, receiver):
    receiver.calls, receiver.answers = [], []
    yield shared_service
    for table in ("jobs", "procrastinate_jobs", "ledger WHERE tenant = 'go on' OR amount = 12345"):
        shared_service.sql(f"DELETE FROM {table}")


@pytest.fixture
def acme(service):
    return service.acme


@pytest.fixture
def start_worker(service):
    with ExitStack() as stack:
        yield lambda **variables: stack.enter_context(
            process("tests.faulty_worker", environment=service.environment | variables)
        )
