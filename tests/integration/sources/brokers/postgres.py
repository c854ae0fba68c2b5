import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import procrastinate
import psycopg

from hack.host import ROOT, is_root_on_linux, run
from hack.stand_ins import POSTGRES
from hack.testbed.waiting import wait_until
from hack.tools import conda
from tests.integration.sources.brokers import Broker
from tests.integration.sources.brokers.producer import Producer
from tests.support.node import node_environment
from tests.support.servers import Server, free_port
from tests.support.threads import worker_threads

PG_BOSS = Path(__file__).with_name("pg_boss")


class PostgresServer(Server):
    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def start(self):
        super().start()
        ready = [conda(POSTGRES) / "pg_isready", "--quiet", "--dbname", self.url()]
        wait_until(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL has started")


@contextmanager
def postgres_server(folder, *settings):
    # PostgreSQL refuses to run as root, and another user could not reach root's cache.
    user = ["unshare", "--map-user=65534"] if is_root_on_linux() else []
    programs, data, port = conda(POSTGRES), folder / "data", free_port()
    run(*user, programs / "initdb", "--username=postgres", "--encoding=UTF8", "--locale=C", "--no-sync", data)
    (data / "pg_hba.conf").write_text("host all postgres all trust\nhost all all all scram-sha-256\n")
    settings = ["unix_socket_directories=", "fsync=off", "dynamic_shared_memory_type=mmap", *settings]
    command = [*user, programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, *(f"--{s}" for s in settings)]
    with PostgresServer(command, port, folder) as server:
        with psycopg.connect(server.url(), autocommit=True) as database:
            database.execute("CREATE USER workerpool PASSWORD 'secret'")
        yield server


class Database(Broker):
    """A database of its own."""

    def __init__(self, server, folder):
        super().__init__(server, folder)
        with psycopg.connect(server.url(), autocommit=True) as database:
            database.execute(f"CREATE DATABASE {self.queue}")
        self.url = server.url(self.queue)

    @classmethod
    def serve(cls, folder):
        return postgres_server(folder)

    def sql(self, statement, *values):
        with psycopg.connect(self.url, autocommit=True) as database:
            result = database.execute(statement, values or None)
            return result.fetchall() if result.description else None

    def connection(self, port):
        return {"url": f"postgresql://workerpool@127.0.0.1:{port}/{self.queue}", "passwordFrom": self.secret("secret")}


class PostgresTable(Database):
    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.sql("""
            CREATE TABLE jobs (id bigserial PRIMARY KEY, state text DEFAULT 'queued', seconds float, worker text,
                run_at timestamptz DEFAULT now(), started_at timestamptz, finished_at timestamptz);
            CREATE INDEX ON jobs (state, run_at);
            CREATE INDEX ON jobs (finished_at);
            GRANT SELECT (id, state, worker, run_at, started_at, finished_at) ON jobs TO workerpool""")

    def source(self, port):
        table = {"name": "jobs", "stateColumn": "state", "workerColumn": "worker", "runAtColumn": "run_at"}
        table |= {"waitingStates": ["queued"], "runningStates": ["running"], "deadStates": ["failed"]}
        table |= {"startedAtColumn": "started_at", "finishedAtColumn": "finished_at"}
        return {"postgres": self.connection(port) | {"table": table}}

    def send(self, seconds, delay=0):
        self.sql("INSERT INTO jobs (seconds, run_at) VALUES (%s, now() + %s * interval '1 s')", seconds, delay)

    def workers(self, pod, slots):
        claim = """UPDATE jobs SET state = 'running', worker = %s, started_at = now() WHERE id = (
            SELECT id FROM jobs WHERE state = 'queued' AND run_at <= now() ORDER BY run_at LIMIT 1
            FOR UPDATE SKIP LOCKED) RETURNING id, seconds"""

        def work(stop, _):
            with psycopg.connect(self.url, autocommit=True) as database:
                while not stop.is_set():
                    if job := database.execute(claim, [pod]).fetchone():
                        time.sleep(job[1])
                        database.execute("UPDATE jobs SET state = 'done', finished_at = now() WHERE id = %s", job[:1])
                    else:
                        stop.wait(0.5)

        return worker_threads(slots, work)

    def fill(self, jobs):
        self.sql(f"INSERT INTO jobs (seconds) SELECT 1 FROM generate_series(1, {jobs}); ANALYZE")


class Procrastinate(Database):
    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.sql(procrastinate.schema.SchemaManager.get_schema())
        self.sql("""
            ALTER TABLE procrastinate_workers ADD COLUMN pod text DEFAULT current_setting('application_name');
            GRANT SELECT ON procrastinate_jobs, procrastinate_events, procrastinate_workers TO workerpool""")

    def source(self, port):
        return {"postgres": self.connection(port) | {"preset": "procrastinate", "queues": [self.queue]}}

    def send(self, seconds, delay=0, **options):
        app = procrastinate.App(connector=procrastinate.SyncPsycopgConnector(conninfo=self.url, min_size=1))
        options = {"queue": self.queue, "schedule_in": {"seconds": delay} if delay else None} | options
        with app.open():
            return app.configure_task("sleep", **options).defer(seconds=seconds)

    @contextmanager
    def workers(self, pod, slots):
        env = os.environ | {"DATABASE_URL": self.url, "CONCURRENCY": str(slots), "PGAPPNAME": pod}
        with subprocess.Popen([sys.executable, ROOT / "tests/e2e/workers/postgres/worker.py"], env=env) as worker:
            try:
                wait_until(lambda: self.sql("SELECT 1 FROM procrastinate_workers"), "the worker has started")
                yield
            finally:
                worker.kill()

    def fill(self, jobs):
        self.sql(f"""
            SET session_replication_role = replica;
            CREATE INDEX IF NOT EXISTS by_status ON procrastinate_jobs (status, scheduled_at)
                WHERE status <> 'succeeded';
            CREATE INDEX IF NOT EXISTS by_lock ON procrastinate_jobs (lock, priority DESC, id)
                WHERE status = 'todo' AND lock IS NOT NULL;
            INSERT INTO procrastinate_jobs (queue_name, task_name) SELECT '{self.queue}', 'sleep'
            FROM generate_series(1, {jobs}); ANALYZE""")


class PgBoss(Database):
    names_workers = False

    def __init__(self, server, folder, library="pg-boss"):
        super().__init__(server, folder)
        self._client = Producer(["node", PG_BOSS / "boss.cjs", library, self.url], node_environment(PG_BOSS))
        self.call("createQueue", self.queue)
        self.sql("GRANT USAGE ON SCHEMA pgboss TO workerpool; GRANT SELECT ON pgboss.job, pgboss.queue TO workerpool")

    def call(self, *message):
        return self._client.ask(message)

    def source(self, port):
        return {"postgres": self.connection(port) | {"preset": "pgBoss", "queues": [self.queue]}}

    def send(self, seconds, delay=0):
        self.call("send", self.queue, {"seconds": seconds}, {"startAfter": delay})

    @contextmanager
    def workers(self, pod, slots):
        self.call("work", self.queue, {"localConcurrency": slots, "pollingIntervalSeconds": 0.5})
        try:
            yield
        finally:
            self.call("offWork", self.queue)

    def fill(self, jobs):
        self.sql(f"INSERT INTO pgboss.job (name) SELECT '{self.queue}' FROM generate_series(1, {jobs}); ANALYZE")
