"""Waiting for a source to say something, on a machine that may stall."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from workerpool.controller.polling import READ_TIMEOUT_SECONDS
from workerpool.sources.errors import SourceError


async def read_in_time(read):
    async with asyncio.timeout(READ_TIMEOUT_SECONDS):
        return await read()


async def eventually(read, wanted, what, seconds=90):
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            last = await read_in_time(read)
        except (SourceError, TimeoutError) as error:
            last = error
        if wanted(last):
            return last
        await asyncio.sleep(0.25)
    pytest.fail(f"it never came true that {what}; the last reading was {last!r}")


def is_sample(reading):
    return not isinstance(reading, Exception)


async def until(read, wanted, what="a sample is as wanted"):
    return await eventually(read, lambda last: is_sample(last) and wanted(last), what)


@asynccontextmanager
async def in_thread(manager):
    await asyncio.to_thread(manager.__enter__)
    try:
        yield
    finally:
        await asyncio.to_thread(manager.__exit__, None, None, None)
