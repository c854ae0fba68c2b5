"""The tables of each job library, and of a user's own schema."""

from collections.abc import Callable
from functools import partial

from workerpool.api.sources.postgres import JobsTable, Postgres, Preset
from workerpool.sources.postgres.statement import NOW, Layout, among, identifier, literal

Queues = tuple[str, ...] | None
Qualify = Callable[[str], str]


def layout_of(spec: Postgres) -> Layout:
    qualify = partial(identifier, spec.schema_name or ("pgboss" if spec.preset == "pgBoss" else None))
    if spec.table:
        return _own_table(spec.table, qualify, spec.queues)
    assert spec.preset
    return _PRESETS[spec.preset](qualify, spec.queues)


def _own_table(table: JobsTable, qualify: Qualify, queues: Queues) -> Layout:
    def column(name: str | None, absent: str = "NULL::timestamptz") -> str:
        return identifier("job", name) if name else absent

    jobs = f"FROM {qualify(table.name)} job WHERE {among(column(table.queue_column), queues)}"
    run_at, started, finished = map(column, (table.run_at_column, table.started_at_column, table.finished_at_column))
    state = column(table.state_column)
    if table.state_column:
        waits = among(state, table.waiting_states)
        runs = table.running_states and among(state, table.running_states)
    else:
        waits = f"{started} IS NULL AND {finished} IS NULL"
        runs = table.started_at_column and f"{started} IS NOT NULL AND {finished} IS NULL"
    holder = f"{column(table.id_column)}, {column(table.worker_column, 'NULL')}, {started}, false"
    return Layout(
        waiting=f"""SELECT greatest({column(table.created_at_column)}, {run_at}) since
            {jobs} AND {waits} AND ({run_at} IS NULL OR {run_at} <= {NOW})""",
        running=f"SELECT {holder} {jobs} AND {runs}" if runs else None,
        delayed=table.run_at_column and f"SELECT {run_at} at {jobs} AND {waits}",
        finished=table.finished_at_column and f"SELECT {finished} at {jobs}",
        dead=f"SELECT {jobs} AND {among(state, table.dead_states)}" if table.dead_states else None,
    )


def _procrastinate(qualify: Qualify, queues: Queues) -> Layout:
    jobs, events, workers = (qualify(f"procrastinate_{name}") for name in ("jobs", "events", "workers"))
    ours = among("queue_name", queues)
    # Of the jobs that share a lock, in any queue, only the first can start, and only while no other runs.
    startable = f"""(
        SELECT id, queue_name, scheduled_at FROM {jobs} WHERE status = 'todo' AND lock IS NULL
        UNION ALL
        SELECT id, queue_name, scheduled_at FROM (
            SELECT DISTINCT ON (lock) id, queue_name, scheduled_at FROM {jobs}
            WHERE status = 'todo' AND lock IS NOT NULL
              AND lock NOT IN (SELECT lock FROM {jobs} WHERE status = 'doing' AND lock IS NOT NULL)
            ORDER BY lock, priority DESC, id) first_of_lock
    ) startable WHERE {ours}"""

    def last_event(job: str, types: str) -> str:
        return f"(SELECT max(at) FROM {events} WHERE job_id = {job} AND type IN ({types}))"

    first_unscheduled = "min(waiting.id) FILTER (WHERE waiting.since IS NULL)"
    queued = last_event(first_unscheduled, "'deferred', 'deferred_for_retry', 'retried'")
    return Layout(
        waiting=f"SELECT id, scheduled_at since FROM {startable} AND (scheduled_at IS NULL OR scheduled_at <= {NOW})",
        oldest=f"least(min(waiting.since), {queued})",
        # A worker stops its heartbeat as soon as it starts to drain, so silence does not mean that it is gone.
        running=f"""SELECT job.id, pod, {last_event("job.id", "'started'")}, false
            FROM {jobs} job LEFT JOIN {workers} worker ON worker.id = worker_id WHERE status = 'doing' AND {ours}""",
        delayed=f"SELECT scheduled_at at FROM {jobs} WHERE status = 'todo' AND {ours}",
        # Events have no index on their time, but the newest have the highest ids.
        finished=f"""SELECT at FROM (SELECT * FROM {events} ORDER BY id DESC LIMIT 2000) event
            WHERE type IN ('succeeded', 'failed', 'aborted', 'deferred_for_retry')
              AND (SELECT {ours} FROM {jobs} job WHERE job.id = job_id)""",
        dead=f"SELECT FROM {jobs} WHERE status = 'failed' AND {ours}",
        optional_columns="NULL::text pod",
    )


def _pg_boss(qualify: Qualify, queues: Queues) -> Layout:
    table = qualify("job")
    jobs = f"FROM {table} job WHERE {among('name', queues)}"
    paused = f"SELECT name FROM {qualify('queue')} WHERE paused_on IS NOT NULL"
    queued = f"{jobs} AND state < 'active' AND NOT blocked AND name NOT IN ({paused})"
    one_at_a_time = "('singleton', 'stately', 'key_strict_fifo')"
    serial = f"SELECT name FROM {qualify('queue')} WHERE policy IN {one_at_a_time}"
    key = "name, coalesce(singleton_key, '')"
    return Layout(
        waiting=f"""
            SELECT greatest(created_on, start_after) since {queued} AND start_after <= {NOW} AND name NOT IN ({serial})
            UNION ALL
            SELECT min(greatest(created_on, start_after)) {queued} AND start_after <= {NOW}
              AND name = ANY(ARRAY({serial}))
            GROUP BY name, singleton_key HAVING ({key}) NOT IN (
                SELECT {key} {jobs} AND (state = 'active' OR state = 'failed' AND policy = 'key_strict_fifo'))""",
        running=f"SELECT id, NULL, started_on, false {jobs} AND state = 'active'",
        delayed=f"SELECT start_after at {queued}",
        finished=f"SELECT completed_on at {jobs} AND state <> 'cancelled'",
        dead=f"SELECT {jobs} AND state = 'failed'",
        paused=_all_paused(queues, paused),
        redelivery_seconds=f"""(
            SELECT min(coalesce(expire_seconds, extract(epoch FROM expire_in))) {jobs} AND state = 'active')""",
        optional_columns="false blocked, NULL paused_on, NULL::int expire_seconds, NULL::interval expire_in",
    )


def _river(qualify: Qualify, queues: Queues) -> Layout:
    jobs = f"FROM {qualify('river_job')} WHERE {among('queue', queues)}"
    paused = f"SELECT name FROM {qualify('river_queue')} WHERE paused_at IS NOT NULL"
    # Only a live client makes a due job available, so a pool at zero must wake for the other two states as well.
    queued = f"{jobs} AND state IN ('available', 'scheduled', 'retryable') AND queue NOT IN ({paused})"
    return Layout(
        waiting=f"SELECT greatest(created_at, scheduled_at) since {queued} AND scheduled_at <= {NOW}",
        running=f"SELECT id, attempted_by[cardinality(attempted_by)], attempted_at, false {jobs} AND state = 'running'",
        delayed=f"SELECT scheduled_at at {queued}",
        finished=f"SELECT finalized_at at {jobs} AND state IN ('completed', 'discarded')",
        dead=f"SELECT {jobs} AND state = 'discarded'",
        paused=_all_paused(queues, paused),
    )


def _oban(qualify: Qualify, queues: Queues) -> Layout:
    jobs = f"FROM {qualify('oban_jobs')} WHERE {among('queue', queues)}"
    queued = f"{jobs} AND state IN ('available', 'scheduled', 'retryable')"
    return Layout(
        waiting=f"SELECT greatest(inserted_at, scheduled_at) since {queued} AND scheduled_at <= {NOW}",
        running=f"SELECT id, attempted_by[1], attempted_at, false {jobs} AND state = 'executing'",
        delayed=f"SELECT scheduled_at at {queued}",
        finished=f"SELECT completed_at at {jobs} AND state = 'completed'",
        dead=f"SELECT {jobs} AND state = 'discarded'",
    )


def _solid_queue(qualify: Qualify, queues: Queues) -> Layout:
    def table(name: str) -> str:
        return qualify(f"solid_queue_{name}")

    matches = [
        f"starts_with(queue_name, {literal(name[:-1])})" if name.endswith("*") else among("queue_name", [name])
        for name in queues or ()
    ]
    ours = f"({' OR '.join(matches) or 'true'})"
    paused = f"SELECT queue_name FROM {table('pauses')}"
    served = f"{ours} AND queue_name NOT IN ({paused})"
    scheduled = f"FROM {table('scheduled_executions')} WHERE {served}"
    with_job = f"execution JOIN {table('jobs')} job ON job.id = job_id AND {ours}"
    return Layout(
        waiting=f"""SELECT created_at since FROM {table("ready_executions")} WHERE {served}
            UNION ALL SELECT scheduled_at {scheduled} AND scheduled_at <= {NOW}""",
        running=f"""SELECT job_id, hostname, execution.created_at,
                coalesce(last_heartbeat_at < {NOW} - interval '5 min', true)
            FROM {table("claimed_executions")} {with_job}
            LEFT JOIN {table("processes")} process ON process.id = process_id""",
        delayed=f"SELECT scheduled_at at {scheduled}",
        finished=f"SELECT finished_at at FROM {table('jobs')} WHERE {ours}",
        dead=f"SELECT FROM {table('failed_executions')} {with_job}",
        paused=_all_paused(queues, paused),
    )


def _all_paused(queues: Queues, paused: str) -> str:
    return " AND ".join(f"{literal(queue)} IN ({paused})" for queue in queues) if queues else "false"


_PRESETS: dict[Preset, Callable[[Qualify, Queues], Layout]] = {
    "procrastinate": _procrastinate,
    "pgBoss": _pg_boss,
    "river": _river,
    "oban": _oban,
    "solidQueue": _solid_queue,
}
