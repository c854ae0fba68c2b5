"""The few facts about Deployments and pods that are worth keeping, read from Kubernetes objects."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from workerpool.api import names
from workerpool.api.names import Json
from workerpool.api.units import parse_time
from workerpool.fleet.manifests import deployment_name
from workerpool.fleet.state import Fleet, Pod, Revision, Work

_NORMAL_WAITS = ("ContainerCreating", "PodInitializing")


@dataclass(frozen=True, slots=True)
class SeenPod:
    pod: Pod
    revision: str
    created_at: float
    ip: str | None = None
    problem: str | None = None
    """Why it is not running, such as ImagePullBackOff."""


@dataclass(frozen=True, slots=True)
class SeenDeployment:
    name: str
    revision: str
    owner_uid: str | None
    replicas: int
    concurrency: int
    created_at: float
    paused: bool
    has_replica_set: bool
    deleting: bool
    problem: str | None = None
    """Why its pods cannot be created, such as a full quota."""


def see_pod(body: Json) -> SeenPod | None:
    """None for a pod that has finished, or that only borrows a pool's labels."""
    metadata, status = body["metadata"], body.get("status", {})
    revision = metadata["labels"].get(names.REVISION_LABEL, "")
    replica_set_prefix = deployment_name(metadata["labels"][names.POOL_LABEL], revision)
    if not _controller(metadata).get("name", "").startswith(replica_set_prefix):
        return None
    if status.get("phase") in ("Succeeded", "Failed"):
        return None
    conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
    containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    ends = [ended.get("finishedAt") for each in containers if (ended := each.get("lastState", {}).get("terminated"))]
    ready = conditions.get("Ready", {})
    pod = Pod(
        name=metadata["name"],
        ready_since=parse_time(ready["lastTransitionTime"]) if ready.get("status") == "True" else None,
        crashed_at=max(map(parse_time, filter(None, ends)), default=None),
        draining="deletionTimestamp" in metadata,
        deletion_cost=int(metadata.get("annotations", {}).get(names.DELETION_COST_ANNOTATION, 0)),
    )
    created_at = parse_time(metadata["creationTimestamp"])
    ip = None if body["spec"].get("hostNetwork") else status.get("podIP")  # Such an address is the node's.
    return SeenPod(pod, revision, created_at, ip, _pod_problem(conditions, containers))


def _pod_problem(conditions: Json, containers: list[Json]) -> str | None:
    if conditions.get("PodScheduled", {}).get("status") == "False":
        return str(conditions["PodScheduled"].get("reason", "Unschedulable"))
    reasons = (container.get("state", {}).get("waiting", {}).get("reason") for container in containers)
    return next((reason for reason in reasons if reason and reason not in _NORMAL_WAITS), None)


def see_deployment(body: Json) -> SeenDeployment:
    metadata, annotations = body["metadata"], body["metadata"].get("annotations", {})
    concurrency = annotations.get(names.CONCURRENCY_ANNOTATION, "")
    failures = [each for each in body.get("status", {}).get("conditions", ()) if each["type"] == "ReplicaFailure"]
    return SeenDeployment(
        name=metadata["name"],
        revision=metadata["labels"].get(names.REVISION_LABEL, ""),
        owner_uid=_controller(metadata).get("uid"),
        replicas=body["spec"]["replicas"],
        concurrency=max(1, int(concurrency)) if concurrency.isdecimal() else 1,
        created_at=parse_time(metadata["creationTimestamp"]),
        paused=body["spec"].get("paused", False),
        has_replica_set="deployment.kubernetes.io/revision" in annotations,
        deleting="deletionTimestamp" in metadata,
        problem=failures[0].get("message") if failures else None,
    )


def _controller(metadata: Json) -> Json:
    return next((owner for owner in metadata.get("ownerReferences", ()) if owner.get("controller")), {})


def assemble(
    new: str,
    deployments: Mapping[str, SeenDeployment],
    pods: Iterable[SeenPod],
    work: Mapping[str, Work],
    concurrency: int,
) -> Fleet:
    """Pods whose Deployment is gone still take up room, so they appear as a revision with no replicas."""
    pods_of: defaultdict[str, list[Pod]] = defaultdict(list)
    for each in pods:
        pods_of[each.revision].append(each.pod)
    revisions = [
        Revision(name, seen.replicas, tuple(pods_of[name]), seen.concurrency, seen.created_at)
        if (seen := deployments.get(name))
        else Revision(name, 0, tuple(pods_of[name]), concurrency)
        for name in sorted({new, *deployments, *pods_of})
    ]
    return Fleet(new, tuple(revisions), work)
