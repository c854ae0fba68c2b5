"""Why a worker exited."""

from typing import Literal, get_args

from workerpool.fleet.manifests import GRACE_MARGIN_SECONDS
from workerpool.fleet.observe import KILLED, SeenPod

Cause = Literal["drained", "interrupted", "killed_at_deadline", "crashed", "out_of_memory", "evicted"]
CAUSES: tuple[Cause, ...] = get_args(Cause)

CLEAN_STOPS = (0, 130, 143)
"""Runtimes such as the JVM report the signal that asked them to stop, however well they then stopped."""
CLOCK_SLACK_SECONDS = 2


def classify(seen: SeenPod, *, left_jobs: bool) -> Cause:
    """`left_jobs` is the broker's word: after the exit, the pod's jobs were still unfinished."""
    ending, stop = seen.ending, seen.stop
    if ending and ending.out_of_memory:
        return "out_of_memory"
    killed = ending is None or ending.code == KILLED
    # An eviction that gave the worker its whole grace period is a drain like any other.
    cut_short = stop is None or (ending and ending.at < stop.asked_at + seen.grace_seconds - CLOCK_SLACK_SECONDS)
    if seen.evicted and (stop is None or (killed and cut_short)):
        return "evicted"
    if ending is None or stop is None or ending.at < stop.asked_at:
        return "crashed"
    # A process master kills its stragglers at the drain timeout, which is the margin before the kubelet would.
    if killed and ending.at >= stop.deadline - GRACE_MARGIN_SECONDS - CLOCK_SLACK_SECONDS:
        return "killed_at_deadline"
    if left_jobs:
        return "interrupted"
    return "drained" if ending.code in CLEAN_STOPS else "crashed"


def crashed_lately(seen: SeenPod) -> bool:
    """The jobs that a crash left in a pod's name say nothing of how its next container drained."""
    crashed_at, stop = seen.pod.crashed_at, seen.stop
    return bool(crashed_at and stop and stop.asked_at - seen.grace_seconds < crashed_at < stop.asked_at)
