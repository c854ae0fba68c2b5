import procrastinate
import psycopg

from hack.images import image
from hack.testbed.postgres import run_postgres
from hack.testbed.waiting import wait_until

SETUP = """
ALTER TABLE procrastinate_workers ADD COLUMN pod text DEFAULT current_setting('application_name');
CREATE TABLE runs (job bigint, pod text, id serial, may_end bool DEFAULT false, ended bool DEFAULT false);
CREATE USER workerpool;
GRANT SELECT ON procrastinate_jobs, procrastinate_events, procrastinate_workers TO workerpool;
"""


def template(url, version):
    env = [
        {"name": "DATABASE_URL", "value": url},
        {"name": "VERSION", "value": version},
        {"name": "PGAPPNAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ]
    worker = {"name": "worker", "image": image("tests/e2e/workers/postgres"), "imagePullPolicy": "Never", "env": env}
    return {"spec": {"containers": [worker]}}


def test_a_scale_down_and_a_release_of_procrastinate_workers_interrupt_nothing(bed):
    with run_postgres(bed.cluster) as postgres, psycopg.connect(postgres.local_url, autocommit=True) as database:
        database.execute(procrastinate.schema.SchemaManager.get_schema() + SETUP)

        def busy_pods():
            return {pod for (pod,) in database.execute("SELECT pod FROM runs WHERE NOT ended")}

        source = {"url": postgres.url.replace("postgres@", "workerpool@"), "preset": "procrastinate"}
        pool = bed.pool(
            "procrastinate",
            source={"redisStreams": None, "postgres": source},
            scaling={"maxReplicas": 3, "targetWait": "1s"},
            template=template(postgres.url, "1"),
        )
        pool.wait_for_condition("SourceReachable")
        database.execute(
            "INSERT INTO procrastinate_jobs (queue_name, task_name) SELECT 'q', 'hold' FROM generate_series(1, 3)"
        )
        wait_until(lambda: len(busy_pods()) == 3, "three pods each hold a job")
        pool.wait_until_stable()

        database.execute("UPDATE runs SET may_end = true WHERE job < 3")
        one_left = {"waiting": 0, "running": 1}  # Status may still be from when the first job started.
        wait_until(lambda: one_left.items() <= pool.status["load"].items(), "the operator sees one job left")
        pool.patch(scaling={"maxReplicas": 1})
        busy = pool.wait_for_pods(1)
        assert busy == busy_pods()

        pool.patch(template=template(postgres.url, "2"))
        wait_until(lambda: pool.draining == busy, "the old pod drains")
        database.execute("UPDATE runs SET may_end = true")
        wait_until(lambda: not pool.draining, "the old pod has gone")
        pool.wait_until_stable()

        assert database.execute("SELECT job, ended FROM runs ORDER BY 1").fetchall() == [
            (1, True),
            (2, True),
            (3, True),
        ]
        assert pool.condition("DrainHealthy")["status"] == "True"
        bed.remove_pools()
