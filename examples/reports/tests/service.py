"""The real API and real workers as processes, on a database of their own in the server at TEST_DATABASE_URL."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psycopg
from psycopg.conninfo import make_conninfo

FOLDER = Path(__file__).parent.parent
KEYS = {"acme": "the-key-of-acme-in-these-tests", "globex": "the-key-of-globex-in-these-tests"}


def wait_until(condition, timeout=90):
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


class Client(httpx.Client):
    def submit(self, **fields):
        response = self.post("/reports", json={"title": "Report", "period": "last-month"} | fields)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def job(self, id):
        return self.get(f"/reports/{id}").raise_for_status().json()

    def wait_for(self, id, state):
        return wait_until(lambda: (job := self.job(id))["state"] == state and job)


class Service:
    def __init__(self, url, environment, database):
        self.url, self.environment, self.database = url, environment, database
        self.acme, self.globex = (
            Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=60, trust_env=False)
            for key in KEYS.values()
        )

    def sql(self, statement, *values):
        cursor = self.database.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None

    def queue_many(self, count):
        """Copy the only job."""
        self.sql(
            """INSERT INTO jobs (id, tenant, queue, request, max_attempts, due_at, rank, not_before)
               SELECT gen_random_uuid(), tenant, queue, request, max_attempts, due_at, rank, not_before
               FROM jobs, generate_series(1, %s)""",
            count,
        )


@contextmanager
def process(*arguments, environment, **options):
    with subprocess.Popen([sys.executable, "-m", *arguments], cwd=FOLDER, env=environment, **options) as child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def run_service(acme=None, **settings):
    name = f"reports_{secrets.token_hex(4)}"
    url = make_conninfo(os.environ["TEST_DATABASE_URL"], dbname=name)
    tenants = {tenant: {"api_key": key, "quota": 2} for tenant, key in KEYS.items()}
    tenants["acme"] |= acme or {}
    settings |= {"database_url": url, "tenants": json.dumps(tenants)}
    environment = os.environ | {f"REPORTS_{key.upper()}": str(value) for key, value in settings.items()}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_listening():
        assert api.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with ExitStack() as stack:
        server = stack.enter_context(psycopg.connect(os.environ["TEST_DATABASE_URL"], autocommit=True))
        server.execute(f"CREATE DATABASE {name}")
        stack.callback(server.execute, f"DROP DATABASE {name} WITH (FORCE)")
        command = ["uvicorn", "reports.api:app", f"--port={port}", "--log-level=warning", "--timeout-keep-alive=600"]
        api = stack.enter_context(process(*command, environment=environment))
        wait_until(is_listening)
        database = stack.enter_context(psycopg.connect(url, autocommit=True))
        database.execute((FOLDER / "sample.sql").read_bytes())
        yield Service(f"http://127.0.0.1:{port}", environment, database)
