"""Whether a release takes jobs. One that is Ready but deaf, say to a wrong queue, must not replace the old one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from workerpool.fleet.state import Pod, Work

DOUBT_AFTER_SECONDS = 3
DEAF_AFTER_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Trial:
    revision: str = ""
    took_a_job: bool = False
    jobs_wait_since: float | None = None
    doubted: bool = False
    """Jobs are waiting and it has yet to take one, so for now its pods do not count as available."""
    deaf: bool = False
    """It left jobs waiting for a long time. Only taking one lifts this, for old pods could empty the queue."""
    just_resumed: bool = False


def resume(revision: str, *, deaf: bool) -> Trial:
    """For a fresh operator. Any jobs that it finds waiting may have waited long, so they cast doubt at once."""
    return Trial(revision, doubted=deaf, deaf=deaf, just_resumed=True)


def advance(
    trial: Trial,
    revision: str,
    pods: Iterable[Pod],
    work: Mapping[str, Work],
    *,
    jobs_wait: bool,
    lag: float,
    now: float,
) -> Trial:
    """`jobs_wait` is for jobs that any free worker could take, at a source that would name the worker that did."""
    if trial.just_resumed:
        trial = replace(trial, jobs_wait_since=now - DOUBT_AFTER_SECONDS)
    if trial.revision != revision:
        trial = Trial(revision, jobs_wait_since=trial.jobs_wait_since)
    since = (trial.jobs_wait_since or now) if jobs_wait else None
    known = [pod for pod in pods if pod.name in work]
    if trial.took_a_job or any(work[pod.name].jobs for pod in known):
        return Trial(revision, took_a_job=True, jobs_wait_since=since)
    ignored_for = [now - max(since, pod.ready_since) for pod in known if since and pod.ready_since and not pod.draining]
    deaf = trial.deaf or max(ignored_for, default=0) >= DEAF_AFTER_SECONDS + 2 * lag
    doubted = deaf or (since is not None and now - since >= DOUBT_AFTER_SECONDS)
    return Trial(revision, jobs_wait_since=since, doubted=doubted, deaf=deaf)
