"""Fleets written short: each letter is a pod."""

from dataclasses import replace

from workerpool.fleet import rules
from workerpool.fleet.state import Fleet, Pod, Policy, Progress, Revision, Work

NOW = 10_000.0
POLICY = Policy(max_replicas=100, drain_timeout_seconds=60)

IDLE, BUSY, OVERLONG = Work(0), Work(1, 5, 5), Work(1, 61, 61)
PODS = {
    "i": ({"ready_since": 0}, IDLE),
    "b": ({"ready_since": 0}, BUSY),
    "B": ({"ready_since": 0}, Work(2, 5, 5)),
    "?": ({"ready_since": 0}, None),
    "o": ({"ready_since": 0}, OVERLONG),
    "O": ({}, OVERLONG),  # failing its readiness probe
    "X": ({"crashed_at": NOW - 1}, OVERLONG),  # dead, though the broker still lists its job
    "p": ({}, IDLE),  # pending
    "n": ({"has_node": False}, IDLE),
    "s": ({"booting_until": NOW + 20}, IDLE),  # starting
    "S": ({"booting_until": NOW + 20}, BUSY),  # at work before its node has said that it is Ready
    "r": ({"ready_since": NOW - 1, "booting_until": NOW + 20}, IDLE),  # Ready as soon as it runs, with no probe
    "R": ({"ready_since": NOW - 1, "booting_until": NOW + 20}, BUSY),
    "u": ({}, BUSY),  # unready
    "y": ({"ready_since": NOW - 1}, BUSY),  # young
    "c": ({"ready_since": NOW - 20, "crashed_at": NOW - 21}, IDLE),  # up again after a crash
    "d": ({"ready_since": 0, "draining": True}, BUSY),
}


def fleet(replicas=None, concurrency=None, **letters):
    """Revisions oldest first; the last is new. Each asks for as many pods as it has serving, unless told otherwise."""
    revisions, work = [], {}
    for age, (name, kinds) in enumerate(letters.items()):
        pods = tuple(Pod(f"{name}-{n}", **PODS[kind][0]) for n, kind in enumerate(kinds))
        work |= {pod.name: PODS[kind][1] for pod, kind in zip(pods, kinds, strict=True) if PODS[kind][1]}
        count = (replicas or {}).get(name, len(kinds) - kinds.count("d"))
        revisions.append(Revision(name, count, pods, (concurrency or {}).get(name, 1), age))
    return Fleet(revisions[-1].name, tuple(revisions), work)


def step(pods, target, progress=None, *, after=0, stable="v1", **policy):
    progress = progress or Progress(pods.new, stable)
    return rules.next_step(pods, target, replace(POLICY, **policy), progress, NOW + after)


def stalled(pods, target, **options):
    return step(pods, target, step(pods, target, **options).progress, after=600, **options)


def writes(result):
    return [(scale.revision, scale.replicas) for scale in result.scale]


def census(pods, result):
    return rules.census(pods, POLICY, result.progress, NOW)
