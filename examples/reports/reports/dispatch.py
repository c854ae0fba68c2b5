"""Hands jobs to procrastinate as quotas allow, and takes back those of dead workers.

It runs in every replica of the API, because the pools may have no pod.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import timedelta

from . import jobs
from .database import query, tickets, transaction
from .model import QUEUES, Job
from .settings import settings

log = logging.getLogger(__name__)

ADMISSIBLE = """
    SELECT id, queue FROM unnest(%(tenants)s::text[], %(quotas)s::int[]) AS t (name, quota),
                          unnest(%(queues)s::text[]) AS q (name),
    LATERAL (
        SELECT id, queue, rank FROM jobs
        WHERE stage = 'held' AND tenant = t.name AND queue = q.name AND rank <= now() AND not_before <= now()
        ORDER BY rank
        LIMIT greatest(0, quota - (
            SELECT count(*) FROM jobs WHERE stage IN ('queued', 'running') AND tenant = t.name AND queue = q.name))
        FOR UPDATE SKIP LOCKED
    ) due ORDER BY rank"""


async def admit(tenants: Iterable[str] = settings.tenants) -> None:
    """Give tickets to the best jobs that are due. Tickets are served in order, so busy tenants take turns."""
    quotas = {name: settings.tenants[name].quota for name in tenants if name in settings.tenants}
    async with transaction(lock="admit") as db:
        await db.execute("SET LOCAL jit = off")  # The planner cannot see how small the LIMIT is.
        for job in await query(ADMISSIBLE, db, tenants=list(quotas), quotas=list(quotas.values()), queues=QUEUES):
            ticket = await tickets.configure_task("attempt", queue=job["queue"], connection=db).defer_async()
            statement = "UPDATE jobs SET ticket = %(ticket)s, admitted_at = now() WHERE id = %(id)s"
            await query(statement, db, ticket=ticket, id=job["id"])


async def recover() -> None:
    lease = timedelta(seconds=settings.lease_seconds)
    for row in await query("SELECT * FROM jobs WHERE stage = 'running' AND heartbeat_at < now() - %(t)s", t=lease):
        with suppress(jobs.LeaseLost):  # Another replica was quicker.
            await jobs.fail(Job(**row), "its worker stopped responding", most_seconds=settings.lease_seconds / 2)
            log.warning("job %s lost its worker %s", row["id"], row["worker"])
    # A worker can also die between claiming a ticket and starting the job. Deleting the ticket makes the job held.
    abandoned = """
        DELETE FROM procrastinate_jobs claimed WHERE status = 'doing'
        AND NOT EXISTS (SELECT FROM jobs WHERE ticket = claimed.id AND state = 'running')
        AND EXISTS (SELECT FROM procrastinate_events WHERE job_id = claimed.id AND type = 'started'
                    AND at < now() - %(lease)s)"""
    await query(abandoned, lease=lease)


async def expire() -> None:
    statement = "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE finished_at < now() - %(keep)s LIMIT 10000)"
    await query(statement, keep=timedelta(days=settings.keep_days))


async def run() -> None:
    await asyncio.gather(_every(0.5, admit), _every(settings.lease_seconds / 10, recover), _every(60, expire))


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except Exception:
            log.exception("%s failed, and will be tried again", chore.__name__)
        await asyncio.sleep(seconds)
