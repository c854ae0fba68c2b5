"""kopf's watches, feeding the stores. Event handlers are the only kind that write nothing to the watched object."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, cast

import aiohttp
import kopf

from workerpool.api import names
from workerpool.cluster.client import Client, ClusterError
from workerpool.cluster.store import Store

RETRY_SECONDS = 2
PATIENCE_SECONDS = 300
"""A watch that is refused for this long ends the operator, which must not go on acting on an old cache."""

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
        self._relisted = {store.resource.plural: asyncio.Event() for store in stores}

    async def fill(self) -> None:
        """kopf never says when its first list is complete, so the stores take their own."""
        for store in self._stores:
            await self._list(store)

    async def run(self, stop: asyncio.Event, cleanup: Callable[[], Awaitable[None]]) -> None:
        """Until a signal or `stop`. kopf runs `cleanup` before it waits for other tasks."""
        registry = kopf.OperatorRegistry()
        kopf.on.login(registry=registry)(self._login)
        for store in self._stores:
            _follow(store, registry)
        resyncs = [asyncio.create_task(self._resync(store)) for store in self._stores]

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

    async def _list(self, store: Store[Any]) -> None:
        while True:
            try:
                return await store.resync(self._client, self._namespaces)
            except ClusterError as error:
                if not error.passing:
                    raise
                log.warning("cannot list %s: %s", store.resource.plural, error)
                await asyncio.sleep(RETRY_SECONDS)

    async def _resync(self, store: Store[Any]) -> None:
        """A watch that starts over never reports the deletions that it missed."""
        relisted = self._relisted[store.resource.plural]
        while True:
            await relisted.wait()
            await asyncio.sleep(RETRY_SECONDS)  # One list of ours for all of kopf's pages and namespaces.
            relisted.clear()
            try:
                await self._list(store)
            except ClusterError as error:
                log.warning("cannot list %s: %s", store.resource.plural, error)
                relisted.set()

    async def _login(self, **_: Any) -> kopf.AiohttpSession:
        return kopf.AiohttpSession(server=self._client.host, aiohttp_session=self._client.session(self._notice_lists))

    async def _notice_lists(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """The only sure sign that a watch has started over: a list that comes back empty gives no event."""
        response = await send(request)
        if response.ok and "watch" not in request.url.query and (relisted := self._relisted.get(request.url.name)):
            relisted.set()
        return response

    def _settings(self) -> kopf.OperatorSettings:
        settings = kopf.OperatorSettings()
        settings.posting.enabled = False
        settings.scanning.disabled = True
        # With its default name, kopf would strip another kopf operator's finalizer from what it watches.
        settings.persistence.finalizer = f"{names.GROUP}/unused"
        settings.persistence.diffbase_storage = _NoDiffBase()
        settings.queueing.idle_timeout = 0.1
        settings.networking.request_timeout = 30
        # With kopf's growing delays, the pools would be writing again well before their cache had caught up.
        settings.networking.error_backoffs = [RETRY_SECONDS] * (PATIENCE_SECONDS // RETRY_SECONDS)
        settings.watching.chunk_size = 500
        settings.watching.connect_timeout = 10
        settings.watching.server_timeout = 300
        settings.watching.client_timeout = 310
        for store in self._stores:
            if store.selector:
                settings.watching.label_selectors[store.resource.group_version, store.resource.plural] = store.selector
        return settings


def _follow(store: Store[Any], registry: kopf.OperatorRegistry) -> None:
    @kopf.on.event(store.resource.group_version, store.resource.plural, id=store.resource.plural, registry=registry)
    async def changed(event: Any, **_: Any) -> None:
        if event["type"] == "DELETED":
            store.deleted(event["object"])
        else:
            store.put(event["object"])
