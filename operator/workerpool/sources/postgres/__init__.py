"""Jobs in PostgreSQL tables. A reading is one SELECT, in a read-only transaction."""

import math
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import orjson

from workerpool.api.sources.postgres import Postgres
from workerpool.sizing.sample import Sample
from workerpool.sources.postgres.layouts import layout_of
from workerpool.sources.postgres.link import SCHEMES, PostgresLink, TooSlowError
from workerpool.sources.postgres.readings import Tally, sample_of, tally
from workerpool.sources.postgres.statement import SNAPSHOT, statement
from workerpool.sources.reader import Context, Read

DATABASE_SHARE = 0.1
"""A slow statement is run less often, so that it takes about this share of one database process."""
LONGEST_REST_SECONDS = 10
IDLE_SECONDS = 60
"""An idle queue is counted this seldom, for as long as nothing is committed on its server."""
IDLE_VIEW_SECONDS = 5
"""The same for a user's own table. It may be a view, whose rows can change with the clock alone."""


@asynccontextmanager
async def open_reader(spec: Postgres, context: Context) -> AsyncIterator[Read]:
    async with context.links.share(PostgresLink, context.endpoint(spec, SCHEMES)) as link:
        yield _Reader(statement(layout_of(spec)), link, IDLE_VIEW_SECONDS if spec.table else IDLE_SECONDS).read


class _Reader:
    def __init__(self, sql: str, link: PostgresLink, idle_seconds: float) -> None:
        self._sql = sql
        self._link = link
        self._idle_seconds = idle_seconds
        self._idle: tuple[float, str, Sample] | None = None
        self._tally: Tally | None = None
        self._resting: tuple[float, Sample | TooSlowError] | None = None

    async def read(self) -> Sample:
        if self._resting and time.monotonic() < self._resting[0]:
            if isinstance(last := self._resting[1], Sample):
                return last
            raise last.with_traceback(None)
        if self._idle:
            until, snapshot, sample = self._idle
            if time.monotonic() < until and snapshot == await self._link.fetch(f"SELECT {SNAPSHOT}"):
                return sample
        return await self._count()

    async def _count(self) -> Sample:
        self._idle = None
        try:
            reading = orjson.loads(await self._link.fetch(self._sql))
        except TooSlowError as error:
            self._resting = (time.monotonic() + LONGEST_REST_SECONDS, error)
            raise
        rest = min(math.floor(reading["took"] / DATABASE_SHARE), LONGEST_REST_SECONDS)
        self._tally = tally(self._tally, reading)
        sample = sample_of(reading, self._tally, lag_seconds=rest)
        self._resting = (time.monotonic() + rest, sample)
        if not (sample.waiting or sample.running or sample.due_in_seconds):
            # Pools that started together must not all count at the same moment.
            self._idle = (time.monotonic() + self._idle_seconds * random.uniform(0.5, 1), reading["snapshot"], sample)
        return sample
