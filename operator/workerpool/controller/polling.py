"""Reading a pool's source once a second, through outages and rotated credentials."""

import asyncio
import logging
import random
import time
import traceback
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace

from workerpool.api.busy_probe import BusyProbe
from workerpool.api.connection import ValueFrom, references
from workerpool.api.sources import Source
from workerpool.cluster.children import Children
from workerpool.cluster.client import ClusterError
from workerpool.cluster.values import MissingValueError, read_values
from workerpool.sizing.sample import Sample
from workerpool.sources.busy_probe import ask_pods_too
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context, Read, open_reader

READ_TIMEOUT_SECONDS = 5
BLIP_SECONDS = 4
"""A connection that is back within this time was never reported lost."""
SECRET_REFRESH_SECONDS = 60

log = logging.getLogger(__name__)


class Poller:
    def __init__(self, source: Source, probe: BusyProbe | None, children: Children, context: Context) -> None:
        self._source = source
        self._probe = probe
        self._children = children
        self._context = context
        self._references = tuple(references(source))
        self._values: dict[ValueFrom, str] | None = None
        self._values_read_at = 0.0
        self._values_last = SECRET_REFRESH_SECONDS * random.uniform(0.5, 1)
        self._failing_since: float | None = None
        self._reader = AsyncExitStack()
        self._read: Read | None = None

    async def run(self, deliver: Callable[[Sample | SourceError], None]) -> None:
        try:
            while True:
                if reading := await self._poll():
                    try:
                        deliver(reading)
                    except Exception:
                        log.exception("a reading could not be used", extra={"pool": str(self._children.pool)})
                # Every pool wakes on the same tick, so that those on one broker share a pipeline.
                await asyncio.sleep(1.002 - time.monotonic() % 1)
        finally:
            await self._reader.aclose()

    async def _poll(self) -> Sample | SourceError | None:
        started = time.monotonic()
        try:
            if self._values_are_due(started):
                await self._refresh_values()
            async with asyncio.timeout(READ_TIMEOUT_SECONDS):
                sample = await (self._read or await self._open())()
        except Exception as error:
            failure = self._explain(error)
            self._failing_since = self._failing_since or started
            passing = failure.reason in ("Unreachable", "TimedOut")
            return None if passing and time.monotonic() - self._failing_since < BLIP_SECONDS else failure
        self._failing_since = None
        return sample

    def _values_are_due(self, now: float) -> bool:
        if not self._references:
            return False
        # A failure may well be a rotation, so Secrets are looked at sooner: at first, much sooner.
        patience = min((now - self._failing_since) / 4, 20) if self._failing_since else self._values_last
        return not self._values_read_at or now - self._values_read_at >= patience

    async def _refresh_values(self) -> None:
        self._values_read_at = time.monotonic()
        values = self._values
        try:
            values = await read_values(self._children.client, self._children.pool.namespace, self._references)
        except MissingValueError as error:
            values, self._unavailable = None, SourceError("SecretMissing", str(error))
        except ClusterError:
            # The broker can still be read, with the last credentials, while the API server is away.
            self._unavailable = SourceError("Unreachable", "the source's Secrets cannot be read from the API server")
        if values != self._values:
            self._values, self._read = values, None
            await self._reader.aclose()

    async def _open(self) -> Read:
        if self._references and self._values is None:
            raise SourceError(self._unavailable.reason, self._unavailable.message)
        context = replace(self._context, values=self._values or {}, pods=self._addresses)
        read = await self._reader.enter_async_context(open_reader(self._source, context))
        if self._probe:
            read = await self._reader.enter_async_context(ask_pods_too(read, self._probe, context))
        self._read = read
        return read

    def _addresses(self) -> dict[str, str | None]:
        return {seen.pod.name: seen.ip for seen in self._children.pods()}

    def _explain(self, error: Exception) -> SourceError:
        if isinstance(error, SourceError):
            return error
        if isinstance(error, TimeoutError):
            return SourceError("TimedOut", "the broker did not answer in time: check it, and the network")
        if not self._failing_since:
            # Only where it happened: the exception's own text could quote the broker's reply.
            where = "".join(traceback.format_tb(error.__traceback__))
            log.warning("%s while reading a %s source\n%s", type(error).__name__, self._source.kind, where)
        return SourceError("BadReply", "the broker's answer made no sense: check the kind of source and its version")
