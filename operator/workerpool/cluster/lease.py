"""Leader election: only the holder of a Lease writes."""

import asyncio
import contextlib
import logging
import time
from datetime import UTC, datetime

from workerpool.api.names import Json, Key
from workerpool.cluster.client import LEASES, Client, ClusterError

DURATION_SECONDS = 15
"""How long a standby watches an unchanged Lease before it takes over."""
WRITE_SECONDS = 10
"""How long after a renewal was sent its holder may begin a write."""
GIVE_UP_SECONDS = 14
"""When a write that is still under way is given up, just before a standby could take over."""
RENEW_SECONDS = 2
STANDBY_POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


class LeaseLostError(Exception):
    pass


class Lease:
    def __init__(self, client: Client, key: Key, identity: str) -> None:
        self._client = client
        self._key = key
        self._identity = identity
        self._renewed_at = -float("inf")
        self._has_led = False
        self._seen_version = ""
        self._seen_since = 0.0

    def held(self) -> bool:
        """Judged by the clock, so that a process that was frozen knows as soon as it wakes."""
        return time.monotonic() - self._renewed_at < WRITE_SECONDS

    def seconds_to_write(self) -> float:
        return self._renewed_at + GIVE_UP_SECONDS - time.monotonic() if self.held() else 0.0

    async def acquire(self) -> None:
        announced = None
        while (holder := await self._attempt()) != self._identity:
            if holder and holder != announced:
                log.info("standing by while %s holds lease %s", holder, self._key)
                announced = holder
            await asyncio.sleep(STANDBY_POLL_SECONDS if holder else RENEW_SECONDS)
        log.info("holding lease %s as %s", self._key, self._identity)

    async def keep(self) -> None:
        """Outlasts an API server outage, during which `held` is false. Ends only if another operator takes over."""
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            if (holder := await self._attempt()) not in (None, self._identity):
                self._renewed_at = -float("inf")
                raise LeaseLostError(f"{holder or 'another operator'} has taken over lease {self._key}")

    async def release(self) -> None:
        self._renewed_at = -float("inf")
        with contextlib.suppress(ClusterError, TimeoutError):
            async with asyncio.timeout(RENEW_SECONDS):
                lease = await self._client.get(LEASES, self._key)
                if lease["spec"].get("holderIdentity") == self._identity:
                    await self._replace(lease, {"holderIdentity": ""})

    async def _attempt(self) -> str | None:
        """The holder after one try to take or renew the Lease, or None if that is unknown."""
        try:
            async with asyncio.timeout(2 * RENEW_SECONDS):
                return await self._take_if_free()
        except (ClusterError, TimeoutError) as error:
            if getattr(error, "status", None) != 409:
                log.warning("cannot use lease %s: %s", self._key, str(error) or "no answer in time")
            return None

    async def _take_if_free(self) -> str:
        started = time.monotonic()
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        ours = {"holderIdentity": self._identity, "leaseDurationSeconds": DURATION_SECONDS, "renewTime": now}
        try:
            lease = await self._client.get(LEASES, self._key)
        except ClusterError as error:
            if error.status != 404:
                raise
            # A leader whose Lease was deleted makes it again. Others wait as they would for any holder.
            if self._seen_version and not self.held() and started - self._seen_since < DURATION_SECONDS:
                return ""
            await self._client.create(LEASES, {"metadata": self._key._asdict(), "spec": ours | {"acquireTime": now}})
        else:
            # Expiry is timed by our own clock, from when we last saw a change: nodes' clocks may differ.
            if lease["metadata"]["resourceVersion"] != self._seen_version:
                self._seen_version, self._seen_since = lease["metadata"]["resourceVersion"], time.monotonic()
            holder: str = lease["spec"].get("holderIdentity", "")
            if self._has_led and holder != self._identity:
                return holder  # Even if that one has gone again: what it did is not in our cache.
            if holder not in ("", self._identity) and started - self._seen_since < DURATION_SECONDS:
                return holder
            await self._replace(lease, ours if holder == self._identity else ours | {"acquireTime": now})
        self._renewed_at, self._has_led = started, True
        return self._identity

    async def _replace(self, lease: Json, changes: Json) -> None:
        await self._client.request("PUT", LEASES.path(*self._key), lease | {"spec": lease["spec"] | changes})
