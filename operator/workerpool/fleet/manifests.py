"""The Deployment that runs one revision of a pool."""

import copy
import hashlib
import json
import math

from workerpool.api import names
from workerpool.api.names import Json, Key
from workerpool.api.spec import Drain

GRACE_MARGIN_SECONDS = 10
"""Lets a worker that uses its whole timeout hand its jobs back before it is killed."""

AUTOSCALER_GRACE_CAP_SECONDS = 600
"""cluster-autoscaler removes a node after this long, whatever its pods' grace periods."""

# GitOps tools find their own objects by these. A Deployment that carried one could be shown as drift, or pruned.
_TRACKING_LABELS = ("app.kubernetes.io/instance", "argocd.argoproj.io/instance", "applyset.kubernetes.io/part-of")


def revision_of(template: Json, drain: Drain) -> str:
    """Covers only what the user wrote, so that upgrading the operator restarts no worker."""
    return digest([template, timeout_seconds(drain), drain.timeout_env])


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:8]


def deployment_name(pool: str, revision: str) -> str:
    return f"{pool}-{revision}"


def timeout_seconds(drain: Drain) -> int:
    return math.ceil(drain.timeout)


def prestop_sleep_seconds(pod_spec: Json) -> int:
    hooks = (container.get("lifecycle", {}).get("preStop", {}) for container in pod_spec["containers"])
    return max(int(hook.get("sleep", {}).get("seconds", 0)) for hook in hooks)


def grace_seconds(drain: Drain, prestop_sleep: int) -> int:
    """A preStop sleep runs on the same clock as the drain, so it is added on top."""
    return timeout_seconds(drain) + prestop_sleep + GRACE_MARGIN_SECONDS


def borrowed(template: Json) -> Json:
    """Another Deployment's template, less what the pool overrides or the API server adds."""
    metadata = {key: value for key, value in template.get("metadata", {}).items() if key != "creationTimestamp"}
    spec = {key: value for key, value in template["spec"].items() if key != "terminationGracePeriodSeconds"}
    return {"metadata": metadata, "spec": spec}


def restarted(template: Json, at: str) -> Json:
    metadata = template.get("metadata", {})
    annotations = metadata.get("annotations", {}) | {names.RESTART_ANNOTATION: at}
    return template | {"metadata": metadata | {"annotations": annotations}}


def owner_reference(pool: str, uid: str) -> Json:
    return {"apiVersion": names.API_VERSION, "kind": names.KIND, "name": pool, "uid": uid, "controller": True}


def deployment(pool: Key, uid: str, revision: str, template: Json, drain: Drain, concurrency: int) -> Json:
    selector = {names.POOL_LABEL: pool.name, names.REVISION_LABEL: revision}
    pod = _pod_template(template, drain, selector)
    labels = {key: value for key, value in pod["metadata"]["labels"].items() if key not in _TRACKING_LABELS}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {
            "name": deployment_name(pool.name, revision),
            "namespace": pool.namespace,
            "labels": labels,
            "annotations": {names.CONCURRENCY_ANNOTATION: str(concurrency)},
            "ownerReferences": [owner_reference(pool.name, uid)],
        },
        "spec": {
            "replicas": 0,
            "selector": {"matchLabels": selector},
            "template": pod,
            # It never rolls by itself. If someone makes it, this keeps the harm to one pod and adds none.
            "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
        },
    }


def _pod_template(template: Json, drain: Drain, selector: dict[str, str]) -> Json:
    pod = copy.deepcopy(template)
    metadata = pod.setdefault("metadata", {})
    metadata["labels"] = metadata.get("labels", {}) | selector
    grace = grace_seconds(drain, prestop_sleep_seconds(pod["spec"]))
    pod["spec"]["terminationGracePeriodSeconds"] = grace
    if grace > AUTOSCALER_GRACE_CAP_SECONDS:
        metadata.setdefault("annotations", {}).setdefault(names.SAFE_TO_EVICT_ANNOTATION, "false")
    variables = dict.fromkeys((names.DRAIN_TIMEOUT_VARIABLE, *drain.timeout_env))
    sidecars = [each for each in pod["spec"].get("initContainers", []) if each.get("restartPolicy") == "Always"]
    for container in (*pod["spec"]["containers"], *sidecars):
        # Ours come first, so that the user's own can refer to them as $(NAME).
        container["env"] = [
            *({"name": name, "value": str(timeout_seconds(drain))} for name in variables),
            *(variable for variable in container.get("env", []) if variable["name"] not in variables),
        ]
    return pod
