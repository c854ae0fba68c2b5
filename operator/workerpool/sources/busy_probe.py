"""Asks a pool's own pods how many jobs they hold."""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from yarl import URL

from workerpool.api.busy_probe import BusyProbe
from workerpool.sizing.sample import Holder, Sample
from workerpool.sources.http_link import new_session, read_capped
from workerpool.sources.reader import Context, Read

ASK_EVERY_SECONDS = 2
PODS_A_SECOND = 100
"""A larger pool is asked less often."""
MOST_BYTES = 2**20
TIMEOUT = aiohttp.ClientTimeout(sock_connect=1, sock_read=2, total=30)


@asynccontextmanager
async def ask_pods_too(read: Read, probe: BusyProbe, context: Context) -> AsyncIterator[Read]:
    """The pods are asked in the background, so that one that hangs never holds up a reading."""
    answers: dict[str, int] = {}
    interval: float = ASK_EVERY_SECONDS

    async def keep_asking(session: aiohttp.ClientSession) -> None:
        nonlocal answers, interval
        while True:
            pods = {name: ip for name, ip in context.pods().items() if ip and context.network.permits(ip)}
            counts = await asyncio.gather(*(_ask(session, probe, ip) for ip in pods.values()))
            answers = {name: jobs for name, jobs in zip(pods, counts, strict=True) if jobs is not None}
            interval = max(ASK_EVERY_SECONDS, len(pods) / PODS_A_SECOND)
            await asyncio.sleep(interval)

    async def read_with_answers() -> Sample:
        return with_answers(await read(), answers, context.pods(), interval)

    async with new_session(limit=64) as session:
        asking = asyncio.create_task(keep_asking(session))
        try:
            yield read_with_answers
        finally:
            asking.cancel()


async def _ask(session: aiohttp.ClientSession, probe: BusyProbe, ip: str) -> int | None:
    path, _, query = probe.path.partition("?")
    url = URL.build(scheme="http", host=ip, port=probe.port, path=path, query_string=query)
    try:
        async with session.get(url, allow_redirects=False, timeout=TIMEOUT) as response:
            body = await read_capped(response, MOST_BYTES) if response.status == 200 else None
    except (aiohttp.ClientError, OSError):
        return None
    return jobs_in(body.decode(errors="replace"), probe.metric) if body else None


def jobs_in(answer: str, metric: str | None) -> int | None:
    """A bare number, or the sum of a Prometheus metric's series. None for anything else."""
    try:
        if metric is None:
            values = [float(answer)]
        else:
            lines = re.findall(rf"^{re.escape(metric)}[{{\s].*$", answer, re.MULTILINE)
            families = text_string_to_metric_families("\n".join(lines))
            values = [float(sample.value) for family in families for sample in family.samples]
    except (ValueError, OverflowError):
        return None
    return math.ceil(sum(values)) if values and 0 <= sum(values) < 1e9 else None


def with_answers(sample: Sample, answers: Mapping[str, int], pods: Mapping[str, object], age_seconds: float) -> Sample:
    """The pods' word on who is busy replaces the broker's. A pod that gave no answer is unknown, not idle."""
    holders = tuple(Holder(name, jobs) for name, jobs in answers.items() if name in pods)
    sample = replace(sample, holders=holders, lists_idle=True, lag_seconds=max(sample.lag_seconds, age_seconds))
    if sample.running is not None:
        return sample
    running = sum(holder.jobs for holder in holders)
    if not sample.waiting:
        # Only the pods know what runs, so one that is silent may be busy. Beside a backlog it may be starting.
        running += sum(1 for name, ip in pods.items() if ip and name not in answers)
    # A consumer group's lag counts the jobs that are running too.
    waiting = max(0, sample.waiting - running) if sample.partitions else sample.waiting
    return replace(sample, waiting=waiting, running=running)
