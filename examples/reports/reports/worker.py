"""Runs attempts. procrastinate claims tickets with SKIP LOCKED, and on SIGTERM finishes those that it has."""

import asyncio
import faulthandler
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import psycopg
from procrastinate import JobContext

from . import database, dispatch, export, jobs, webhook
from .model import Job, Permanent, Transient
from .settings import WorkerSettings, settings

log = logging.getLogger(__name__)
options = WorkerSettings()

HEARTBEAT_SECONDS = settings.lease_seconds / 6
GIVE_UP_SECONDS = settings.lease_seconds * 2 / 3
"""A worker that cannot renew a lease stops the job well before anyone else may start it."""


@database.tickets.task(name="attempt", pass_context=True)
async def attempt(context: JobContext) -> None:
    assert context.job.id
    if job := await jobs.start(context.job.id, worker=socket.gethostname()):
        log.info("job %s: attempt %d starts at step %d", job.id, job.attempts, job.steps_done)
        with suppress(jobs.LeaseLost):
            await _run(job)
        await dispatch.admit([job.tenant])


async def _run(job: Job) -> None:
    work = webhook.deliver if job.queue == "webhooks" else export.write
    cap = asyncio.timeout(options.cap_seconds)
    try:
        async with cap, _lease(job):
            result = await work(job)
    except jobs.LeaseLost:
        raise
    except (Permanent, Transient) as error:
        await jobs.fail(job, str(error), permanent=isinstance(error, Permanent))
    except Exception as error:
        if cap.expired():
            await jobs.fail(job, f"it ran for longer than {options.cap_seconds:g} s", permanent=True)
        else:
            log.exception("job %s failed", job.id)
            await jobs.fail(job, f"an internal error ({type(error).__name__})")
    else:
        await jobs.succeed(job, result)


@asynccontextmanager
async def _lease(job: Job) -> AsyncIterator[None]:
    """Send heartbeats for the job, and interrupt it once they no longer count.

    procrastinate's own heartbeat ends at SIGTERM, so by that one a job on a draining pod would look dead.
    """
    clock = asyncio.get_running_loop().time

    async def beat() -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            sent = clock()
            try:
                await jobs.heartbeat(job)
                deadline.reschedule(sent + GIVE_UP_SECONDS)
            except jobs.LeaseLost:
                return deadline.reschedule(sent)
            except psycopg.Error as error:
                log.warning("job %s missed a heartbeat: %s", job.id, error)

    async with asyncio.timeout(GIVE_UP_SECONDS) as deadline:
        beating = asyncio.create_task(beat())
        try:
            yield
        except asyncio.CancelledError:
            if deadline.expired():
                raise jobs.LeaseLost from None
            raise
        finally:
            beating.cancel()


async def _watchdog() -> None:
    """No timeout can interrupt a job that blocks the event loop. End the process then, with a traceback."""
    while True:
        faulthandler.dump_traceback_later(GIVE_UP_SECONDS, exit=True)
        await asyncio.sleep(HEARTBEAT_SECONDS)


async def main() -> None:
    async with database.connected():
        watchdog = asyncio.create_task(_watchdog())
        await database.tickets.run_worker_async(
            queues=options.queues.split(","),
            concurrency=options.concurrency,
            delete_jobs="always",
            # A starting worker deletes the records of silent ones, and a draining one is silent.
            stalled_worker_timeout=24 * 3600,
        )
        watchdog.cancel()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("httpx").setLevel(logging.WARNING)  # It logs addresses, which may hold a token.
    asyncio.run(main())
