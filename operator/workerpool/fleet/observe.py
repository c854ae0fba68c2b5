"""The few facts about Deployments and pods that are worth keeping, read from Kubernetes objects."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from workerpool.api import names
from workerpool.api.names import Json
from workerpool.api.units import parse_time
from workerpool.fleet.manifests import deployment_name, digest, prestop_sleep_seconds
from workerpool.fleet.state import Fleet, Pod, Revision, Work

KILLED = 137
"""The exit code after SIGKILL."""

LOST_POD_SECONDS = 60
"""A pod that is still there this long after its deadline is on a node that has died."""

LONGEST_PULL_SECONDS = 120
LONGEST_BOOT_SECONDS = 30
"""How long a pod counts as booting, at most: from getting a node, and from its containers' start."""

_NORMAL_WAITS = ("ContainerCreating", "PodInitializing")


@dataclass(frozen=True, slots=True)
class Stop:
    """A pod's termination."""

    asked_at: float
    signalled_at: float
    """At the latest: SIGTERM follows the preStop hook, whose length is known only if it is a sleep."""
    deadline: float


@dataclass(frozen=True, slots=True)
class Ending:
    """How a container ended."""

    container: str
    at: float
    code: int
    out_of_memory: bool = False


@dataclass(frozen=True, slots=True)
class SeenPod:
    pod: Pod
    revision: str
    created_at: float
    ip: str | None = None
    problem: str | None = None
    """Why it is not running, such as ImagePullBackOff or Unschedulable."""
    grace_seconds: int = 30
    prestop_sleep_seconds: int = 0
    held: bool = False
    """It is kept from its ReplicaSet, for the operator to stop with a longer grace period."""
    stop: Stop | None = None
    ending: Ending | None = None
    """Of a finished pod, its worst. Otherwise its latest."""
    evicted: bool = False
    finished: bool = False


@dataclass(frozen=True, slots=True)
class SeenDeployment:
    name: str
    revision: str
    owner_uid: str | None
    replicas: int
    concurrency: int
    created_at: float
    paused: bool
    one_replica_set: bool
    """Its controller has caught up, and all of its pods are of its present template."""
    deleting: bool
    mixed: bool = False
    """It runs pods of more than one template."""
    finalizers: tuple[str, ...] = ()
    template_digest: str = ""
    recorded_digest: str | None = None
    """What the digest was when the pool paused it."""

    @property
    def edited(self) -> bool:
        return self.recorded_digest not in (None, self.template_digest)


def see_pod(body: Json) -> SeenPod | None:
    labels = body["metadata"]["labels"]
    revision = labels.get(names.REVISION_LABEL, "")
    return see_pod_of(deployment_name(labels[names.POOL_LABEL], revision), revision, body)


def see_pod_of(deployment: str, revision: str, body: Json) -> SeenPod | None:
    """None for a pod that only borrows the Deployment's labels."""
    metadata, spec, status = body["metadata"], body["spec"], body.get("status", {})
    if _controller(metadata).get("name", "").rpartition("-")[0] != deployment:
        return None
    conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
    containers = status.get("containerStatuses", [])
    every_container = [*status.get("initContainerStatuses", ()), *containers]
    crashes = (each.get("lastState", {}).get("terminated", {}).get("finishedAt") for each in every_container)
    ready, finished = conditions.get("Ready", {}), status.get("phase") in ("Succeeded", "Failed")
    prestop_sleep, problem = prestop_sleep_seconds(spec), _pod_problem(conditions, every_container)
    crashed_at = max(map(parse_time, filter(None, crashes)), default=None)
    return SeenPod(
        pod=Pod(
            name=metadata["name"],
            ready_since=parse_time(ready["lastTransitionTime"]) if ready.get("status") == "True" else None,
            crashed_at=crashed_at,
            draining="deletionTimestamp" in metadata,
            deletion_cost=int(metadata.get("annotations", {}).get(names.DELETION_COST_ANNOTATION, 0)),
            has_node="nodeName" in spec,
            booting_until=0.0 if problem or crashed_at else _booting_until(conditions, containers),
        ),
        revision=sys.intern(revision),
        created_at=parse_time(metadata["creationTimestamp"]),
        ip=None if spec.get("hostNetwork") else status.get("podIP"),  # With hostNetwork, the address is the node's.
        problem=problem,
        grace_seconds=spec["terminationGracePeriodSeconds"],
        prestop_sleep_seconds=prestop_sleep,
        held=names.STOPPING_LABEL in metadata["labels"] and "deletionTimestamp" not in metadata,
        stop=_stop(metadata, spec, prestop_sleep),
        ending=_ending(containers, finished=finished),
        evicted=status.get("reason") == "Evicted" or conditions.get("DisruptionTarget", {}).get("status") == "True",
        finished=finished,
    )


def live(pods: Iterable[SeenPod], now: float) -> list[SeenPod]:
    return [seen for seen in pods if not (seen.finished or (seen.stop and now > seen.stop.deadline + LOST_POD_SECONDS))]


def _booting_until(conditions: Json, containers: list[Json]) -> float:
    starts = [each.get("state", {}).get("running", {}).get("startedAt") for each in containers]
    if starts and all(starts):
        return parse_time(max(starts)) + LONGEST_BOOT_SECONDS
    placed_at = conditions.get("PodScheduled", {}).get("lastTransitionTime")
    return parse_time(placed_at) + LONGEST_PULL_SECONDS if placed_at else 0.0


def _stop(metadata: Json, spec: Json, prestop_sleep: int) -> Stop | None:
    if "deletionTimestamp" not in metadata:
        return None
    deadline = parse_time(metadata["deletionTimestamp"])
    asked_at = deadline - metadata.get("deletionGracePeriodSeconds", 0)
    hooks = {kind for each in spec["containers"] for kind in each.get("lifecycle", {}).get("preStop", ())}
    return Stop(asked_at, deadline if hooks - {"sleep"} else asked_at + prestop_sleep, deadline)


def _ending(containers: list[Json], *, finished: bool) -> Ending | None:
    endings = [
        Ending(each["name"], parse_time(end["finishedAt"]), end["exitCode"], end.get("reason") == "OOMKilled")
        for each in containers
        if (end := each.get("state", {}).get("terminated") or each.get("lastState", {}).get("terminated"))
        and end.get("finishedAt")
    ]
    if finished:
        return max(endings, key=lambda end: (end.out_of_memory, end.code == KILLED, end.at), default=None)
    return max(endings, key=lambda end: end.at, default=None)


def _pod_problem(conditions: Json, containers: list[Json]) -> str | None:
    if conditions.get("PodScheduled", {}).get("status") == "False":
        return str(conditions["PodScheduled"].get("reason", "Unschedulable"))
    reasons = (container.get("state", {}).get("waiting", {}).get("reason") for container in containers)
    return next((reason for reason in reasons if reason and reason not in _NORMAL_WAITS), None)


def see_deployment(body: Json) -> SeenDeployment:
    metadata, annotations = body["metadata"], body["metadata"].get("annotations", {})
    status = body.get("status", {})
    concurrency = annotations.get(names.CONCURRENCY_ANNOTATION, "")
    return SeenDeployment(
        name=metadata["name"],
        revision=metadata.get("labels", {}).get(names.REVISION_LABEL, ""),
        owner_uid=_controller(metadata).get("uid"),
        replicas=body["spec"]["replicas"],
        concurrency=max(1, int(concurrency)) if concurrency.isdecimal() else 1,
        created_at=parse_time(metadata["creationTimestamp"]),
        paused=body["spec"].get("paused", False),
        one_replica_set="deployment.kubernetes.io/revision" in annotations
        and status.get("observedGeneration") == metadata["generation"]
        and status.get("updatedReplicas") == status.get("replicas"),
        deleting="deletionTimestamp" in metadata,
        mixed=0 < status.get("updatedReplicas", 0) < status.get("replicas", 0),
        finalizers=tuple(metadata.get("finalizers", ())),
        template_digest=digest(body["spec"]["template"]),
        recorded_digest=annotations.get(names.TEMPLATE_DIGEST_ANNOTATION),
    )


def refusal(replica_set: Json) -> str | None:
    """Why a ReplicaSet cannot create pods, such as a full quota, without the name of the pod that it last tried."""
    for condition in replica_set.get("status", {}).get("conditions", ()):
        if condition["type"] == "ReplicaFailure":
            return re.sub(r'^[Pp]ods? "[^"]*" is (forbidden|invalid): ', "", condition.get("message", ""))
    return None


def work_to_count(replica_sets: Iterable[Json], deployment: SeenDeployment) -> bool:
    """Whether a lowered count has reached the Deployment's ReplicaSets, and their controller has seen it."""
    own = [each for each in replica_sets if _controller(each["metadata"]).get("name") == deployment.name]
    seen = all(each["status"].get("observedGeneration") == each["metadata"]["generation"] for each in own)
    return seen and sum(each["spec"]["replicas"] for each in own) <= deployment.replicas


def _controller(metadata: Json) -> Json:
    return next((owner for owner in metadata.get("ownerReferences", ()) if owner.get("controller")), {})


def assemble(
    new: str,
    deployments: Mapping[str, SeenDeployment],
    pods: Iterable[SeenPod],
    work: Mapping[str, Work],
    concurrency: int,
    *,
    new_is_doubted: bool,
) -> Fleet:
    """Pods whose Deployment is gone still take up room, so they appear as a revision too."""
    pods_of: defaultdict[str, list[Pod]] = defaultdict(list)
    for each in pods:
        doubted = new_is_doubted and each.revision == new
        pods_of[each.revision].append(replace(each.pod, ready_since=None) if doubted else each.pod)
    revisions = []
    for name in sorted({new, *deployments, *pods_of}):
        seen, replicas = deployments.get(name), 0
        # The rules wait for a surplus that they caused to go. One that they did not cause may never go.
        if name != new and (seen is None or seen.mixed):
            replicas = sum(not pod.draining for pod in pods_of[name])
        if seen:
            replicas = max(replicas, seen.replicas)
        details = (seen.concurrency, seen.created_at) if seen else (concurrency, 0.0)
        revisions.append(Revision(name, replicas, tuple(pods_of[name]), *details))
    return Fleet(new, tuple(revisions), work)
