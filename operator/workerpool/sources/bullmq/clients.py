"""Workers with no `name` leave no mark on their jobs. Their connections show which of them have a free slot."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from workerpool.sizing.sample import Holder
from workerpool.sources.errors import SourceError
from workerpool.sources.redis_link import RedisLink
from workerpool.sources.redis_queues import Snapshots, text

BYTES_A_SECOND = 100_000
"""Listing its clients keeps Redis from other work, so a long list is asked for less often."""
REFUSAL_LASTS_SECONDS = 60

_NAMED_CLIENT = re.compile(rb" addr=\[?(\S+?)\]?:\d+ [^\n]*? name=(\S+) [^\n]*? flags=(\S+) db=(\d+)")


class Client(NamedTuple):
    address: str
    waits_for_a_job: bool


@dataclass(frozen=True)
class Clients:
    workers: Mapping[str, list[Client]]
    """By the connection's name."""
    lasts_seconds: float


class ClientList(Snapshots[Clients | None]):
    def __init__(self, redis: RedisLink) -> None:
        super().__init__()
        self._redis = redis

    async def take(self) -> tuple[Clients | None, float]:
        """None where it is forbidden, as on many hosted services."""
        try:
            (listing,) = await self._redis.run_if_small([("CLIENT", "LIST", "TYPE", "NORMAL")]) or [None]
        except SourceError as error:
            if error.reason != "AccessDenied":
                raise
            listing = None
        if not isinstance(listing, bytes):
            return None, REFUSAL_LASTS_SECONDS
        workers = defaultdict(list)
        for address, name, flags, database in _NAMED_CLIENT.findall(listing):
            if int(database) == self._redis.database:  # Another environment may have a queue of the same name.
                workers[text(name)].append(Client(text(address), b"b" in flags))
        seconds = max(1.0, len(listing) / BYTES_A_SECOND)
        return Clients(workers, seconds), seconds


def holders_by_address(queues: Sequence[tuple[Sequence[Client], int]]) -> list[Holder]:
    """From each queue's workers and its number of running jobs. An address that is left out may or may not be busy.

    A worker that is not waiting for a job is full. One that is waiting has a free slot, and is surely idle only if the
    full ones account for every job.
    """
    jobs: Counter[str] = Counter()
    unsure = set()
    for clients, running in queues:
        full = sum(not client.waits_for_a_job for client in clients)
        for client in clients:
            jobs[client.address] += not client.waits_for_a_job
            if full < running:
                unsure.add(client.address)
    return [Holder(address, held) for address, held in jobs.items() if held or address not in unsure]
