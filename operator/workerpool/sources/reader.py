"""What a source module provides, and what it is given."""

import importlib
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from workerpool.api.connection import Connection, ValueFrom
from workerpool.api.sources import Source
from workerpool.sizing.sample import Sample
from workerpool.sources.endpoint import Endpoint, Network, Scheme, endpoint_of

Read = Callable[[], Awaitable[Sample]]
"""Takes one sample, or raises SourceError. It is called once a second, and cancelled if it hangs."""


class Link(Protocol):
    """A connection that is made on first use, and made again after it breaks."""

    async def close(self) -> None: ...


L = TypeVar("L", bound=Link)


class Links:
    """The operator's broker connections. Each is shared by the pools that need it, and closed after the last."""

    def __init__(self) -> None:
        self._links: dict[Hashable, Any] = {}
        self._users: dict[Hashable, int] = {}

    @asynccontextmanager
    async def share(self, make: Callable[[Endpoint], L], endpoint: Endpoint) -> AsyncIterator[L]:
        key = (make, endpoint)
        if key not in self._links:
            self._links[key] = make(endpoint)
        self._users[key] = self._users.get(key, 0) + 1
        try:
            yield self._links[key]
        finally:
            self._users[key] -= 1
            if not self._users[key]:
                del self._users[key]
                await self._links.pop(key).close()


@dataclass(frozen=True)
class Context:
    network: Network = field(default_factory=Network)
    values: Mapping[ValueFrom, str] = field(default_factory=dict, repr=False)
    """The content of each Secret or ConfigMap key that the source names."""
    links: Links = field(default_factory=Links)
    may_use_own_identity: bool = False
    """Whether this pool may act with the operator's own cloud credentials."""
    pods: Callable[[], Mapping[str, str | None]] = dict
    """The IP address of each of the pool's pods, by name."""

    def endpoint(self, connection: Connection, schemes: Mapping[str, Scheme]) -> Endpoint:
        return endpoint_of(connection, self.values, self.network, schemes)


def open_reader(source: Source, context: Context) -> AbstractAsyncContextManager[Read]:
    """A kind's module, and so its client library, is imported only when a pool uses it."""
    module = importlib.import_module(f"workerpool.sources.{source.kind}")
    reader: AbstractAsyncContextManager[Read] = module.open_reader(source.settings, context)
    return reader
