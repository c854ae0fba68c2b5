"""The work itself: a tenant's ledger as a CSV file, a month at a time. Replace this file with your own job."""

import asyncio
import codecs
import csv
import hashlib
import io
from collections.abc import AsyncIterator
from datetime import date
from typing import Any

from . import jobs
from .database import query
from .model import Job, Permanent, ReportRequest
from .settings import settings

HEADER = codecs.BOM_UTF8 + b"report,day,description,amount\r\n"  # Without the mark, Excel misreads accents.
ENTRIES = "FROM ledger WHERE tenant = %(tenant)s AND day >= %(first)s AND day < %(last)s + interval '1 month'"


async def write(job: Job) -> dict[str, Any]:
    request = ReportRequest(**job.request)
    months = request.months(job.due_at)
    if not await query(f"SELECT 1 {ENTRIES} LIMIT 1", tenant=job.tenant, first=months[0], last=months[-1]):
        raise Permanent(f"the ledger has no entries for {request.period}")

    for step in range(job.steps_done, len(months)):
        content = await render(job, months[step])
        await jobs.checkpoint(job, step, len(months), content if step else HEADER + content)

    digest, size = hashlib.sha256(), 0
    async for part in read(job):
        digest.update(part)
        size += len(part)
    return {"url": f"/reports/{job.id}/file", "bytes": size, "sha256": digest.hexdigest()}


async def render(job: Job, month: date) -> bytes:
    await asyncio.sleep(settings.seconds_per_month)
    entries = await query(f"SELECT * {ENTRIES} ORDER BY day, id", tenant=job.tenant, first=month, last=month)
    title, text = as_text(job.request["title"]), io.StringIO()
    rows = ([title, entry["day"], as_text(entry["description"]), entry["amount"]] for entry in entries)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()


async def read(job: Job) -> AsyncIterator[bytes]:
    statement, step = "SELECT content FROM parts WHERE job_id = %(id)s AND step = %(step)s", 0
    while parts := await query(statement, id=job.id, step=step):
        yield parts[0]["content"]
        step += 1


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
