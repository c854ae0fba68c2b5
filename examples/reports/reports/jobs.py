"""Every change of a job's state. Each is one transaction, together with all that follows from it."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4, uuid5

from psycopg.types.json import Jsonb

from .database import Connection, query, transaction
from .model import HEAD_START, Job, ReportRequest, State, backoff
from .settings import settings

KEY_NAMESPACE = UUID("5b0f6c1e-8a53-4f0b-9d44-7c2e1a9b3d60")
WEBHOOK_ATTEMPTS = 15


class LeaseLost(Exception):
    """The job was cancelled, or given to another worker."""


async def find(tenant: str, id: UUID) -> Job | None:
    return await _one("SELECT * FROM jobs WHERE id = %(id)s AND tenant = %(tenant)s", id=id, tenant=tenant)


async def newest(tenant: str, state: State, before: datetime | None) -> list[Job]:
    statement = """
        SELECT * FROM jobs WHERE tenant = %(tenant)s AND state = %(state)s
        AND created_at < coalesce(%(before)s, 'infinity'::timestamptz) ORDER BY created_at DESC LIMIT 100"""
    return [Job(**row) for row in await query(statement, tenant=tenant, state=state, before=before)]


async def submit(tenant: str, request: ReportRequest, key: str | None) -> Job:
    """The id follows from the key, so the primary key settles which of several equal requests makes the job."""
    id = uuid5(uuid5(KEY_NAMESPACE, tenant), key) if key else uuid4()
    job = await _insert_report(id, tenant, request) or await find(tenant, id)
    assert job
    return job


async def start(ticket: int, worker: str) -> Job | None:
    statement = """
        UPDATE jobs SET state = 'running', attempts = attempts + 1, worker = %(worker)s,
                        started_at = now(), heartbeat_at = now()
        WHERE ticket = %(ticket)s AND state = 'queued' RETURNING *"""
    return await _one(statement, ticket=ticket, worker=worker)


async def heartbeat(job: Job) -> None:
    await _update(job, "heartbeat_at = now()")


async def checkpoint(job: Job, step: int, steps: int, content: bytes) -> None:
    """Save a part of the file together with the fact that its step is done."""
    async with transaction() as db:
        await _update(job, "steps_done = %(done)s, progress = %(share)s", db, done=step + 1, share=(step + 1) / steps)
        statement = "INSERT INTO parts VALUES (%(id)s, %(step)s, %(attempt)s, %(content)s)"
        await query(statement, db, id=job.id, step=step, attempt=job.attempts, content=content)


async def succeed(job: Job, result: dict[str, Any]) -> None:
    await _end(job, "state = 'succeeded', progress = 1, error = NULL, result = %(result)s", result=Jsonb(result))


async def fail(job: Job, error: str, *, permanent: bool = False, most_seconds: float = 600) -> None:
    if permanent or job.attempts >= job.max_attempts:
        await _end(job, "state = 'failed', error = %(error)s", error=error)
    else:
        changes = "state = 'queued', ticket = NULL, error = %(error)s, not_before = now() + %(wait)s"
        await _update(job, changes, error=error, wait=backoff(job.attempts, settings.backoff_seconds, most_seconds))


async def cancel(id: UUID) -> Job | None:
    """A worker that runs the job finds out at its next heartbeat or checkpoint."""
    statement = """
        UPDATE jobs SET state = 'cancelled', ticket = NULL, finished_at = now()
        WHERE id = %(id)s AND state IN ('queued', 'running') RETURNING *"""
    async with transaction() as db:
        if job := await _one(statement, db, id=id):
            await _queue_webhook(job, db)
        return job


async def retry(id: UUID) -> Job | None:
    statement = """
        UPDATE jobs SET state = 'queued', max_attempts = attempts + %(more)s, finished_at = NULL
        WHERE id = %(id)s AND state = 'failed' RETURNING *"""
    return await _one(statement, id=id, more=settings.max_attempts)


async def _end(job: Job, changes: str, **values: Any) -> None:
    async with transaction() as db:
        if job.request.get("repeat") and not job.next_id:
            job = await _update(job, "next_id = %(next)s", db, next=uuid5(job.id, "next"))
            await _insert_report(uuid5(job.id, "next"), job.tenant, ReportRequest(**job.request), db)
        await _queue_webhook(await _update(job, f"{changes}, ticket = NULL, finished_at = now()", db, **values), db)


async def _queue_webhook(ended: Job, db: Connection) -> None:
    """A delivery is a job too, so it has the same retries and ends among the same dead letters."""
    tenant = settings.tenants.get(ended.tenant)
    if tenant and tenant.webhook and ended.queue != "webhooks":
        id = uuid5(ended.id, f"{ended.state} after {ended.attempts}")
        event = {"type": f"report.{ended.state}", "data": ended.model_dump(mode="json")}
        await _insert(id, ended.tenant, "webhooks", event, datetime.now(UTC), 0, WEBHOOK_ATTEMPTS, db)


async def _insert_report(id: UUID, tenant: str, request: ReportRequest, db: Connection | None = None) -> Job | None:
    body, due_at = request.model_dump(mode="json"), request.due_at(datetime.now(UTC))
    return await _insert(id, tenant, request.queue, body, due_at, request.priority, settings.max_attempts, db)


async def _insert(
    id: UUID, tenant: str, queue: str, body: object, due: datetime, priority: int, most: int, db: Connection | None
) -> Job | None:
    statement = """
        INSERT INTO jobs (id, tenant, queue, request, max_attempts, due_at, not_before, rank)
        VALUES (%(id)s, %(tenant)s, %(queue)s, %(body)s, %(most)s, %(due)s, %(due)s, %(rank)s)
        ON CONFLICT (id) DO NOTHING RETURNING *"""
    rank = due - priority * HEAD_START
    return await _one(statement, db, id=id, tenant=tenant, queue=queue, body=Jsonb(body), most=most, due=due, rank=rank)


async def _update(job: Job, changes: str, db: Connection | None = None, **values: Any) -> Job:
    """Change a running job, unless the attempt that `job` describes is over."""
    statement = f"""
        UPDATE jobs SET {changes}
        WHERE id = %(id)s AND state = 'running' AND attempts = %(attempts)s RETURNING *"""
    if updated := await _one(statement, db, id=job.id, attempts=job.attempts, **values):
        return updated
    raise LeaseLost


async def _one(statement: str, db: Connection | None = None, **values: Any) -> Job | None:
    return next((Job(**row) for row in await query(statement, db, **values)), None)
