"""The real worker, whose reports misbehave as their titles say."""

import asyncio
import os
import signal
import time

from reports import export, worker
from reports.database import query

render = export.render


async def misbehave(job, month):
    match job.request["title"], month.month:
        case "fails once", 4 if job.attempts == 1:
            raise ConnectionError("a secret")
        case "fails twice", _ if job.attempts <= 2:
            raise ConnectionError("a secret")
        case "kills", _:
            os.kill(os.getpid(), signal.SIGKILL)
        case "blocks", _:
            time.sleep(600)  # noqa: ASYNC251
        case "waits", 4:
            while not await query("SELECT 1 FROM ledger WHERE tenant = 'go on'"):  # noqa: ASYNC110
                await asyncio.sleep(0.2)
    return await render(job, month)


export.render = misbehave
asyncio.run(worker.main())
