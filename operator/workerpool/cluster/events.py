"""Kubernetes Events on a pool."""

import logging
from dataclasses import dataclass

from workerpool.api import names
from workerpool.api.names import Key
from workerpool.api.units import format_time
from workerpool.cluster.client import EVENTS, Client, ClusterError

BURST = 5
REFILL_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Event:
    reason: str
    message: str
    warning: bool = False


class Recorder:
    """Each reason has its own allowance, so that routine scaling cannot crowd out a warning."""

    def __init__(self, client: Client, pool: Key, uid: str) -> None:
        self._client = client
        self._pool = pool
        self._uid = uid
        self._full_again_at: dict[str, float] = {}

    async def record(self, event: Event, now: float) -> None:
        full_again_at = max(self._full_again_at.get(event.reason, 0.0), now) + REFILL_SECONDS
        if full_again_at - now > BURST * REFILL_SECONDS:
            return
        self._full_again_at[event.reason] = full_again_at
        pool = {"apiVersion": names.API_VERSION, "kind": names.KIND, "uid": self._uid, **self._pool._asdict()}
        body = {
            "metadata": {"namespace": self._pool.namespace, "generateName": f"{self._pool.name}-"},
            "involvedObject": pool,
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": event.message[:1024],
            "source": {"component": "workerpool"},
            "firstTimestamp": format_time(now),
            "lastTimestamp": format_time(now),
            "count": 1,
        }
        try:
            await self._client.create(EVENTS, body)
        except ClusterError as error:
            log.debug("an Event was not recorded: %s", error, extra={"pool": str(self._pool)})
