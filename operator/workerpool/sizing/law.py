"""The sizing law.

Grow at once to the pods that start every job in time. Give up a pod once the fleet has idled away what it would cost
to start it again, but not below arrival rate x service time. Spend more of the allowed wait while few jobs are late,
and less while many are.
"""

import math
from dataclasses import dataclass, field, replace

from workerpool.sizing import flow, limits, load, waits
from workerpool.sizing.crew import Crew
from workerpool.sizing.demand import LEAD_STARTUPS, Demand, demand_of, steady_jobs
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
DRAIN_COST_JOBS = 1.5
"""A pod that stops while busy leaves its other slots unused for about this many service times."""
HOLD_PER_CAUTION = 3
ROUND_UP_FROM = 0.4
LAST_POD_STAYS_FOR_JOBS = 2
"""Jobs in one start-up time. With more, the last pod would be called back before it had gone."""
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

    slots = crew.ready * goal.concurrency if crew else None
    level = flow.level_of(sample, slots, goal.concurrency, previous.load.arrival_rate)
    ledger = flow.reopen(previous.ledger, now - 1) if previous.rests_until and previous.ledger else previous.ledger
    elapsed = min(max(now - ledger.read_at, 0.0), startup) if ledger else 0.0
    ledger, interval = flow.advance(ledger, sample, level, now)
    estimate, waited = previous.load, previous.waits
    if interval:
        estimate = load.advance(estimate, interval, sample, RATE_WINDOW_STARTUPS * startup)
        waited = waits.advance(
            waited,
            interval,
            waiting=level.waiting,
            oldest_seconds=sample.oldest_wait_seconds,
            target_seconds=goal.target_wait_seconds,
            recent_arrivals=estimate.arrivals,
            held_back=previous.wanted > previous.replicas or previous.replicas >= goal.max_replicas or sample.paused,
            now=now,
        )
    active = sample.waiting or sample.running or (interval and interval.arrivals)
    active_at = now if active else previous.active_at
    caution = waited.caution if now - active_at < SPARE_EXPIRES_SECONDS else min(waited.caution, 0.0)
    oldest = waited.oldest_seconds if sample.oldest_wait_seconds is None else sample.oldest_wait_seconds
    demand = demand_of(sample, level, estimate, goal, oldest_seconds=oldest, caution=caution, startup_seconds=startup)

    watched_since = now if previous.watched_since is None else previous.watched_since
    current, wanted, idle_pod_seconds = previous.replicas, demand.pods, 0.0
    if wanted < current:
        care = 1 + HOLD_PER_CAUTION * max(caution, 0.0)
        restart = startup + sample.lag_seconds
        emptied = now - max(active_at, watched_since) >= EMPTY_FOR_STARTUPS * restart * care and not demand.jobs
        kept = 0 if emptied or sample.paused else min(_steady_pods(estimate, demand, goal, startup), current)
        if current <= floor.pods:
            wanted = max(wanted, kept)
        elif now - watched_since < WATCH_FIRST_STARTUPS * startup:
            wanted = current
        elif not emptied:
            idle_pod_seconds = previous.idle_pod_seconds + _idleness(current, estimate, demand, goal) * elapsed
            going, idle_pod_seconds = divmod(idle_pod_seconds, _restart_cost(restart, estimate, goal) * care)
            wanted = max(wanted, kept, current - int(going))
    if demand.cause == "probe":
        wanted = max(wanted, current)

    limit = limits.tightest(sample, goal, crew, current) if wanted else None
    if sample.partitions and current and wanted != current:
        rebalance_at = previous.resized_at + (startup if wanted > current else REBALANCE_EVERY_SECONDS)
        if now < rebalance_at and wanted < current:
            wanted, idle_pod_seconds = (
                current,
                previous.idle_pod_seconds + _idleness(current, estimate, demand, goal) * elapsed,
            )
        elif now < rebalance_at and current < sample.partitions:
            limit = Limit(current, "Rebalancing", sample.partitions)
    if limit and limit.pods >= min(wanted, goal.max_replicas):
        limit = None
    replicas = _within(limit.pods if limit else wanted, floor, goal)

    settled = not (demand.jobs or active or estimate.arrivals or sample.due_in_seconds) and wanted == demand.pods
    rests_until = 0.0
    if settled and interval and estimate.quiet_seconds >= RATE_WINDOW_STARTUPS * startup:
        rests_until = min(floor.until, active_at + SPARE_EXPIRES_SECONDS if caution > 0 else math.inf)
    return Sizing(
        replicas=replicas,
        wanted=wanted,
        demand=demand,
        floor=floor,
        limit=limit,
        sample=sample,
        goal=goal,
        startup_seconds=startup_seconds,
        load=estimate,
        waits=waited,
        ledger=ledger,
        idle_pod_seconds=idle_pod_seconds,
        watched_since=watched_since,
        active_at=active_at,
        resized_at=previous.resized_at if replicas == current else now,
        rests_until=rests_until,
    )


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


def _measured_service_seconds(estimate: Load) -> float:
    return (estimate.rough_service_seconds if estimate.exact else estimate.service_seconds) or 0.0


def _steady_pods(estimate: Load, demand: Demand, goal: Goal, startup: float) -> int:
    """What arrivals will keep busy. A lull in the jobs present is no reason to go below it."""
    rate = estimate.arrival_rate or 0.0
    pods = int(rate * _measured_service_seconds(estimate) / goal.concurrency + 1 - ROUND_UP_FROM)
    if goal.headroom and estimate.arrivals > 1:
        # Headroom is idle by design, so only a margin keeps it from following every ripple in the rate.
        jobs = steady_jobs(estimate, demand.running) * (1 + 1 / math.sqrt(estimate.arrivals))
        pods = max(pods, math.ceil(jobs * (1 + goal.headroom) / goal.concurrency))
    return max(pods, int(rate * startup >= LAST_POD_STAYS_FOR_JOBS))


def _idleness(pods: int, estimate: Load, demand: Demand, goal: Goal) -> float:
    """Idle pods, counted once for each pod that is surplus, so that a large surplus goes as soon as a small one."""
    steady = (estimate.arrival_rate or 0.0) * _measured_service_seconds(estimate)
    surplus = pods - max(steady, demand.jobs + demand.spare_slots) / goal.concurrency
    return max(pods - demand.running / goal.concurrency, 0.0) * max(surplus, 1.0)


def _restart_cost(startup: float, estimate: Load, goal: Goal) -> float:
    """In pod-seconds."""
    return startup + DRAIN_COST_JOBS * _measured_service_seconds(estimate) * (1 - 1 / goal.concurrency)
