"""An ordinary procrastinate worker. Its jobs sleep, and log their start and end in the table `runs`."""

import asyncio
import os

import procrastinate

app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=os.environ["DATABASE_URL"], min_size=1))


@app.task(name="sleep")
async def sleep(seconds):
    await asyncio.sleep(seconds)


@app.task(name="hold", pass_context=True)
async def hold(context):
    """Runs until its row in `runs` says that it may end."""
    query, job = app.connector.execute_query_one_async, context.job.id
    run = await query("INSERT INTO runs VALUES (%(job)s, %(pod)s) RETURNING id", job=job, pod=os.environ["PGAPPNAME"])
    while not await app.connector.execute_query_all_async(  # noqa: ASYNC110
        "UPDATE runs SET ended = true WHERE id = %(id)s AND may_end RETURNING id", **run
    ):
        await asyncio.sleep(1)


app.run_worker(concurrency=int(os.environ.get("CONCURRENCY", 1)), fetch_job_polling_interval=1)
