"""The Deployment that `templateFrom` names. It has none of our labels, so no watch covers it and it is polled."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from workerpool.api import names, status
from workerpool.api.names import Json, Key
from workerpool.cluster.client import DEPLOYMENTS, PODS, Client, ClusterError
from workerpool.cluster.store import Store
from workerpool.fleet import manifests, observe
from workerpool.fleet.observe import SeenDeployment, SeenPod

POLL_SECONDS = 5
DRAINING_POLL_SECONDS = 1

log = logging.getLogger(__name__)


class Original:
    def __init__(
        self,
        client: Client,
        key: Key,
        *,
        changed: Callable[[], None],
        pod_changed: Callable[[SeenPod | None, SeenPod | None], None],
    ) -> None:
        self.key = key
        self.deployment: SeenDeployment | None = None
        self.template: Json | None = None
        """It outlasts the Deployment."""
        self.drained_to: int | None = None
        """The count that the pool last left it at. None while the pool is leaving it alone."""
        self._concurrency = 1
        self._client = client
        self._changed = changed
        self._version = 0
        self.pod_store = Store(
            PODS,
            "",
            pool_name=lambda _: key.name,
            parse=partial(observe.see_pod_of, key.name, names.ORIGINAL_REVISION),
            changed=lambda _, before, after: pod_changed(before, after),
        )

    def pods(self) -> Collection[SeenPod]:
        return observe.live(self.pod_store.of(self.key), time.time())

    @property
    def contested(self) -> bool:
        """Something else has scaled it up."""
        return bool(self.deployment and self.drained_to is not None and self.deployment.replicas > self.drained_to)

    @property
    def may_be_scaled(self) -> bool:
        """To lower a contested one would start a fight. In a rollout of its own, it would pick its own victims."""
        return not self.contested and not (self.deployment and self.deployment.mixed)

    def follow_spec(self, *, concurrency: int, paused: bool) -> None:
        self._concurrency = concurrency
        self.deployment = self.deployment and replace(self.deployment, concurrency=concurrency)
        if paused:
            self.drained_to = None
        elif self.drained_to is None and self.deployment:
            self.drained_to = self.deployment.replicas

    def summary(self) -> status.Original:
        return status.Original(
            replicas=self.deployment.replicas if self.deployment else None, drained_to=self.drained_to
        )

    async def follow(self) -> None:
        while True:
            draining = self.drained_to is not None and self.pods() and not self.contested
            await asyncio.sleep(DRAINING_POLL_SECONDS if draining else POLL_SECONDS)
            try:
                await self.refresh()
            except ClusterError as error:
                log.warning("cannot read Deployment %s: %s", self.key, error)
            except Exception:
                log.exception("cannot follow Deployment %s", self.key)

    async def refresh(self) -> None:
        before = (self.deployment, self.template)
        try:
            self._see(await self._client.get(DEPLOYMENTS, self.key))
        except ClusterError as error:
            if error.status != 404:
                raise
            self.deployment = None
        if self.pods() or (self.deployment and (self.deployment.replicas or self.deployment != before[0])):
            await self.pod_store.resync(self._client, [self.key.namespace])
        if (self.deployment, self.template) != before:
            self._changed()

    async def scale(self, replicas: int) -> None:
        """Through /scale, which changes nothing else in an object that is someone else's."""
        self.drained_to = max(self.drained_to or 0, replicas)  # A raise may be made even if its answer is lost.
        answer = await self._client.patch(DEPLOYMENTS, self.key, {"spec": {"replicas": replicas}}, "scale")
        self._version, self.drained_to = int(answer["metadata"]["resourceVersion"]), replicas
        self.deployment = self.deployment and replace(self.deployment, replicas=replicas)

    def _see(self, body: Json) -> None:
        version = int(body["metadata"]["resourceVersion"])
        if version < self._version:
            return
        self._version = version
        self.deployment = replace(
            observe.see_deployment(body), revision=names.ORIGINAL_REVISION, concurrency=self._concurrency
        )
        self.pod_store.selector = f"{_selector(body['spec']['selector'])},!{names.POOL_LABEL}"
        if (template := manifests.borrowed(body["spec"]["template"])) != self.template:
            self.template = template


def _selector(selector: Json) -> str:
    forms = {"In": "{key} in ({all})", "NotIn": "{key} notin ({all})", "Exists": "{key}", "DoesNotExist": "!{key}"}
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for each in selector.get("matchExpressions", ()):
        terms.append(forms[each["operator"]].format(key=each["key"], all=",".join(each.get("values", ()))))
    return ",".join(terms)
