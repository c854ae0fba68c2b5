"""One pool's Deployments and pods: what the cache knows of them, and every write to them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from itertools import islice

from workerpool.api import names
from workerpool.api.names import Json, Key
from workerpool.api.spec import Drain
from workerpool.cluster import longer_grace
from workerpool.cluster.client import DEPLOYMENTS, JSON_PATCH, REPLICA_SETS, Client, ClusterError
from workerpool.cluster.original import Original
from workerpool.cluster.store import Store, V
from workerpool.fleet import manifests, observe, victims
from workerpool.fleet.observe import SeenDeployment, SeenPod
from workerpool.fleet.state import Scale, Step

PARALLEL_POD_WRITES = 16

log = logging.getLogger(__name__)


@dataclass
class Children:
    client: Client
    deployment_store: Store[SeenDeployment]
    pod_store: Store[SeenPod]
    pool: Key
    uid: str
    original: Original | None = None

    def pods(self) -> list[SeenPod]:
        """Those that have not finished, the original's among them."""
        borrowed = self.original.pods() if self.original else ()
        return [*observe.live(self.pod_store.of(self.pool), time.time()), *borrowed]

    def own(self) -> dict[str, SeenDeployment]:
        """Deployments by revision. One with no owner, as after a restore from backup, is ours to adopt."""
        return {
            seen.revision: seen
            for seen in self.deployment_store.of(self.pool)
            if seen.owner_uid in (self.uid, None) and not seen.deleting and seen.name == self._key(seen.revision).name
        }

    def deployments(self) -> dict[str, SeenDeployment]:
        """Our own, and the original for as long as it runs anything."""
        original = self.original
        if original and original.deployment and (original.deployment.replicas or original.pods()):
            return self.own() | {names.ORIGINAL_REVISION: original.deployment}
        return self.own()

    async def annotation(self, revision: str, name: str) -> str | None:
        body = await self.client.get(DEPLOYMENTS, self._key(revision))
        value: str | None = body["metadata"].get("annotations", {}).get(name)
        return value

    async def refusal(self, revision: str) -> str | None:
        """A paused Deployment does not pass on its ReplicaSet's failures."""
        async for page in self.client.pages(REPLICA_SETS, self.pool.namespace, self._selector(revision)):
            return next(filter(None, map(observe.refusal, page.items)), None)
        return None

    async def free_name(self, revision: str) -> bool:
        """False while an earlier pool's Deployment, on its way out, still has this revision's name."""
        key = self._key(revision)
        holder = next((seen for seen in self.deployment_store.of(self.pool) if seen.name == key.name), None)
        if holder and holder.finalizers == ("foregroundDeletion",):
            # It would stay until its last pod had drained. They drain just as well without it.
            await self.client.patch(DEPLOYMENTS, key, {"metadata": {"finalizers": None}})
        return holder is None

    async def create(self, manifest: Json) -> None:
        self.deployment_store.put(await self.client.create(DEPLOYMENTS, manifest))
        self._log(f"created Deployment {manifest['metadata']['name']}")

    async def maintain(self, new: str, concurrency: int) -> None:
        for revision, seen in self.own().items():
            annotations: dict[str, str] = {}
            changes: Json = {"metadata": {"annotations": annotations}}
            if seen.owner_uid is None:
                changes["metadata"]["ownerReferences"] = [manifests.owner_reference(self.pool.name, self.uid)]
            if revision == new and seen.concurrency != concurrency:
                annotations[names.CONCURRENCY_ANNOTATION] = str(concurrency)
            # A paused Deployment still scales, but cannot start a rollout of its own, outside our budget.
            # Paused any sooner, it would never get its ReplicaSet.
            if seen.recorded_digest is None and seen.one_replica_set:
                annotations[names.TEMPLATE_DIGEST_ANNOTATION] = seen.template_digest
            if not seen.paused and (seen.recorded_digest or seen.one_replica_set):
                changes["spec"] = {"paused": True}
            if annotations or "spec" in changes or seen.owner_uid is None:
                await self._patch(self.deployment_store, self._key(revision), changes)

    async def restore(self, seen: SeenDeployment, template: Json) -> None:
        """Undoes someone's edit. If that has made pods, it stays unpaused until they have gone."""
        key, recorded = self._key(seen.revision), names.TEMPLATE_DIGEST_ANNOTATION.replace("/", "~1")
        patch: list[Json] = [
            {"op": "add", "path": "/spec/template", "value": template},
            {"op": "add", "path": "/spec/paused", "value": seen.paused and not seen.mixed},
            {"op": "remove", "path": f"/metadata/annotations/{recorded}"},
        ]
        path = DEPLOYMENTS.path(*key)
        self.deployment_store.put(await self.client.request("PATCH", path, patch, content_type=JSON_PATCH))
        self._log(f"undid an edit to the template of {key.name}: change the pool's template instead")

    async def apply(self, step: Step, drain: Drain, why: str) -> None:
        deployments = self.deployments()
        for scale in step.scale:
            seen = deployments.get(scale.revision)
            original = self.original if scale.revision == names.ORIGINAL_REVISION else None
            if seen is None or (original and not original.may_be_scaled):
                continue
            pods = self._store_of(scale.revision)
            await _in_parallel(self._mark(pods, pod, cost) for pod, cost in scale.deletion_costs.items())
            if scale.replicas < seen.replicas:
                await self._hold_short_of_grace(pods, scale, drain)
            if original:
                await original.scale(scale.replicas)
            else:
                await self._patch(
                    self.deployment_store, self._key(seen.revision), {"spec": {"replicas": scale.replicas}}
                )
            self._log(f"scaled {seen.name} from {seen.replicas} to {scale.replicas}: {why}")
        for revision in step.delete:
            if revision in self.own():
                await self._delete(self._key(revision))

    async def stop_held_pods(self, drain: Drain) -> bool:
        """Finishes what `apply` began, in this operator or an earlier one. Returns whether there were any."""
        revisions = {seen.revision for seen in self.pods() if seen.held}
        for revision in revisions:
            deployment, pods = self.deployments().get(revision), self._store_of(revision)
            namespace, selector = self.pool.namespace, self._selector(revision)
            if deployment and not await longer_grace.replica_sets_know(self.client, deployment, namespace, selector):
                continue
            serving = self._serving(revision)
            surplus = len(serving) - deployment.replicas if deployment else len(serving)
            await _in_parallel(
                longer_grace.stop(self.client, pods, self._pod_key(seen), max(_grace(seen, drain), seen.grace_seconds))
                if place < surplus
                else longer_grace.release(self.client, pods, self._pod_key(seen))  # The count was never lowered.
                for place, seen in enumerate(seen for seen in serving if seen.held)
            )
        return bool(revisions)

    async def _mark(self, pods: Store[SeenPod], pod: str, cost: int) -> None:
        changes = {"metadata": {"annotations": {names.DELETION_COST_ANNOTATION: str(cost)}}}
        try:
            await self._patch(pods, Key(self.pool.namespace, pod), changes)
        except ClusterError as error:
            if not error.refused:
                raise
            # The mark is only a hint: whichever pod goes still drains.
            log.warning("cannot mark pod %s to go first: %s", pod, error, extra={"pool": str(self.pool)})

    async def _hold_short_of_grace(self, pods: Store[SeenPod], scale: Scale, drain: Drain) -> None:
        serving = {seen.pod.name: seen for seen in self._serving(scale.revision)}
        going = [
            serving[pod.name] for pod in victims.next_to_go([seen.pod for seen in serving.values()], scale.replicas)
        ]
        await _in_parallel(
            longer_grace.hold_or_stop(self.client, pods, self._pod_key(seen), _grace(seen, drain))
            for seen in going
            if _grace(seen, drain) > seen.grace_seconds
        )

    def _serving(self, revision: str) -> list[SeenPod]:
        return [seen for seen in self.pods() if seen.revision == revision and not seen.pod.draining]

    def _store_of(self, revision: str) -> Store[SeenPod]:
        return self.original.pod_store if self.original and revision == names.ORIGINAL_REVISION else self.pod_store

    def _selector(self, revision: str) -> str:
        if revision == names.ORIGINAL_REVISION:
            return self._store_of(revision).selector
        return f"{names.POOL_LABEL}={self.pool.name},{names.REVISION_LABEL}={revision}"

    def _pod_key(self, seen: SeenPod) -> Key:
        return Key(self.pool.namespace, seen.pod.name)

    async def _patch(self, store: Store[V], key: Key, changes: Json) -> None:
        try:
            store.put(await self.client.patch(store.resource, key, changes))
        except ClusterError as error:
            if error.status == 404:
                store.forget(key)
            raise

    async def _delete(self, key: Key) -> None:
        try:
            await self.client.delete(DEPLOYMENTS, key)
        except ClusterError as error:
            if error.status != 404:
                raise
        self.deployment_store.forget(key)
        self._log(f"deleted Deployment {key.name}, whose pods have all gone")

    def _key(self, revision: str) -> Key:
        return Key(self.pool.namespace, manifests.deployment_name(self.pool.name, revision))

    def _log(self, message: str) -> None:
        log.info(message, extra={"pool": str(self.pool)})


def _grace(seen: SeenPod, drain: Drain) -> int:
    return manifests.grace_seconds(drain, seen.prestop_sleep_seconds)


async def _in_parallel(writes: Iterable[Awaitable[None]]) -> None:
    """A few at a time. It raises the first failure, once none is still under way."""
    remaining = iter(writes)
    while batch := list(islice(remaining, PARALLEL_POD_WRITES)):
        for outcome in await asyncio.gather(*batch, return_exceptions=True):
            if outcome is not None:
                raise outcome
