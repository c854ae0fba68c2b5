"""Jobs in PostgreSQL tables. A reading is one SELECT, in a read-only transaction."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import orjson

from workerpool.api.sources.postgres import Postgres
from workerpool.sizing.sample import Sample
from workerpool.sources.postgres.layouts import layout_of
from workerpool.sources.postgres.link import SCHEMES, PostgresLink, TooSlowError
from workerpool.sources.postgres.readings import Tally, sample_of, tally
from workerpool.sources.postgres.statement import statement
from workerpool.sources.reader import Context, Read

DATABASE_SHARE = 0.1
"""A slow statement is run less often, so that it takes about this share of one database process."""
LONGEST_REST_SECONDS = 10


@asynccontextmanager
async def open_reader(spec: Postgres, context: Context) -> AsyncIterator[Read]:
    async with context.links.share(PostgresLink, context.endpoint(spec, SCHEMES)) as link:
        yield _Reader(statement(layout_of(spec)), link).read


class _Reader:
    def __init__(self, sql: str, link: PostgresLink) -> None:
        self._sql = sql
        self._link = link
        self._tally: Tally | None = None
        self._resting: tuple[float, Sample | TooSlowError] | None = None

    async def read(self) -> Sample:
        if self._resting and time.monotonic() < self._resting[0]:
            if isinstance(last := self._resting[1], Sample):
                return last
            raise last.with_traceback(None)
        try:
            reading = orjson.loads(await self._link.fetch(self._sql))
        except TooSlowError as error:
            self._resting = (time.monotonic() + LONGEST_REST_SECONDS, error)
            raise
        rest = min(math.floor(reading["took"] / DATABASE_SHARE), LONGEST_REST_SECONDS)
        self._tally = tally(self._tally, reading)
        sample = sample_of(reading, self._tally, lag_seconds=rest)
        self._resting = (time.monotonic() + rest, sample)
        return sample
