"""What is wrong with a pool's drains, and the likely fix."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Literal, get_args

from workerpool.api.names import DRAIN_TIMEOUT_VARIABLE
from workerpool.api.units import format_duration
from workerpool.fleet.exits import Cause
from workerpool.fleet.observe import SeenPod
from workerpool.sizing.sample import Sample

Reason = Literal["RedeliveryTooSoon", "JobsOutlastTimeout", "ExitedHoldingJobs", "SigtermIgnored"]
BY_GRAVITY: tuple[Reason, ...] = get_args(Reason)

LAST_FETCH_SECONDS = 10
"""A worker that was already waiting for a job when SIGTERM came may still be handed one."""
FORGOTTEN_AFTER_SECONDS = 24 * 3600

_SIGTERM_ADVICE = (
    "SIGTERM never reached the worker, or it was ignored. Start the worker with exec and not under a shell or npm, "
    "give it a SIGTERM handler, and make sure that no process master respawns it (`workerpool run` does not)"
)


@dataclass(frozen=True, slots=True)
class Finding:
    reason: Reason
    message: str
    culprit: str
    """The revision at fault."""
    found_during: str = ""
    """The spec's revision when it was first found."""
    seen_at: float = 0.0


def takes_new_jobs(seen: SeenPod, last_start: float | None) -> bool:
    return bool(seen.stop and last_start and last_start > seen.stop.signalled_at + LAST_FETCH_SECONDS)


def of_draining_pod(seen: SeenPod, last_start: float | None) -> Finding | None:
    if not takes_new_jobs(seen, last_start):
        return None
    message = f"pod {seen.pod.name} keeps taking new jobs after it was told to stop: {_SIGTERM_ADVICE}"
    return Finding("SigtermIgnored", message, seen.revision)


def of_exit(seen: SeenPod, cause: Cause, *, left_jobs: bool | None, last_start: float | None) -> Finding | None:
    """`left_jobs` is None where the source cannot say."""
    if not (seen.stop and seen.ending):
        return None
    pod, took = f"pod {seen.pod.name}", format_duration(round(max(0, seen.ending.at - seen.stop.asked_at)))
    if cause == "interrupted":
        advice = f"make it wait for its jobs, and set its framework's own shutdown limit from {DRAIN_TIMEOUT_VARIABLE}"
        message = f"{pod} exited with jobs unfinished, {took} into a {format_duration(seen.grace_seconds)} grace period"
        return Finding("ExitedHoldingJobs", f"{message}: {advice} or drain.timeoutEnv", seen.revision)
    if cause != "killed_at_deadline":
        return None
    killed = f"container {seen.ending.container} of {pod} was killed at its deadline, after {took}"
    took_more = last_start is not None and last_start > seen.stop.signalled_at + 2
    if left_jobs and not took_more:
        return Finding("JobsOutlastTimeout", f"{killed}, in the middle of a job: raise drain.timeout", seen.revision)
    otherwise = ". If a job really took that long, raise drain.timeout" if left_jobs is None else ""
    return Finding("SigtermIgnored", f"{killed}: {_SIGTERM_ADVICE}{otherwise}", seen.revision)


def of_job_lengths(
    longest: tuple[str, float] | None, service_seconds: float | None, sample: Sample, timeout: float, revision: str
) -> Finding | None:
    """`longest` is the oldest running job, as its pod and its age."""
    pod, age = longest or ("", 0.0)
    seconds = max(age, service_seconds or 0)
    length = format_duration(round(seconds))
    evidence = f"pod {pod} has held a job for {length}" if age == seconds else f"jobs take {length} on average"
    if seconds > timeout + 1:
        advice = "a release or a node drain would kill it: raise drain.timeout to the longest job"
        return Finding("JobsOutlastTimeout", f"{evidence}, over {format_duration(timeout)}; {advice}", revision)
    # A job that reaches the limit is taken back at once, so it is never seen beyond it.
    if sample.redelivery_seconds and seconds > 0.9 * sample.redelivery_seconds:
        limit = f"the broker gives a job to another worker after {format_duration(sample.redelivery_seconds)}"
        advice = "unless the workers extend it, raise its visibility or consumer timeout to drain.timeout"
        return Finding("RedeliveryTooSoon", f"{evidence}, and {limit}: {advice}", revision)
    return None


def with_news(standing: Finding | None, news: Finding, revision: str, now: float) -> Finding:
    """The gravest finding stands, in its first words, so that one fault makes one Event."""
    if standing is None:
        return replace(news, found_during=revision, seen_at=now)
    gravest = news if BY_GRAVITY.index(news.reason) > BY_GRAVITY.index(standing.reason) else standing
    if standing.culprit in (news.culprit, revision):
        return replace(gravest, culprit=standing.culprit, found_during=standing.found_during, seen_at=now)
    return replace(news, found_during=revision, seen_at=now)


def still_stands(finding: Finding, revision: str, with_pods: Container[str], drained_well: bool, now: float) -> bool:
    """Faults mostly show during a release, whose new revision may share them. That one has to prove itself.

    `drained_well` says whether a pod of the spec's revision has.
    """
    if now - finding.seen_at > FORGOTTEN_AFTER_SECONDS:
        return False
    if finding.culprit == revision or finding.culprit in with_pods:
        return True
    return finding.found_during == revision and not drained_well
