"""The one writer of a pool's status and Events."""

import logging

from workerpool.api.names import Json, Key
from workerpool.api.status import Status
from workerpool.cluster.client import JSON_PATCH, POOLS, Client
from workerpool.cluster.events import Recorder
from workerpool.controller import news

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, client: Client, pool: Key, uid: str, published: Status) -> None:
        self._client = client
        self._pool = pool
        self._uid = uid
        self._recorder = Recorder(client, pool, uid)
        self._published_at = 0.0
        self.published = published

    async def publish(self, status: Status, now: float) -> float | None:
        """Returns the seconds until it should be offered again, if it had to be held back."""
        previous = self.published
        status = news.stamp(status, previous, now)
        if status == previous:
            return None
        if (early := self._published_at + news.seconds_between_writes(status, previous) - now) > 0:
            return early
        patch: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": self._uid},
            {"op": "add", "path": "/status", "value": status.model_dump(mode="json", exclude_none=True)},
        ]
        await self._client.request("PATCH", POOLS.path(*self._pool, "status"), patch, content_type=JSON_PATCH)
        self.published, self._published_at = status, now
        for event in news.events(status, previous):
            if not event.reason.startswith("Scaled"):  # Each scaling is logged where it is done.
                level = logging.WARNING if event.warning else logging.INFO
                log.log(level, event.message, extra={"pool": str(self._pool), "reason": event.reason})
            await self._recorder.record(event, now)
        return None
