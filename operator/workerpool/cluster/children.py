"""One pool's Deployments and pods: what the cache knows of them, and every write to them."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from workerpool.api import names
from workerpool.api.names import Json, Key
from workerpool.cluster.client import DEPLOYMENTS, Client, ClusterError
from workerpool.cluster.store import Store, V
from workerpool.fleet import manifests
from workerpool.fleet.observe import SeenDeployment, SeenPod
from workerpool.fleet.state import Step

PARALLEL_POD_WRITES = 16

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Children:
    client: Client
    deployment_store: Store[SeenDeployment]
    pod_store: Store[SeenPod]
    pool: Key
    uid: str

    def pods(self) -> Collection[SeenPod]:
        return self.pod_store.of(self.pool)

    def deployments(self) -> dict[str, SeenDeployment]:
        """By revision. One with no owner, as after a restore from backup, is ours to adopt."""
        return {
            seen.revision: seen
            for seen in self.deployment_store.of(self.pool)
            if seen.owner_uid in (self.uid, None) and not seen.deleting and seen.name == self._key(seen.revision).name
        }

    def is_leaving(self, revision: str) -> bool:
        """Whether a Deployment that is on its way out still holds this revision's name."""
        return any(seen.name == self._key(revision).name for seen in self.deployment_store.of(self.pool))

    async def create(self, manifest: Json) -> None:
        self.deployment_store.put(await self.client.create(DEPLOYMENTS, manifest))
        self._log(f"created Deployment {manifest['metadata']['name']}")

    async def maintain(self, new: str, concurrency: int) -> None:
        for revision, seen in self.deployments().items():
            metadata: Json = {}
            if seen.owner_uid is None:
                metadata["ownerReferences"] = [manifests.owner_reference(self.pool.name, self.uid)]
            if revision == new and seen.concurrency != concurrency:
                metadata["annotations"] = {names.CONCURRENCY_ANNOTATION: str(concurrency)}
            # A paused Deployment still scales, but cannot start a rollout of its own, outside our budget.
            # Paused any sooner, it would never get its ReplicaSet.
            if metadata or (seen.has_replica_set and not seen.paused):
                changes = {"metadata": metadata, "spec": {"paused": seen.has_replica_set}}
                await self._patch(self.deployment_store, self._key(revision), changes)

    async def apply(self, step: Step, why: str) -> None:
        deployments = self.deployments()
        for scale in step.scale:
            await self._mark_victims(scale.deletion_costs)
            key = self._key(scale.revision)
            await self._patch(self.deployment_store, key, {"spec": {"replicas": scale.replicas}})
            self._log(f"scaled {key.name} from {deployments[scale.revision].replicas} to {scale.replicas}: {why}")
        for revision in step.delete:
            if revision in deployments:
                await self._delete(self._key(revision))

    async def _mark_victims(self, costs: Mapping[str, int]) -> None:
        slots = asyncio.Semaphore(PARALLEL_POD_WRITES)

        async def mark(pod: str, cost: int) -> None:
            changes = {"metadata": {"annotations": {names.DELETION_COST_ANNOTATION: str(cost)}}}
            async with slots:
                await self._patch(self.pod_store, Key(self.pool.namespace, pod), changes)

        outcomes = await asyncio.gather(*(mark(pod, cost) for pod, cost in costs.items()), return_exceptions=True)
        for outcome in outcomes:
            if outcome is not None:
                raise outcome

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
