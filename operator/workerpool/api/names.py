"""Names that are stored in clusters or read by workers. Changing one breaks users."""

from typing import Any, NamedTuple

GROUP = "workerpool.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "WorkerPool"
PLURAL = "workerpools"

POOL_LABEL = f"{GROUP}/pool"
REVISION_LABEL = f"{GROUP}/revision"
STOPPING_LABEL = f"{GROUP}/stopping"
CONCURRENCY_ANNOTATION = f"{GROUP}/concurrency"
RESTART_ANNOTATION = f"{GROUP}/restartedAt"
TEMPLATE_DIGEST_ANNOTATION = f"{GROUP}/template-digest"
BORROWED_TEMPLATE_ANNOTATION = f"{GROUP}/borrowed-template"
SAFE_TO_EVICT_ANNOTATION = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DELETION_COST_ANNOTATION = "controller.kubernetes.io/pod-deletion-cost"
DRAIN_TIMEOUT_VARIABLE = "WORKERPOOL_DRAIN_TIMEOUT_SECONDS"

ORIGINAL_REVISION = "original"
"""The Deployment that `templateFrom` names counts as the oldest revision."""

MAX_POOL_NAME_LENGTH = 52

Json = dict[str, Any]


class Key(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
