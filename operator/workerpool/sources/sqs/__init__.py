"""An Amazon SQS queue. No message is ever received: that would hide it, and count towards its dead-lettering."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import orjson
from yarl import URL

from workerpool.api.sources.sqs import Sqs
from workerpool.api.units import format_time, parse_time
from workerpool.sizing.sample import Sample
from workerpool.sources.errors import SourceError
from workerpool.sources.http_link import SCHEMES
from workerpool.sources.pacing import every
from workerpool.sources.reader import Context, Read
from workerpool.sources.sqs import history
from workerpool.sources.sqs.identity import Identity, identity_of
from workerpool.sources.sqs.link import AwsLink
from workerpool.sources.sqs.services import Services, services_of

READ_EVERY_SECONDS = 5
EXTRAS_EVERY_SECONDS = 60
EXTRAS_TIMEOUT_SECONDS = 2
LAG_SECONDS = 60
"""SQS's counts can take this long to settle."""


@asynccontextmanager
async def open_reader(spec: Sqs, context: Context) -> AsyncIterator[Read]:
    endpoint = context.endpoint(spec, SCHEMES)
    services = services_of(endpoint, spec.region)
    async with context.links.share(AwsLink, replace(endpoint, url=services.sqs)) as link:
        queue = services.sqs.with_path(endpoint.url.path)
        reader = _Reader(spec, queue, services, link, identity_of(spec, context, services, link))
        yield every(READ_EVERY_SECONDS, reader.read)


class _Reader:
    def __init__(self, spec: Sqs, queue: URL, services: Services, link: AwsLink, identity: Identity) -> None:
        self._spec = spec
        self._queue = queue
        self._services = services
        self._link = link
        self._identity = identity
        self._history: history.History = {}
        self._attributes: dict[str, str] = {}
        self._dead_letters: int | None = None
        self._service_seconds: float | None = None
        self._read_extras = every(EXTRAS_EVERY_SECONDS, self._extras)

    async def read(self) -> Sample:
        self._attributes = await self._link.queue_attributes(self._services, await self._identity(), self._queue)
        waiting = _count(self._attributes, "ApproximateNumberOfMessages")
        running = _count(self._attributes, "ApproximateNumberOfMessagesNotVisible")
        self._history = history.record(self._history, running, _minute())
        await self._read_extras()
        fifo = self._queue.name.endswith(".fifo")
        return Sample(
            waiting=waiting,
            running=running,
            dead_letters=self._dead_letters,
            service_seconds=self._service_seconds,
            most_jobs_at_once=history.fifo_limit(self._history, _minute()) if fifo else None,
            redelivery_seconds=_count(self._attributes, "VisibilityTimeout"),
            lag_seconds=LAG_SECONDS,
        )

    async def _extras(self) -> None:
        """A pool can be sized without these, so a policy that leaves them out is no failure."""
        self._dead_letters = None
        with suppress(TimeoutError):
            async with asyncio.timeout(EXTRAS_TIMEOUT_SECONDS):
                await asyncio.gather(self._count_dead_letters(), self._time_jobs(), return_exceptions=True)

    async def _count_dead_letters(self) -> None:
        if policy := self._attributes.get("RedrivePolicy"):
            queue = self._queue.with_name(orjson.loads(policy)["deadLetterTargetArn"].rpartition(":")[2])
            attributes = await self._link.queue_attributes(self._services, await self._identity(), queue)
            self._dead_letters = _count(attributes, "ApproximateNumberOfMessages")

    async def _time_jobs(self) -> None:
        minute = _minute()
        if not self._spec.cloud_watch or not history.peak_since(self._history, minute - 2 * history.SETTLING_MINUTES):
            return
        fields = {
            "Action": "GetMetricStatistics",
            "Version": "2010-08-01",
            "Namespace": "AWS/SQS",
            "MetricName": "NumberOfMessagesDeleted",
            "Dimensions.member.1.Name": "QueueName",
            "Dimensions.member.1.Value": self._queue.name,
            "Statistics.member.1": "Sum",
            "Period": "60",
            "StartTime": format_time(60 * min(self._history)),
            "EndTime": format_time(60 * (minute + 1)),
        }
        reply = await self._link.query(self._services, "monitoring", await self._identity(), fields)
        deleted = {
            int(parse_time(point.findtext("{*}Timestamp", "")) // 60): float(point.findtext("{*}Sum", ""))
            for point in reply.iterfind(".//{*}Datapoints/{*}member")
        }
        self._service_seconds = history.service_seconds(self._history, deleted, minute) or self._service_seconds


def _minute() -> int:
    return int(time.time() // 60)


def _count(attributes: dict[str, str], name: str) -> int:
    text = str(attributes.get(name))
    if not text.isdecimal() or len(text) > 15:
        raise SourceError("BadReply", f"the queue's {name} is missing or is not a count: is this SQS?")
    return int(text)
