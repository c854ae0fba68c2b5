import asyncio

import pytest
import trustme

from tests.integration.sources.brokers.postgres import PgBoss, PostgresTable, Procrastinate, postgres_server
from workerpool.api.sources import Source
from workerpool.sources.endpoint import Network
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context, open_reader

AUTHORITY = trustme.CA()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("postgres")
    AUTHORITY.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pem := folder / "server.pem")
    pem.chmod(0o600)
    tls = ("ssl=on", f"ssl_cert_file={pem}", f"ssl_key_file={pem}")
    with postgres_server(folder, *tls, "timezone=Asia/Tokyo") as server:
        yield server


@pytest.fixture
def db(server, tmp_path):
    database = PostgresTable(server, tmp_path)
    database.sql("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO workerpool")
    return database


def reader(db, context=None, **settings):
    source = Source.model_validate({"postgres": db.connection(db.server.port) | settings})
    return open_reader(source, context or Context(values=db.values))


async def read_once(db, **settings):
    async with reader(db, **settings) as read:
        return await read()


async def fresh(read):
    """On a busy machine the statement may be slow, and its last answer stands for a while."""
    await asyncio.sleep((await read()).lag_seconds)
    return await read()


def held(sample):
    return {holder.name: holder.jobs for holder in sample.holders}


async def test_a_table_gives_every_signal(db):
    db.sql("""INSERT INTO jobs (state, worker, run_at, started_at) VALUES
        ('queued', NULL, now() - interval '100 s', NULL), ('queued', NULL, NULL, NULL),
        ('queued', NULL, now() + interval '300 s', NULL), ('queued', NULL, 'infinity', NULL),
        ('running', 'a', now(), now() - interval '200 s'), ('running', 'a', now(), now()),
        ('failed', 'b', now(), now()), ('done', 'b', now(), now())""")
    async with db.reader() as read:
        sample = await read()
        assert (sample.waiting, sample.running, sample.dead_letters, held(sample)) == (2, 2, 1, {"a": 2})
        times = (sample.oldest_wait_seconds, *sample.due_in_seconds, sample.holders[0].oldest_job_seconds)
        assert times == pytest.approx((100, 300, 200), abs=20)

        db.sql("DELETE FROM jobs WHERE state = 'running'")
        assert (await fresh(read)).finished == sample.finished + 2
        db.sql("INSERT INTO jobs (state, finished_at) SELECT 'done', now() FROM generate_series(1, 50)")
        assert (await fresh(read)).finished >= sample.finished + 50


async def test_a_view_with_no_state_column_can_leave_out_a_tenant_over_its_quota(db):
    db.sql("""CREATE TABLE work (id serial, tenant int, locked_at timestamp);
        INSERT INTO work (tenant, locked_at) VALUES (1, now() AT TIME ZONE 'UTC'), (1, NULL), (1, NULL), (2, NULL);
        CREATE VIEW runnable AS SELECT * FROM work
        WHERE locked_at IS NOT NULL OR tenant NOT IN (SELECT tenant FROM work WHERE locked_at IS NOT NULL)""")
    sample = await read_once(db, table={"name": "runnable", "startedAtColumn": "locked_at"})
    assert (sample.waiting, sample.running, sample.lists_idle, sample.oldest_wait_seconds) == (1, 1, True, None)
    assert sample.holders[0].oldest_job_seconds < 60


async def test_names_stay_data_and_states_may_be_numbers(db):
    queue, name = "a\\'); DROP TABLE jobs; --", 'Jobs"; DROP TABLE jobs; --'
    db.sql('CREATE TABLE "Jobs""; DROP TABLE jobs; --" ("the queue" text, "State" smallint)')
    db.sql('INSERT INTO "Jobs""; DROP TABLE jobs; --" VALUES (%s, 0), (%s, 1), (%s, 0)', queue, queue, "other")
    table = {"name": name, "queueColumn": "the queue", "stateColumn": "State", "waitingStates": ["0"]}
    sample = await read_once(db, table=table, queues=[queue], schemaName="public")
    assert (sample.waiting, sample.running, sample.finished) == (1, None, None)


async def test_each_mistake_is_named_and_spares_the_other_pools_on_the_connection(db):
    db.sql("""CREATE TABLE closed (id int); REVOKE ALL ON closed FROM workerpool;
        CREATE FUNCTION write() RETURNS int LANGUAGE sql SECURITY DEFINER AS 'DELETE FROM jobs RETURNING 1';
        CREATE VIEW writes AS SELECT * FROM write() WHERE write = 1; INSERT INTO jobs DEFAULT VALUES""")
    mistakes = [
        ({"name": "Jobs"}, "QueueMissing", '"Jobs" does not exist'),
        ({"name": "jobs", "runAtColumn": "runAt"}, "InvalidSource", 'column "runAt" does not exist'),
        ({"name": "jobs", "stateColumn": "id", "waitingStates": ["new"]}, "InvalidSource", "'new' does not fit"),
        ({"name": "jobs", "runAtColumn": "id"}, "InvalidSource", "must be a timestamp"),
        ({"name": "closed"}, "AccessDenied", "grant"),
        ({"name": "writes"}, "BadReply", "its log says why"),
    ]
    context = Context(values=db.values)
    tables = [table for table, *_ in mistakes] + [{"name": "jobs"}]
    *failures, sample = await asyncio.gather(
        *(read_once(db, context=context, table=table) for table in tables), return_exceptions=True
    )
    assert sample.waiting == 1
    for failure, (_, reason, words) in zip(failures, mistakes, strict=True):
        assert (failure.reason, words in failure.message) == (reason, True), failure.message


async def test_the_operators_own_password_and_its_own_pod_are_out_of_bounds(db, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "secret")
    with pytest.raises(SourceError, match="refused the user name or password"):
        await read_once(db, table={"name": "jobs"}, passwordFrom=None)
    with pytest.raises(SourceError, match="loopback"):
        await read_once(db, table={"name": "jobs"}, context=Context(Network("team"), db.values))


async def test_a_password_that_would_take_long_to_hash_is_refused(db):
    db.sql("SET scram_iterations = 100000; CREATE USER costly PASSWORD 'secret'")
    with pytest.raises(SourceError, match="lower scram_iterations"):
        await read_once(db, table={"name": "jobs"}, usernameFrom=db.secret("costly"))


async def test_tls_is_used_when_offered_and_verified_when_asked(db):
    db.sql("CREATE VIEW encrypted AS SELECT FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl")
    trusted = {"caFrom": db.secret(AUTHORITY.cert_pem.bytes().decode())}

    async def encrypted(host, query="", **settings):
        url = f"postgres://workerpool@{host}:{db.server.port}/{db.queue}{query}"
        return bool((await read_once(db, url=url, table={"name": "encrypted"}, **settings)).waiting)

    assert await encrypted("127.0.0.1")
    assert not await encrypted("127.0.0.1", "?sslmode=disable")
    assert await encrypted("localhost", tls=trusted)
    assert await encrypted("127.0.0.1", "?sslmode=verify-ca", tls=trusted)
    for untrusted in (encrypted("127.0.0.1", tls=trusted), encrypted("localhost", "?sslmode=verify-full")):
        with pytest.raises(SourceError, match="not trusted"):
            await untrusted


async def test_an_idle_queue_is_counted_again_as_soon_as_anything_is_committed(server, tmp_path):
    db = Procrastinate(server, tmp_path)
    async with db.reader() as read:
        assert (await fresh(read)).waiting == 0
        db.send(1)
        assert (await fresh(read)).waiting == 1


async def test_a_slow_statement_is_run_less_often(db):
    db.sql("CREATE VIEW slow AS SELECT FROM pg_sleep(0.5)")
    async with reader(db, table={"name": "slow"}) as read:
        sample = await read()
        assert sample.lag_seconds >= 5
        assert await read() is sample


async def test_procrastinate_counts_one_job_for_each_free_lock(server, tmp_path):
    db = Procrastinate(server, tmp_path)
    for lock in ("taken", "taken", "free", "free", "free", None):
        db.send(1, lock=lock)
    db.send(1, lock="elsewhere", queue="other")
    db.send(1, lock="elsewhere")
    db.sql(
        "SET application_name = 'pod-1'; SELECT procrastinate_fetch_job_v2(NULL, procrastinate_register_worker_v1())"
    )
    async with db.reader() as read:
        sample = await read()
        assert (sample.waiting, held(sample)) == (2, {"pod-1": 1})
        assert sample.oldest_wait_seconds > 0
        db.sql("SELECT procrastinate_prune_stalled_workers_v1(0)")
        assert held(await fresh(read)) == {"pod-1": 1}

    db.sql("ALTER TABLE procrastinate_workers DROP COLUMN pod")
    async with db.reader() as read:
        assert held(await read()) == {"": 1}


@pytest.mark.parametrize("library", ["pg-boss", "pg-boss-10"])
async def test_pg_boss_counts_one_job_for_each_free_key_of_a_singleton_queue(server, tmp_path, library):
    db = PgBoss(server, tmp_path, library)
    db.call("createQueue", "serial", {"policy": "singleton"})
    for key in "aabbb":
        db.call("send", "serial", {}, {"singletonKey": key, "expireInSeconds": 120})
    db.call("fetch", "serial")
    db.send(1)
    sample = await read_once(db, preset="pgBoss")
    assert (sample.waiting, sample.running, sample.redelivery_seconds) == (2, 1, 120)


# The columns that are read, with the types that each library's migrations give them. Rails and Ecto store bare UTC.
RIVER = """
CREATE TYPE river_job_state AS ENUM
    ('available', 'cancelled', 'completed', 'discarded', 'pending', 'retryable', 'running', 'scheduled');
CREATE TABLE river_job (state river_job_state, queue text, scheduled_at timestamptz, attempted_by text[], id bigserial,
    attempted_at timestamptz DEFAULT now(), created_at timestamptz DEFAULT '2020-01-01', finalized_at timestamptz);
CREATE TABLE river_queue (name text, paused_at timestamptz);
INSERT INTO river_queue VALUES ('mail', NULL), ('held', now());
INSERT INTO river_job VALUES ('available', 'mail', now(), NULL), ('retryable', 'mail', now() - interval '100 s', NULL),
    ('scheduled', 'mail', now() + interval '300 s', NULL), ('pending', 'mail', now(), NULL),
    ('running', 'mail', now(), '{pod-0_2026_01_02T15,pod-1_2026_01_02T15}'), ('discarded', 'mail', now(), NULL),
    ('available', 'held', now(), NULL), ('available', 'other', now(), NULL)"""
OBAN = """
CREATE TYPE oban_job_state AS ENUM
    ('available', 'scheduled', 'executing', 'retryable', 'completed', 'discarded', 'cancelled');
CREATE TABLE oban_jobs (state oban_job_state, queue text, scheduled_at timestamp, attempted_by text[], id bigserial,
    attempted_at timestamp DEFAULT now(), inserted_at timestamp DEFAULT '2020-01-01', completed_at timestamp);
INSERT INTO oban_jobs VALUES ('available', 'mail', now(), NULL), ('retryable', 'mail', now() - interval '100 s', NULL),
    ('scheduled', 'mail', now() + interval '300 s', NULL), ('executing', 'mail', now(), '{app@pod-1,a-uuid}'),
    ('discarded', 'mail', now(), NULL), ('available', 'other', now(), NULL)"""
SOLID_QUEUE = """
CREATE TABLE solid_queue_jobs (id bigint, queue_name varchar, created_at timestamp, finished_at timestamp);
CREATE TABLE solid_queue_ready_executions (queue_name varchar, created_at timestamp);
CREATE TABLE solid_queue_scheduled_executions (queue_name varchar, scheduled_at timestamp, created_at timestamp);
CREATE TABLE solid_queue_claimed_executions (job_id bigint, process_id bigint, created_at timestamp, id bigserial);
CREATE TABLE solid_queue_failed_executions (job_id bigint, id bigserial);
CREATE TABLE solid_queue_processes (id bigint, hostname varchar, last_heartbeat_at timestamp, created_at timestamp);
CREATE TABLE solid_queue_pauses (queue_name varchar);
INSERT INTO solid_queue_pauses VALUES ('held');
INSERT INTO solid_queue_jobs VALUES (1, 'mail'), (2, 'mail'), (3, 'mail'), (4, 'other');
INSERT INTO solid_queue_ready_executions VALUES ('mail', now()), ('held', now()), ('other', now());
INSERT INTO solid_queue_scheduled_executions VALUES
    ('mail', now() - interval '100 s'), ('mail', now() + interval '300 s');
INSERT INTO solid_queue_processes VALUES (1, 'pod-1', now()), (2, 'pod-0', now() - interval '1 h');
INSERT INTO solid_queue_claimed_executions VALUES (1, 1, now()), (2, 2, now()), (4, 1, now());
INSERT INTO solid_queue_failed_executions VALUES (3), (4)"""


@pytest.mark.parametrize(
    ("preset", "schema", "queue", "pauses"),
    [("river", RIVER, "mail", True), ("oban", OBAN, "mail", False), ("solidQueue", SOLID_QUEUE, "ma*", True)],
    ids=["river", "oban", "solidQueue"],
)
async def test_a_preset_reads_its_librarys_tables(db, preset, schema, queue, pauses):
    db.sql(f"SET timezone = 'UTC'; {schema}")
    sample = await read_once(db, preset=preset, queues=[queue, "held"])
    assert (sample.waiting, sample.running, sample.dead_letters, sample.paused) == (2, 1, 1, False)
    assert (sample.oldest_wait_seconds, *sample.due_in_seconds) == pytest.approx((100, 300), abs=20)
    assert ["pod-1" in holder.name for holder in sample.holders] == [True]
    assert (await read_once(db, preset=preset, queues=["held"])).paused == pauses
