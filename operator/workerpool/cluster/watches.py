"""kopf's watches, feeding the stores. Event handlers are the only kind that write nothing to the watched object."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, cast

import kopf

from workerpool.api import names
from workerpool.cluster.client import Client, ClusterError
from workerpool.cluster.store import Store

RESYNC_SECONDS = 600
RESYNC_GAP_SECONDS = 5
CREDENTIALS_LAST = timedelta(minutes=30)

log = logging.getLogger(__name__)


class _NoDiffBase(kopf.DiffBaseStorage):
    """Spares kopf a deep copy of every object, for diffs that nothing here uses."""

    def build(self, **_: Any) -> Any:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


class Watches:
    def __init__(self, client: Client, stores: Sequence[Store[Any]], namespaces: Sequence[str]) -> None:
        self._client = client
        self._stores = stores
        self._namespaces = namespaces

    async def fill(self) -> None:
        """kopf never says when its first list is complete, so the stores take their own."""
        for store in self._stores:
            await store.resync(self._client, self._namespaces)

    async def run(self, stop: asyncio.Event, cleanup: Callable[[], Awaitable[None]]) -> None:
        """Until a signal or `stop`. kopf runs `cleanup` before it waits for other tasks."""
        registry = kopf.OperatorRegistry()
        kopf.on.login(registry=registry)(self._login)
        resyncs = [asyncio.create_task(self._resync(store, _follow(store, registry))) for store in self._stores]

        @kopf.on.cleanup(registry=registry)
        async def stopping(**_: Any) -> None:
            for task in resyncs:
                task.cancel()
            await cleanup()

        await kopf.operator(
            registry=registry,
            settings=self._settings(),
            standalone=True,
            identity=cast(Any, "workerpool"),  # Unused, but kopf would look for a user name that a container may lack.
            clusterwide=not self._namespaces,
            namespaces=self._namespaces,
            stop_flag=stop,
        )

    async def _resync(self, store: Store[Any], relisted: asyncio.Event) -> None:
        while True:
            # The timer is for a new list that came back empty, which gives no event.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(relisted.wait(), RESYNC_SECONDS)
            await asyncio.sleep(RESYNC_GAP_SECONDS)
            relisted.clear()
            try:
                await store.resync(self._client, self._namespaces)
            except ClusterError as error:
                log.warning("cannot list %s: %s", store.resource.plural, error)
                relisted.set()

    async def _login(self, **_: Any) -> kopf.ConnectionInfo:
        """kopf's own logins never read a rotated token until one is refused."""
        configuration = await self._client.log_in()
        scheme, _space, token = (await configuration.get_api_key_with_prefix("BearerToken") or "").partition(" ")
        return kopf.ConnectionInfo(
            server=configuration.host,
            ca_path=configuration.ssl_ca_cert,
            insecure=not configuration.verify_ssl,
            scheme=scheme or None,
            token=token or None,
            certificate_path=configuration.cert_file,
            private_key_path=configuration.key_file,
            proxy_url=configuration.proxy,
            expiration=datetime.now(UTC) + CREDENTIALS_LAST if token else None,
        )

    def _settings(self) -> kopf.OperatorSettings:
        settings = kopf.OperatorSettings()
        settings.posting.enabled = False
        settings.scanning.disabled = True
        # With its default name, kopf would strip another kopf operator's finalizer from what it watches.
        settings.persistence.finalizer = f"{names.GROUP}/unused"
        settings.persistence.diffbase_storage = _NoDiffBase()
        settings.queueing.idle_timeout = 0.1
        settings.networking.request_timeout = 30
        settings.watching.chunk_size = 500
        settings.watching.connect_timeout = 10
        settings.watching.server_timeout = 300
        settings.watching.client_timeout = 310
        for store in self._stores:
            if store.selector:
                settings.watching.label_selectors[store.resource.group_version, store.resource.plural] = store.selector
        return settings


def _follow(store: Store[Any], registry: kopf.OperatorRegistry) -> asyncio.Event:
    """Returns an event that is set whenever the watch has had to start over."""
    relisted = asyncio.Event()

    @kopf.on.event(store.resource.group_version, store.resource.plural, id=store.resource.plural, registry=registry)
    async def changed(event: Any, **_: Any) -> None:
        if event["type"] == "DELETED":
            store.deleted(event["object"])
        else:
            store.put(event["object"])
        if event["type"] is None:
            relisted.set()

    return relisted
