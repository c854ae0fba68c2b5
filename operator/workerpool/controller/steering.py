"""Moves one pool's fleet towards its target, a step at a time."""

import time
from dataclasses import replace

from workerpool.api.status import Status
from workerpool.cluster.children import Children
from workerpool.cluster.client import ClusterError
from workerpool.controller.plan import Plan
from workerpool.controller.report import NO_PROGRESS, Problem
from workerpool.controller.workers import Workers
from workerpool.fleet import observe, rules
from workerpool.fleet.state import Census, Fleet, Progress, Step

RETRY_SECONDS = 15


class Steering:
    def __init__(self, children: Children, workers: Workers, published: Status) -> None:
        self.progress = Progress()
        self.problem: Problem | None = None
        self._children = children
        self._workers = workers
        self._retry_at = 0.0
        if children.own():
            stalled = (condition := published.condition("Stalled")) is not None and condition.reason == NO_PROGRESS
            self.progress = rules.resume(published.update_revision, published.current_revision, stalled, time.time())

    async def step(self, plan: Plan, target: int, why: str) -> Step:
        if time.time() < self._retry_at:
            return Step(self.progress)
        try:
            await self._children.maintain(plan.revision, plan.spec.concurrency)
            step = await self._move(plan, target, why)
        except ClusterError as error:
            if error.outcome_unknown:
                self.progress = replace(self.progress, no_raise_until=time.time() + rules.CACHE_LAG_SECONDS)
            if not error.refused:
                raise
            advice = "check the operator's RBAC and any admission policy"
            self.problem = Problem("WriteRefused", f"the API server refused a change: {error.message}; {advice}")
            self._retry_at = time.time() + RETRY_SECONDS
            return Step(self.progress)
        self.problem = None
        return step

    def census(self, plan: Plan) -> Census:
        return rules.census(self._fleet(plan), plan.policy, self.progress, time.time())

    def doubts(self, plan: Plan) -> bool:
        """Whether the plan's revision is a release that has yet to show that it takes jobs."""
        trial = self._workers.trial
        return trial.doubted and trial.revision == plan.revision and self.progress.stable not in (None, plan.revision)

    async def _move(self, plan: Plan, target: int, why: str) -> Step:
        if self.progress.stable not in self._children.deployments():
            self.progress = replace(self.progress, stable=None)
        fleet = self._fleet(plan)
        step = rules.next_step(fleet, target, plan.policy, self.progress, time.time())
        self.progress = step.progress
        if step.scale or step.delete:
            rolling = f"rolling out revision {plan.revision}, at a size of {target}"
            await self._children.apply(step, plan.spec.drain, rolling if len(fleet.revisions) > 1 else why)
        if (original := self._children.original) and original.deployment and original.deployment.mixed:
            return replace(step, waiting_for=f"Deployment {original.key.name} to finish its own rollout")
        return step

    def _fleet(self, plan: Plan) -> Fleet:
        deployments, pods, work = self._children.deployments(), self._children.pods(), self._workers.work
        doubted = self.doubts(plan)
        return observe.assemble(plan.revision, deployments, pods, work, plan.spec.concurrency, new_is_doubted=doubted)
