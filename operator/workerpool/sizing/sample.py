"""One reading of a queue, in the same words for every broker. What a broker cannot say is None, never zero."""

from dataclasses import dataclass

DUE_HORIZON_SECONDS = 600
MOST_DUE_TIMES = 1000


@dataclass(frozen=True, slots=True)
class Holder:
    """A worker as the broker names it, and the jobs that it has taken."""

    name: str
    """Anything that has the pod's name or IP address in it as a whole word."""
    jobs: int
    oldest_job_seconds: float | None = None
    newest_job_seconds: float | None = None
    job_ids: frozenset[str] = frozenset()
    """Where they come at no extra cost. A job that turns up with a second worker was interrupted at the first."""


@dataclass(frozen=True, slots=True)
class Sample:
    waiting: int
    """Jobs that could start now, due ones included. Where `running` is None, it may count running ones too."""
    running: int | None = None
    """Jobs that workers have taken and not finished."""
    oldest_wait_seconds: float | None = None
    dead_letters: int | None = None

    # The flow of jobs. Any one of these four is enough for sizing to estimate the rest.
    arrived: float | None = None
    """A counter of jobs that became ready to run. It may start anywhere, and may reset."""
    finished: float | None = None
    """A counter of jobs that left a worker, failed ones included. It may start anywhere, and may reset."""
    arrival_rate: float | None = None
    """Jobs a second, from a broker that gives a rate and no counter."""
    service_seconds: float | None = None
    """The recent mean time of a job, from a broker that times them."""

    holders: tuple[Holder, ...] | None = None
    """Every worker that holds a job."""
    lists_idle: bool = False
    """`holders` has the idle workers too, so nothing is known of a pod that it leaves out."""
    orphaned: int = 0
    """Jobs held by workers that are gone. They are not running, but only a live worker can reclaim them."""
    prefetched: int = 0
    """Those of `waiting` that a free worker could not take: another has fetched them, or they await a scheduler."""

    due_in_seconds: tuple[float, ...] = ()
    """When delayed jobs fall due, soonest first: up to MOST_DUE_TIMES of them, within DUE_HORIZON_SECONDS."""
    paused: bool = False
    """The queue hands out no jobs."""
    most_jobs_at_once: int | None = None
    """The broker's own cap on running jobs, such as a global concurrency limit."""
    partitions: int | None = None
    """Pods beyond this many would sit idle, and every change of size interrupts all of them with a rebalance."""
    partitions_behind: int | None = None
    """Those with lag. However long a partition's backlog is, only one pod can work on it."""
    redelivery_seconds: float | None = None
    """How long the broker lets a worker hold a job before giving it to another."""
    lag_seconds: float = 0.0
    """How old these figures may be."""
