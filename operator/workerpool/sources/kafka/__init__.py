"""A Kafka consumer group's lag. The operator never joins the group, and never fetches a record."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from aiokafka import errors
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment
from aiokafka.protocol.admin import DescribeGroupsRequest
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest

from workerpool.api.sources.kafka import Kafka
from workerpool.sizing.sample import Sample
from workerpool.sources.errors import SourceError
from workerpool.sources.kafka.lag import Member, Offsets, Partition, sample_of
from workerpool.sources.kafka.link import SCHEMES, Address, KafkaEndpoint, KafkaLink
from workerpool.sources.pacing import every
from workerpool.sources.reader import Context, Read

READ_EVERY_SECONDS = 2
METADATA_SECONDS = 30
EARLIEST, LATEST = -2, -1


@asynccontextmanager
async def open_reader(spec: Kafka, context: Context) -> AsyncIterator[Read]:
    endpoint = KafkaEndpoint(**vars(context.endpoint(spec, SCHEMES)), sasl_mechanism=spec.sasl_mechanism)
    others = [(host.strip("[]"), int(port)) for host, _, port in (each.rpartition(":") for each in spec.other_brokers)]
    async with context.links.share(KafkaLink, endpoint) as link:
        yield every(READ_EVERY_SECONDS, _Reader(spec, link, [(endpoint.host, endpoint.url.port or 0), *others]).read)


@dataclass(frozen=True)
class _Routes:
    coordinator: Address
    leaders: dict[Address, list[Partition]]
    found_at: float


class _Reader:
    def __init__(self, spec: Kafka, link: KafkaLink, bootstrap: list[Address]) -> None:
        self._spec = spec
        self._link = link
        self._bootstrap = bootstrap
        self._routes: _Routes | None = None
        self._caught_up: tuple[Offsets, Sample] | None = None

    async def read(self) -> Sample:
        routes, self._routes = self._routes, None  # After any failure they are looked up again.
        if not routes or time.monotonic() - routes.found_at > METADATA_SECONDS:
            routes, self._caught_up = await self._find_routes(), None
        sample = await self._measure(routes)
        self._routes = routes
        return sample

    async def _measure(self, routes: _Routes) -> Sample:
        if self._caught_up and self._caught_up[0] == await self._offsets(routes, LATEST):
            return self._caught_up[1]
        # Commits are read first, so that none can be past the end that is read.
        committed = await self._committed(routes)
        starts, ends, members = await asyncio.gather(
            self._offsets(routes, EARLIEST), self._offsets(routes, LATEST), self._members(routes.coordinator)
        )
        sample = sample_of(committed, starts, ends, members, from_earliest=self._spec.offset_reset == "earliest")
        self._caught_up = None if sample.waiting else (ends, sample)
        return sample

    async def _find_routes(self) -> _Routes:
        metadata, found = await self._ask_bootstrap()
        _check(found.error_code, f'group "{self._spec.group}"')
        brokers = {node: (host, port) for node, host, port, *_ in metadata.brokers}
        described = {topic: (code, partitions) for code, topic, *_, partitions in metadata.topics}
        leaders = defaultdict(list)
        for topic in dict.fromkeys(self._spec.topics):
            code, partitions = described[topic]
            _check(code, f'topic "{topic}"')
            for _, number, leader, *_ in partitions:
                if leader not in brokers:
                    raise SourceError("Unreachable", f'a partition of topic "{topic}" has no leader')
                leaders[brokers[leader]].append((topic, number))
        return _Routes((found.host, found.port), dict(leaders), time.monotonic())

    async def _ask_bootstrap(self) -> tuple[Any, Any]:
        """A server that fails or hangs goes to the back, so that the next reading starts with another."""
        failures = []
        for _ in self._bootstrap:
            address = self._bootstrap.pop(0)
            self._bootstrap.append(address)
            try:
                topics = MetadataRequest(list(self._spec.topics), allow_auto_topic_creation=False)
                metadata = await self._link.send(address, topics)
                found = await self._link.send(address, FindCoordinatorRequest(self._spec.group, 0))
            except SourceError as error:
                failures.append(error)
            else:
                self._bootstrap.insert(0, self._bootstrap.pop())
                return metadata, found
        raise failures[0]

    async def _committed(self, routes: _Routes) -> Offsets:
        partitions = _by_topic(each for led in routes.leaders.values() for each in led)
        reply = await self._link.send(routes.coordinator, OffsetFetchRequest(self._spec.group, partitions))
        _check(getattr(reply, "error_code", 0), f'group "{self._spec.group}"')
        return {
            (topic, number): offset
            for topic, numbers in reply.topics
            for number, offset, _, code in numbers
            if _check(code, f'group "{self._spec.group}" and its topics')
        }

    async def _offsets(self, routes: _Routes, which: int) -> Offsets:
        def request(led: list[Partition]) -> OffsetRequest:
            return OffsetRequest(-1, 0, [(topic, [(n, which) for n in numbers]) for topic, numbers in _by_topic(led)])

        replies = await asyncio.gather(*(self._link.send(at, request(led)) for at, led in routes.leaders.items()))
        return {
            (topic, number): offset
            for reply in replies
            for topic, numbers in reply.topics
            for number, code, _, offset in numbers
            if _check(code, "the topics")
        }

    async def _members(self, coordinator: Address) -> list[Member] | None:
        """Unknown during a rebalance, and for a group on the newer consumer protocol."""
        request = DescribeGroupsRequest([self._spec.group])
        if not self._link.supports(coordinator, request):
            return None
        ((code, _, state, protocol, _, members, *_),) = (await self._link.send(coordinator, request)).groups
        if code or (state, protocol) != ("Stable", "consumer"):
            return None
        return [
            (f"{client} {host}", ConsumerProtocolMemberAssignment.decode(assignment).partitions() if assignment else ())
            for _, client, host, _, assignment in members
        ]


def _by_topic(partitions: Iterable[Partition]) -> list[tuple[str, list[int]]]:
    numbers = defaultdict(list)
    for topic, number in partitions:
        numbers[topic].append(number)
    return list(numbers.items())


def _check(code: int, what: str) -> bool:
    error = errors.for_code(code)
    if error in (errors.TopicAuthorizationFailedError, errors.GroupAuthorizationFailedError):
        raise SourceError("AccessDenied", f"the user may not describe {what}: grant it the documented ACLs")
    if error in (errors.UnknownTopicOrPartitionError, errors.InvalidTopicError):
        raise SourceError("QueueMissing", f"Kafka does not know {what}: check the name, or create it")
    if code:
        raise SourceError("Unreachable", f"Kafka cannot describe {what} just now ({error.__name__})")
    return True
