"""A cluster for the fleet rules to act on: the truth, and the late view of it that an operator has."""

from collections import deque
from dataclasses import dataclass, field
from enum import Enum
from itertools import count

from workerpool.fleet.state import Fleet, Pod, Revision, Work

MAX_LAG = 4
"""Seconds, for the ReplicaSet controller and again for the operator's cache."""
DRAIN_TIMEOUT = 40
BOOT = 20


class Release(Enum):
    GOOD = "good"
    NEVER_STARTS = "never starts"
    CRASH_LOOPS = "crash loops"


@dataclass
class Deployment:
    name: str
    release: Release
    concurrency: int
    created_at: float
    replicas: int = 0


@dataclass(eq=False)
class TruePod:
    name: str
    owner: Deployment
    created_at: float
    starts_at: float
    crash_loops: bool
    placed_at: float | None = None
    ready_since: float | None = None
    crashed_at: float | None = None
    gone_at: float | None = None
    evicted: bool = False
    cost: int = 0
    jobs: int = 0
    overlong: bool = False

    @property
    def booting_until(self):
        fails = self.crashed_at or self.owner.release is Release.NEVER_STARTS
        return 0 if self.placed_at is None or fails else self.placed_at + BOOT

    def ready_for(self, seconds, now):
        return self.ready_since is not None and now - self.ready_since >= seconds


@dataclass
class Cluster:
    random: object
    now: float = 1000.0
    full: bool = False
    """No node has room, so new pods stay Pending."""
    deployments: dict = field(default_factory=dict)
    pods: list = field(default_factory=list)
    created: int = 0
    losses: list = field(default_factory=list)
    """When each eviction or crash took a Ready pod, and that pod's job slots."""
    acted_on: dict = field(default_factory=dict)
    """The count that each ReplicaSet is working to."""
    count_changes: deque = field(default_factory=deque)
    pod_events: deque = field(default_factory=deque)
    cache: dict = field(default_factory=dict)
    serial: count = field(default_factory=count)

    def add_deployment(self, name, release, concurrency):
        self.deployments.setdefault(name, Deployment(name, release, concurrency, self.now))

    def scale(self, name, replicas):
        self.deployments[name].replicas = replicas
        self.count_changes.append((self.now, name, replicas))

    def set_cost(self, name, cost):
        for pod in self.pods:
            if pod.name == name:
                pod.cost = cost

    def serving(self, name=None):
        return [pod for pod in self.pods if pod.gone_at is None and name in (None, pod.owner.name)]

    def victims(self, name, replicas):
        """As the ReplicaSet controller ranks them: no node, not Ready, lower cost, Ready for less time."""
        ranked = sorted(
            self.serving(name),
            key=lambda p: (p.placed_at is not None, p.ready_since is not None, p.cost, -(p.ready_since or 0)),
        )
        return ranked[: max(0, len(ranked) - replicas)]

    def evict(self, pod):
        self._note_loss(pod)
        pod.evicted = True
        self._terminate(pod)

    def crash(self, pod):
        self._note_loss(pod)
        pod.ready_since, pod.crashed_at, pod.starts_at = None, self.now, self.now + self.random.choice((2, 9))
        pod.jobs, pod.overlong = 0, False
        self._publish(pod)

    def fail_readiness(self, pod):
        self._note_loss(pod)
        pod.ready_since, pod.starts_at = None, self.now + 15
        self._publish(pod)

    def tick(self, promptness):
        """One second passes. Each waiting change gets through with this probability, or when it is overdue."""
        self.now += 1
        while self._due(self.count_changes, promptness):
            _, name, replicas = self.count_changes.popleft()
            self.acted_on[name] = replicas
            self._sync(name)
        for name in self.deployments:
            self._sync(name)
        for pod in list(self.pods):
            self._run(pod)
        while self._due(self.pod_events, promptness):
            self._deliver()

    def relist(self):
        while self.pod_events:
            self._deliver()

    def view(self, new, knows_work):
        """Pods lag. Replica counts and costs do not, since the operator caches its own writes."""
        costs = {pod.name: pod.cost for pod in self.pods}
        pods = {name: [] for name in self.deployments}
        for name, (owner, state, placement) in self.cache.items():
            pods.get(owner, []).append(Pod(name, *state, costs.get(name, 0), *placement))
        revisions = tuple(
            Revision(d.name, d.replicas, tuple(pods[d.name]), d.concurrency, d.created_at)
            for d in self.deployments.values()
        )
        work = {p.name: Work(p.jobs, DRAIN_TIMEOUT + 1 if p.overlong else 1, 1) for p in self.pods if knows_work}
        return Fleet(new, revisions, work)

    def _due(self, queue, promptness):
        return queue and (self.now - queue[0][0] >= MAX_LAG or self.random.random() < promptness)

    def _deliver(self):
        _, name, state = self.pod_events.popleft()
        if state:
            self.cache[name] = state
        else:
            del self.cache[name]

    def _sync(self, name):
        if name not in self.deployments:
            return
        owner, replicas = self.deployments[name], self.acted_on.get(name, 0)
        missing = replicas - len(self.serving(name))
        for pod in self.victims(name, replicas) if missing < 0 else ():
            self._terminate(pod)
        for _ in range(missing):
            starts_at = self.now + self.random.choice((0, 1, 6))
            pod = TruePod(
                f"{name}-{next(self.serial)}", owner, self.now, starts_at, owner.release is Release.CRASH_LOOPS
            )
            self.pods.append(pod)
            self.created += 1
            self._publish(pod)

    def _run(self, pod):
        if pod.gone_at is not None:
            if self.now >= pod.gone_at:
                self.pods.remove(pod)
                self.pod_events.append((self.now, pod.name, None))
        elif pod.placed_at is None:
            if not self.full:
                pod.placed_at = self.now
                self._publish(pod)
                self._run(pod)
        elif pod.ready_since is None:
            if self.now >= pod.starts_at and not self.full and pod.owner.release is not Release.NEVER_STARTS:
                pod.ready_since = self.now
                self._publish(pod)
        elif pod.crash_loops and pod.ready_for(3, self.now):
            self.crash(pod)

    def _terminate(self, pod):
        pod.gone_at = self.now + self.random.choice((1, 15, DRAIN_TIMEOUT) if pod.jobs else (1, 2, 12))
        self._publish(pod)

    def _note_loss(self, pod):
        if pod.ready_for(MAX_LAG, self.now):
            self.losses.append((self.now, pod.owner.concurrency))

    def _publish(self, pod):
        state = (pod.ready_since, pod.crashed_at, pod.gone_at is not None)
        placement = (pod.placed_at is not None, pod.booting_until)
        self.pod_events.append((self.now, pod.name, (pod.owner.name, state, placement)))
