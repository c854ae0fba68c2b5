"""The sizing law.

Grow at once to the pods that start every job in time. Give up a pod once the fleet has idled away what it would cost
to start it again, but not below arrival rate x service time. Spend more of the allowed wait while few jobs are late,
and less while many are.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from workerpool.sizing import flow, limits, load, surplus, waits
from workerpool.sizing.crew import Crew
from workerpool.sizing.demand import LEAD_STARTUPS, Demand, demand_of
from workerpool.sizing.goal import Goal
from workerpool.sizing.limits import Limit
from workerpool.sizing.load import Load
from workerpool.sizing.sample import Sample
from workerpool.sizing.schedules import Floor, floor_at
from workerpool.sizing.waits import Waits

UNMEASURED_STARTUP_SECONDS = 30.0
SHORTEST_STARTUP_SECONDS = 8.0
RATE_WINDOW_STARTUPS = 6
WATCH_FIRST_STARTUPS = 2
EMPTY_FOR_STARTUPS = 1.5
HOLD_PER_CAUTION = 3
SPARE_EXPIRES_SECONDS = 3600
REBALANCE_EVERY_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Sizing:
    """The law's answer, and all that it remembers for the next one."""

    replicas: int = 0
    wanted: int = 0
    """The size before any floor or limit."""
    demand: Demand = field(default_factory=Demand)
    floor: Floor = field(default_factory=Floor)
    limit: Limit | None = None
    """What holds the size below `wanted`, other than the goal's ceiling."""
    blind: bool = False
    sample: Sample | None = None
    goal: Goal | None = None
    startup_seconds: float | None = None
    load: Load = field(default_factory=Load)
    waits: Waits = field(default_factory=Waits)
    ledger: flow.Ledger | None = None
    idle_pod_seconds: float = 0.0
    watched_since: float | None = None
    active_at: float = -math.inf
    """When a job was last there, or known to have arrived."""
    resized_at: float = -math.inf
    rests_until: float = 0.0
    """Until then, the same reading can change nothing."""

    @property
    def started(self) -> float:
        """Jobs, since the operator began."""
        return self.waits.started

    @property
    def started_late(self) -> float:
        return self.waits.started_late


class _Seen(NamedTuple):
    """The estimates, brought up to date with one reading."""

    level: flow.Level
    ledger: flow.Ledger
    load: Load
    waits: Waits
    elapsed_seconds: float
    watched_since: float
    active_at: float
    caution: float


def size(
    previous: Sizing,
    sample: Sample | None,
    goal: Goal,
    startup_seconds: float | None,
    now: float,
    crew: Crew | None = None,
) -> Sizing:
    """`sample` is None while the queue cannot be read."""
    same_terms = (goal is previous.goal or goal == previous.goal) and startup_seconds == previous.startup_seconds
    if now < previous.rests_until and same_terms and sample == previous.sample:
        return previous
    startup = max(startup_seconds or UNMEASURED_STARTUP_SECONDS, SHORTEST_STARTUP_SECONDS)
    floor = previous.floor
    if not same_terms or now >= floor.until:
        floor = floor_at(goal.min_replicas, goal.schedules, LEAD_STARTUPS * startup, now)
    if sample is None:
        return _blind(previous, goal, floor, startup_seconds)

    seen = _observe(previous, sample, goal, crew, startup, now)
    oldest = seen.waits.oldest_seconds if sample.oldest_wait_seconds is None else sample.oldest_wait_seconds
    demand = demand_of(
        sample, seen.level, seen.load, goal, oldest_seconds=oldest, caution=seen.caution, startup_seconds=startup
    )
    wanted, idle_pod_seconds = demand.pods, 0.0
    if wanted < previous.replicas:
        wanted, idle_pod_seconds = _shrink(previous, sample, seen, demand, goal, floor, startup, now)
    just_resized = now - previous.resized_at < startup
    limit = limits.tightest(sample, goal, crew, previous.replicas, just_resized=just_resized) if wanted else None
    if limit and limit.pods >= min(wanted, goal.max_replicas):
        limit = None
    replicas = _within(limit.pods if limit else wanted, floor, goal)

    rests_until = 0.0
    if seen.load.at_rest and not demand.jobs and wanted == demand.pods and seen.ledger.opened_at == now:
        rests_until = min(floor.until, seen.active_at + SPARE_EXPIRES_SECONDS if seen.caution > 0 else math.inf)
    return Sizing(
        replicas=replicas,
        wanted=wanted,
        demand=demand,
        floor=floor,
        limit=limit,
        sample=sample,
        goal=goal,
        startup_seconds=startup_seconds,
        load=seen.load,
        waits=seen.waits,
        ledger=seen.ledger,
        idle_pod_seconds=idle_pod_seconds,
        watched_since=seen.watched_since,
        active_at=seen.active_at,
        resized_at=previous.resized_at if replicas == previous.replicas else now,
        rests_until=rests_until,
    )


def _observe(previous: Sizing, sample: Sample, goal: Goal, crew: Crew | None, startup: float, now: float) -> _Seen:
    estimate, waited, ledger = previous.load, previous.waits, previous.ledger
    level = flow.level_of(
        sample, crew.ready * goal.concurrency if crew else None, goal.concurrency, estimate.arrival_rate
    )
    if ledger and previous.rests_until:
        ledger = flow.reopen(ledger, now - 1)
    elapsed = min(max(now - ledger.read_at, 0.0), startup) if ledger else 0.0
    ledger, interval = flow.advance(ledger, sample, level, now)
    if interval:
        window = max(RATE_WINDOW_STARTUPS * startup, goal.target_wait_seconds)
        estimate = load.advance(estimate, interval, sample, window)
        waited = waits.advance(
            waited,
            interval,
            waiting=level.waiting,
            oldest_seconds=sample.oldest_wait_seconds,
            target_seconds=goal.target_wait_seconds,
            recent_arrivals=estimate.arrivals,
            held_back=previous.wanted > previous.replicas or previous.demand.cause == "probe" or sample.paused,
            now=now,
        )
    active_at = now if sample.waiting or sample.running or (interval and interval.arrivals) else previous.active_at
    caution = waited.caution if now - active_at < SPARE_EXPIRES_SECONDS else min(waited.caution, 0.0)
    watched_since = now if previous.watched_since is None else previous.watched_since
    return _Seen(level, ledger, estimate, waited, elapsed, watched_since, active_at, caution)


def _shrink(
    previous: Sizing, sample: Sample, seen: _Seen, demand: Demand, goal: Goal, floor: Floor, startup: float, now: float
) -> tuple[int, float]:
    """The pods to keep, and the idle pod-seconds that are left over."""
    pods, care = previous.replicas, 1 + HOLD_PER_CAUTION * max(seen.caution, 0.0)
    reaction = startup + sample.lag_seconds
    emptied = not demand.jobs and now - seen.active_at >= EMPTY_FOR_STARTUPS * reaction * care
    steady = 0 if emptied or sample.paused else surplus.steady_pods(seen.load, demand, goal, startup)
    fewest = max(demand.pods, min(steady, pods))
    if pods <= floor.pods:
        return fewest, 0.0
    if now - seen.watched_since < WATCH_FIRST_STARTUPS * startup or demand.cause == "probe":
        return pods, 0.0
    idle = previous.idle_pod_seconds + surplus.idleness(pods, seen.load, demand, goal) * seen.elapsed_seconds
    if sample.partitions and now - previous.resized_at < REBALANCE_EVERY_SECONDS:
        return pods, idle
    going, idle = divmod(idle, surplus.restart_pod_seconds(seen.load, goal, reaction) * care)
    return fewest if emptied else max(fewest, pods - int(going)), idle


def _blind(previous: Sizing, goal: Goal, floor: Floor, startup_seconds: float | None) -> Sizing:
    """Unknown is not zero: the size holds, with one pod at least in case there is work."""
    wanted = max(previous.replicas, 1)
    return replace(
        previous,
        replicas=_within(wanted, floor, goal),
        wanted=wanted,
        floor=floor,
        limit=None,
        blind=True,
        goal=goal,
        startup_seconds=startup_seconds,
        ledger=None,
        watched_since=None,
        rests_until=0.0,
    )


def _within(pods: int, floor: Floor, goal: Goal) -> int:
    return min(max(pods, floor.pods), goal.max_replicas)
