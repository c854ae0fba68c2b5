"""The fleet's promises, checked against the true cluster while the rules see only a late copy of it.

For a deeper search, set FLEET_SCHEDULES to the number of schedules to try, and pass --timeout=0.
"""

import math
import os
import random
import sys
from dataclasses import replace

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from tests.unit.fleet.model_cluster import DRAIN_TIMEOUT, MAX_LAG, Cluster, Release
from workerpool.fleet import rules
from workerpool.fleet.state import Policy, Progress

MIN_READY = 10
DEADLINE = 60

targets = st.sampled_from([8, 0, 1, 2, 3, 5, 12])
seconds = st.sampled_from([1, 2, 5, 14, 30, 90])
max_replicas = st.sampled_from([8, 3, 12])
max_jobs = st.sampled_from([None, None, 4, 9, 16])


def share(amount, of):
    return int(amount[:-1]) * of / 100 if isinstance(amount, str) else amount


class Pool(RuleBasedStateMachine):
    cluster = None

    @initialize(
        seed=st.integers(0, 2**16),
        policy=st.builds(
            Policy,
            max_replicas=max_replicas,
            drain_timeout_seconds=st.just(DRAIN_TIMEOUT),
            concurrency=st.sampled_from([1, 2]),
            max_concurrent_jobs=max_jobs,
            max_surge=st.sampled_from(["25%", 0, 1, "100%"]),
            max_unavailable=st.sampled_from([0, 0, 1, "50%"]),
            min_ready_seconds=st.just(MIN_READY),
            progress_deadline_seconds=st.just(DEADLINE),
        ),
        promptness=st.sampled_from([1, 0.7, 0]),
        mishaps=st.sampled_from([0, 0, 0.2]),
        knows_work=st.sampled_from([True, True, False]),
        overlong=st.sampled_from([0, 0, 0.4]),
        first=st.sampled_from([Release.GOOD, Release.GOOD, *Release]),
        demand=targets,
        wait=seconds,
    )
    def create(self, seed, policy, promptness, mishaps, knows_work, overlong, first, demand, wait):
        self.random = random.Random(seed)
        self.cluster = Cluster(self.random)
        self.policy, self.asked = policy, demand
        self.promptness, self.mishaps, self.knows_work, self.overlong = promptness, mishaps, knows_work, overlong
        self.progress, self.statuses = Progress(), [(None, None, False)]
        self.history, self.policies, self.writes = [], [], 0
        self.release(first, None, wait)

    @rule(
        release=st.sampled_from([Release.GOOD, *Release]),
        concurrency=st.sampled_from([None, None, 1, 2, 3, 4]),
        wait=seconds,
    )
    def release(self, release, concurrency, wait):
        self.history.append((f"r{len(self.history)}", release, concurrency or self.policy.concurrency))
        self.apply(self.history[-1], wait)

    @rule(waits=st.lists(st.integers(12, 30), min_size=2, max_size=3))
    def release_in_quick_succession(self, waits):
        for wait in waits:
            self.release(Release.GOOD, None, wait)

    @rule(back=st.integers(1, 3), wait=seconds)
    def roll_back(self, back, wait):
        self.apply(self.history[-1 - back % len(self.history)], wait)

    @rule(demand=st.lists(targets, min_size=1, max_size=4), wait=seconds)
    def change_demand(self, demand, wait):
        for self.asked in demand:
            self.hand_out_jobs()
            self.run(1)
        self.run(wait)

    @rule(pods=max_replicas, jobs=max_jobs, wait=seconds)
    def change_ceilings(self, pods, jobs, wait):
        self.set_policy(max_replicas=pods, max_concurrent_jobs=jobs)
        self.run(wait)

    @rule(
        harm=st.sampled_from(["evict", "crash", "fail_readiness", "crash_loop"]),
        demand=st.none() | targets,
        wait=seconds,
    )
    def harm_a_pod(self, harm, demand, wait):
        if serving := self.cluster.serving():
            pod = self.random.choice(serving)
            if harm == "crash_loop":
                pod.crash_loops = True
            else:
                getattr(self.cluster, harm)(pod)
        self.change_demand([self.asked if demand is None else demand], wait)

    @rule(demand=targets, wait=seconds)
    def run_out_of_nodes(self, demand, wait):
        self.cluster.full = True
        self.change_demand([demand], wait)
        self.cluster.full = False

    @rule(before=st.lists(targets, max_size=2), after=targets)
    def restart_operator(self, before, after):
        self.change_demand(before, 0)
        self.restart()
        self.change_demand([after], 1)

    # The operator

    def apply(self, revision, wait):
        self.new, _, concurrency = revision
        self.cluster.add_deployment(*revision)
        self.set_policy(concurrency=concurrency)
        self.hand_out_jobs()
        self.run(wait)

    def set_policy(self, **changes):
        self.policy = replace(self.policy, **changes)
        self.policies.append(self.policy)

    def restart(self):
        status = self.random.choice([(None, None, False), *self.statuses[-2:], self.statuses[-1]])
        self.progress = rules.resume(*status, self.cluster.now)
        self.cluster.relist()

    def hand_out_jobs(self):
        busy = self.random.choice([0.5, 0.5, 1, 0])
        for pod in self.cluster.serving():
            if pod.ready_since is not None:
                pod.jobs = self.random.randint(1, pod.owner.concurrency) * (self.random.random() < busy)
                pod.overlong = bool(pod.jobs) and self.random.random() < self.overlong

    def run(self, duration):
        for _ in range(duration):
            self.operate()
            self.cluster.tick(self.promptness)
            self.check_live_pods_are_under_the_ceilings()

    def operate(self):
        cluster = self.cluster
        self.fleet = cluster.view(self.new, self.knows_work)
        self.step = step = rules.next_step(self.fleet, self.asked, self.policy, self.progress, cluster.now)
        if step.settled and step.progress != self.progress:
            assert rules.next_step(self.fleet, self.asked, self.policy, step.progress, cluster.now + 1e4) == step
        self.progress = step.progress
        if (status := (self.progress.revision, self.progress.stable, self.progress.stalled)) != self.statuses[-1]:
            self.statuses.append(status)

        for scale in step.scale:
            for name, cost in scale.deletion_costs.items():
                if self.interrupted(self.mishaps / 4):
                    return
                cluster.set_cost(name, cost)
            if self.interrupted(self.mishaps):
                return
            before = cluster.deployments[scale.revision].replicas
            cluster.scale(scale.revision, scale.replicas)
            self.writes += 1
            if scale.replicas > before:
                self.check_raise(scale.revision)
            else:
                self.check_availability(scale)
                self.check_victims(scale)
        for name in step.delete:
            if self.interrupted(self.mishaps):
                return
            assert name not in (self.new, self.progress.stable)
            assert not [pod for pod in cluster.pods if pod.owner.name == name]
            assert not cluster.acted_on.get(name)
            assert not [change for change in cluster.count_changes if change[1] == name and change[2]]
            del cluster.deployments[name]
            self.writes += 1

    def interrupted(self, chance):
        """The next write fails, or the operator dies before making it."""
        if self.random.random() >= chance:
            return False
        if self.random.random() < 0.5:
            self.restart()
        return True

    # The design's terms, worked out apart from the code under test

    @property
    def slots(self):
        jobs = self.policy.max_concurrent_jobs
        return math.inf if jobs is None else jobs // self.policy.concurrency

    @property
    def target(self):
        return min(self.asked, self.policy.max_replicas, self.slots)

    @property
    def surge(self):
        return min(math.ceil(share(self.policy.max_surge, max(self.target, 1))), self.slots - self.target)

    @property
    def unavailable(self):
        allowed = math.floor(share(self.policy.max_unavailable, self.target))
        return 0 if self.progress.stalled else min(self.target, allowed if allowed + self.surge else 1)

    def footprints(self):
        draining = [pod.owner.name for pod in self.cluster.pods if pod.gone_at and not pod.evicted]
        return [
            (d, max(d.replicas, len(self.cluster.serving(d.name))) + draining.count(d.name))
            for d in self.cluster.deployments.values()
        ]

    def in_new_pods(self, counts):
        whole = self.policy.concurrency
        return sum(pods * min(d.concurrency, whole) for d, pods in counts) // whole

    def assert_under_ceilings(self, counts, policies):
        most_pods = max(p.max_replicas + math.ceil(share(p.max_surge, p.max_replicas)) for p in policies)
        most_jobs = max(p.max_concurrent_jobs or math.inf for p in policies)
        assert sum(pods for _, pods in counts) <= most_pods
        assert sum(pods * d.concurrency for d, pods in counts) <= most_jobs

    # The promises

    def check_live_pods_are_under_the_ceilings(self):
        self.assert_under_ceilings([(pod.owner, 1) for pod in self.cluster.pods if not pod.evicted], self.policies)

    def check_raise(self, name):
        deployments = self.cluster.deployments
        self.assert_under_ceilings(self.footprints(), [self.policy])
        assert name in (self.new, self.progress.stable)
        rolling = any(pods or d.name == self.progress.stable for d, pods in self.footprints() if d.name != self.new)
        if name == self.new and rolling and not any(pod.overlong for pod in self.cluster.pods):
            in_surge = self.in_new_pods(self.footprints()) <= max(self.target + self.surge, 1)
            replicas = self.in_new_pods((d, d.replicas) for d in deployments.values())
            assert in_surge or replicas <= self.target - self.unavailable

    def doomed(self):
        return [pod for d in self.cluster.deployments.values() for pod in self.cluster.victims(d.name, d.replicas)]

    def replacing(self):
        return any(
            r.replicas or any(not p.draining for p in r.pods) for r in self.fleet.revisions if r.name != self.new
        )

    def check_availability(self, scale):
        cluster, policy = self.cluster, self.policy
        victims = cluster.victims(scale.revision, scale.replicas)
        if not any(pod.ready_for(MIN_READY, cluster.now) and pod.crashed_at is None for pod in victims):
            return
        doomed, proof = self.doomed(), MIN_READY if self.replacing() else 0
        left = [p.owner.concurrency for p in cluster.serving() if p not in doomed and p.ready_for(proof, cluster.now)]
        left += [slots for at, slots in cluster.losses if cluster.now - at <= MAX_LAG]
        sizes = {d.concurrency for d in cluster.deployments.values()}
        squeezed = len(sizes) > 1 and (
            len(left) >= policy.max_replicas - self.unavailable
            or sum(left) + max(sizes) + policy.concurrency > (policy.max_concurrent_jobs or math.inf)
        )
        assert squeezed or sum(left) >= (self.target - self.unavailable) * policy.concurrency

    def check_victims(self, scale):
        cluster = self.cluster
        if not self.knows_work or cluster.pod_events or len(cluster.count_changes) > len(self.step.scale):
            return
        victims = cluster.victims(scale.revision, scale.replicas)
        for pod in victims:
            has_booted = pod.ready_for(MIN_READY, cluster.now) or (pod.ready_since and pod.jobs)
            assert has_booted or cluster.now >= pod.booting_until
        survivors = [pod for pod in cluster.serving(scale.revision) if pod not in victims]
        ceiling = min(self.policy.max_replicas, self.slots)
        if self.replacing():
            victims = [pod for pod in victims if pod.ready_for(MIN_READY, cluster.now) and pod.crashed_at is None]
            if scale.revision != self.new and len({d.concurrency for d in cluster.deployments.values()}) == 1:
                counts = {r.name: r.replicas for r in self.fleet.revisions if r.name != self.new}
                counts |= {s.revision: s.replicas for s in self.step.scale if s.revision != self.new}
                survivors = [
                    pod
                    for name, kept in counts.items()
                    for pod in sorted(cluster.serving(name), key=lambda p: -p.jobs)[:kept]
                    if pod.ready_for(MIN_READY, cluster.now) and pod.crashed_at is None
                ]
        elif self.progress.stable in (None, self.new) and len(victims) + len(survivors) <= ceiling:
            assert not [pod for pod in victims if pod.overlong and (pod.ready_since or pod.crashed_at is None)]
        if any(pod.jobs and pod.ready_since for pod in victims):
            assert all(pod.jobs for pod in survivors)

    def teardown(self):
        if self.cluster is not None and sys.exception() is None:
            self.check_the_fleet_comes_to_rest()

    def check_the_fleet_comes_to_rest(self):
        cluster, self.mishaps = self.cluster, 0
        for pod in cluster.pods:
            pod.overlong, pod.crash_loops = False, pod.owner.release is Release.CRASH_LOOPS
        self.run(MAX_LAG)
        created, quiet = cluster.created, 0
        for _ in range(200):
            writes = self.writes
            self.run(10)
            quiet = quiet + 10 if writes == self.writes else 0
            if quiet > DEADLINE + DRAIN_TIMEOUT:
                break
        else:
            raise AssertionError("the writes never cease")

        census = rules.census(self.fleet, self.policy, self.progress, cluster.now)
        new, stable = cluster.deployments[self.new], cluster.deployments.get(self.progress.stable)
        if all(concurrency == new.concurrency for _, _, concurrency in self.history):
            assert cluster.created - created <= 2 * self.target + self.surge + 1
        healthy = [pod for pod in cluster.serving() if pod.owner.release is Release.GOOD]
        no_room_to_retry = self.progress.stalled and new.replicas == census.updated_available
        if new.release is Release.GOOD and not no_room_to_retry:
            assert list(cluster.deployments) == [self.new]
            assert len(cluster.pods) == census.updated_available == self.target
            assert (census.rolled_out, self.step.settled, self.step.waiting_for) == (True, True, "")
        elif stable and stable.release is Release.GOOD:
            capacity = sum(pod.owner.concurrency for pod in healthy)
            at_a_ceiling = len(healthy) == self.policy.max_replicas or (
                capacity + stable.concurrency > (self.policy.max_concurrent_jobs or math.inf)
            )
            assert self.progress.stalled or not new.replicas
            assert capacity >= self.target * new.concurrency or (at_a_ceiling or not self.progress.stalled)
            assert not census.rolled_out
        elif self.target and stable is None:
            assert (self.progress.stalled, census.rolled_out) == (True, False)


TestPool = Pool.TestCase
TestPool.settings = settings(
    max_examples=int(os.environ.get("FLEET_SCHEDULES", 500)),
    stateful_step_count=15,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
