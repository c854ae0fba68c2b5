"""The operator's cache of one kind of object, filed by pool."""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from workerpool.api.names import Json, Key
from workerpool.cluster.client import Client, Resource

V = TypeVar("V")

TOMBSTONE_SECONDS = 300
"""As long as the API server lets a list take."""

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Entry:
    pool: Key
    uid: str
    version: int


class Store(Generic[V]):
    """Watch events, lists and the answers to our own writes all land here; the newest version of an object wins."""

    def __init__(
        self,
        resource: Resource,
        selector: str,
        *,
        pool_name: Callable[[Json], str],
        parse: Callable[[Json], V | None],
        changed: Callable[[Key, V | None, V | None], None],
    ) -> None:
        self.resource = resource
        self.selector = selector
        self._pool_name = pool_name
        self._parse = parse
        self._changed = changed
        self._entries: dict[Key, _Entry] = {}
        self._values: dict[Key, dict[str, V]] = {}
        self._tombstones: OrderedDict[str, tuple[int, float]] = OrderedDict()
        """The version at which each object went, and when. A list or the answer to a write may come after that."""

    def of(self, pool: Key) -> Collection[V]:
        values = self._values.get(pool)
        return values.values() if values else ()

    def put(self, body: Json) -> None:
        metadata = body["metadata"]
        key, version = Key(metadata["namespace"], metadata["name"]), int(metadata["resourceVersion"])
        if (tombstone := self._tombstones.get(metadata["uid"])) and tombstone[0] >= version:
            return
        pool = Key(key.namespace, self._pool_name(body))
        if known := self._entries.get(key):
            if known.version >= version:
                return
            if (known.pool, known.uid) != (pool, metadata["uid"]):
                self.forget(key)
        self._entries[key] = _Entry(pool, metadata["uid"], version)
        try:
            self._file(pool, key.name, self._parse(body))
        except Exception:  # One tenant's odd object must not stop the operator for all.
            log.exception("cannot make sense of %s %s", self.resource.plural, key)

    def deleted(self, body: Json) -> None:
        metadata = body["metadata"]
        key = Key(metadata["namespace"], metadata["name"])
        self._bury(metadata["uid"], int(metadata["resourceVersion"]))
        if (known := self._entries.get(key)) and known.uid == metadata["uid"]:
            self.forget(key)

    def forget(self, key: Key) -> None:
        if known := self._entries.pop(key, None):
            self._file(known.pool, key.name, None)

    async def resync(self, client: Client, namespaces: Sequence[str]) -> None:
        """A watch that expires never reports the deletions that it missed, so only a list can find them."""
        for namespace in namespaces or [""]:
            missing = {key for key in self._entries if namespace in ("", key.namespace)}
            async for page in client.pages(self.resource, namespace, self.selector):
                for body in page.items:
                    missing.discard(Key(body["metadata"]["namespace"], body["metadata"]["name"]))
                    self.put(body)
            for key in missing:
                if (known := self._entries.get(key)) and known.version <= page.version:
                    self._bury(known.uid, page.version)
                    self.forget(key)

    def _bury(self, uid: str, version: int) -> None:
        now = time.monotonic()
        self._tombstones[uid] = (version, now)
        self._tombstones.move_to_end(uid)
        while next(iter(self._tombstones.values()))[1] < now - TOMBSTONE_SECONDS:
            self._tombstones.popitem(last=False)

    def _file(self, pool: Key, name: str, value: V | None) -> None:
        values = self._values.setdefault(pool, {})
        before = values.get(name)
        if value is not None:
            values[name] = value
        else:
            values.pop(name, None)
            if not values:
                del self._values[pool]
        if value != before:
            self._changed(pool, before, value)
