"""What the fleet rules read and what they return. Times are Unix seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Pod:
    """A pod that has not finished: pending, running or terminating."""

    name: str
    ready_since: float | None = None
    crashed_at: float | None = None
    """When one of its containers last ended and was restarted."""
    draining: bool = False
    deletion_cost: int = 0
    has_node: bool = True
    booting_until: float = 0.0
    """Until then, its worker may be about to start, or have started and not yet be listening for SIGTERM."""


@dataclass(frozen=True, slots=True)
class Revision:
    """One version of the pod template, and its Deployment."""

    name: str
    replicas: int
    pods: tuple[Pod, ...] = ()
    concurrency: int = 1
    """Job slots in each pod. For the new revision, the policy's figure is used."""
    created_at: float = 0.0


@dataclass(frozen=True, slots=True)
class Work:
    """What one pod holds."""

    jobs: int
    oldest_job_seconds: float | None = None
    newest_job_seconds: float | None = None
    job_ids: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Fleet:
    new: str
    """The revision that the spec asks for. It is among `revisions`."""
    revisions: tuple[Revision, ...]
    work: Mapping[str, Work] = field(default_factory=dict)
    """By pod name. A pod that is missing may be busy or idle."""


@dataclass(frozen=True, slots=True)
class Policy:
    max_replicas: int
    drain_timeout_seconds: float
    concurrency: int = 1
    max_concurrent_jobs: int | None = None
    max_surge: int | str = "25%"
    max_unavailable: int | str = 0
    min_ready_seconds: float = 10
    progress_deadline_seconds: float = 600
    switched_off: bool = False
    """Someone asked for zero pods. A release then starts no trial pod, and old code is not kept to fall back on."""


@dataclass(frozen=True, slots=True)
class Unseen:
    """Pods that were asked for and then cancelled before they were seen. They may exist, and be draining."""

    revision: str
    pods: int
    until: float


@dataclass(frozen=True, slots=True)
class Progress:
    """All that the rules remember between steps. A restart keeps only `revision`, `stable` and `stalled`."""

    revision: str | None = None
    """The new revision when this was recorded."""
    stable: str | None = None
    stalled: bool = False
    no_raise_until: float = 0.0
    most_available: int = 0
    """The most pods that the new revision has had available in this rollout."""
    stuck_since: float | None = None
    """When the progress deadline began to run."""
    idle: bool = False
    """The target was zero."""
    unseen: tuple[Unseen, ...] = ()


@dataclass(frozen=True, slots=True)
class Scale:
    revision: str
    replicas: int
    deletion_costs: Mapping[str, int] = field(default_factory=dict)
    """By pod name; written before the count, so that the ReplicaSet removes the right pods."""


@dataclass(frozen=True, slots=True)
class Step:
    progress: Progress
    scale: tuple[Scale, ...] = ()
    """In order. If one write fails, the rest must not be made."""
    delete: tuple[str, ...] = ()
    waiting_for: str = ""
    """Why the fleet is not yet as it should be, such as "2 draining pods to finish their jobs"."""
    settled: bool = False
    """The passing of time alone will not change the next step."""


@dataclass(frozen=True, slots=True)
class Census:
    """The fleet in numbers, for status."""

    serving: int
    available: int
    draining: int
    updated: int
    """Serving pods of the new revision."""
    updated_available: int
    rolled_out: bool
    """No other revision serves, and the new one is stable or has never been needed. Old pods may still be draining."""
