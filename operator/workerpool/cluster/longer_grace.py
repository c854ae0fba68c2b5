"""Stopping a pod with a longer grace period than it was made with, which only the first DELETE of it can bring.

Were that DELETE to come before the count is lowered, the ReplicaSet would start a spare, which could take a job and be
killed. Were it to come after, the ReplicaSet's own could win. So the pod is held: a label makes the chart's admission
policy refuse the ReplicaSet, the count is lowered, and the DELETE follows once the ReplicaSet knows.
"""

from workerpool.api import names
from workerpool.api.names import Key
from workerpool.cluster.client import PODS, REPLICA_SETS, Client, ClusterError
from workerpool.cluster.store import Store
from workerpool.fleet import observe
from workerpool.fleet.observe import SeenDeployment, SeenPod

POLICY_SAYS = "its WorkerPool is about to stop it"


async def hold_or_stop(client: Client, pods: Store[SeenPod], pod: Key, grace_seconds: int) -> None:
    """Call before lowering the count. In a cluster without the policy, a spare is the lesser risk."""
    try:
        await _label(client, pods, pod, "true")
        await client.delete(PODS, pod, {"dryRun": ["All"]})
    except ClusterError as error:
        if not error.refused:
            raise
        if POLICY_SAYS in error.message:
            return
    await stop(client, pods, pod, grace_seconds)


async def stop(client: Client, pods: Store[SeenPod], pod: Key, grace_seconds: int) -> None:
    pods.put(await client.delete(PODS, pod, {"gracePeriodSeconds": grace_seconds, "propagationPolicy": "Background"}))


async def release(client: Client, pods: Store[SeenPod], pod: Key) -> None:
    await _label(client, pods, pod, None)


async def replica_sets_know(client: Client, deployment: SeenDeployment, namespace: str, selector: str) -> bool:
    """Whether they are working to the Deployment's count."""
    replica_sets = [each async for page in client.pages(REPLICA_SETS, namespace, selector) for each in page.items]
    return observe.work_to_count(replica_sets, deployment)


async def _label(client: Client, pods: Store[SeenPod], pod: Key, value: str | None) -> None:
    pods.put(await client.patch(PODS, pod, {"metadata": {"labels": {names.STOPPING_LABEL: value}}}))
