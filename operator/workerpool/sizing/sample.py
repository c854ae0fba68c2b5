"""One reading of a queue, in the same words for every broker. What a broker cannot say is None, never zero."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Holder:
    """A worker as the broker names it, and the jobs that it has taken."""

    name: str
    """Anything that has the pod's name or IP address in it as a whole word."""
    jobs: int
    oldest_job_seconds: float | None = None
    newest_job_seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Sample:
    waiting: int
    """Jobs that could start now."""
    running: int | None = None
    """Jobs that workers have taken and not finished."""
    arrived: float | None = None
    """A counter of jobs that became ready to run. It may start anywhere, and may reset."""
    oldest_wait_seconds: float | None = None
    dead_letters: int | None = None
    holders: tuple[Holder, ...] | None = None
    """Every worker that holds a job."""
    orphaned: int = 0
    """Jobs held by workers that are gone. They are not running, but only a live worker can reclaim them."""
