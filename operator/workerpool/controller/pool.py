"""One pool's loop: observe, decide, act, report. Nothing in it depends on which event woke it."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from dataclasses import replace
from typing import Literal

from pydantic import ValidationError

from workerpool.api.names import Key
from workerpool.api.spec import Spec
from workerpool.api.status import Load, Status
from workerpool.cluster.children import Children
from workerpool.cluster.client import ClusterError
from workerpool.cluster.original import Original
from workerpool.controller import advice, report
from workerpool.controller.drains import Drains
from workerpool.controller.meter import Meter
from workerpool.controller.plan import Plan, SeenPool, plan_for
from workerpool.controller.polling import Poller
from workerpool.controller.publisher import Publisher
from workerpool.controller.release import Release
from workerpool.controller.report import Situation
from workerpool.controller.workers import Workers
from workerpool.fleet import observe, rules
from workerpool.fleet.observe import SeenPod
from workerpool.fleet.state import Fleet, Progress, Step
from workerpool.sizing.sample import Sample
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context

SHORTEST_GAP_SECONDS = 0.1
"""Between passes, so that a flood of pod events costs a few passes and not one each."""
LONGEST_RETRY_SECONDS = 15

log = logging.getLogger(__name__)


class Pool:
    def __init__(self, seen: SeenPool, children: Children, context: Context) -> None:
        status, now = Status.model_validate(seen.status), time.time()
        self.key = children.pool
        self.situation: Situation | None = None
        self.meter = Meter(status.load or Load())
        self.drains = Drains(status.condition("DrainHealthy"), status.update_revision or "", now)
        self._workers = Workers()
        self._publisher = Publisher(children.client, self.key, seen.uid, status)
        self._children = children
        self._context = context
        self._woken = asyncio.Event()
        self._tasks: dict[Literal["source", "original"], asyncio.Task[None]] = {}
        self._seen = seen
        self._followed: SeenPool | None = None
        self._release: Release | None = None
        self._plan: Plan | None = None
        self._reading: Sample | SourceError | None = None
        self._progress = Progress()
        if deployments := children.own():
            self.meter.start_from(max(status.desired_replicas or 0, *(each.replicas for each in deployments.values())))
            stalled = (condition := status.condition("Stalled")) is not None and condition.reason == report.NO_PROGRESS
            self._progress = rules.resume(status.update_revision, status.current_revision, stalled, now)

    @property
    def status(self) -> Status:
        return self._publisher.published

    def update(self, seen: SeenPool) -> None:
        self._seen = seen
        self.wake()

    def wake(self) -> None:
        self._woken.set()

    def pod_changed(self, before: SeenPod | None, after: SeenPod | None) -> None:
        self.meter.pod_changed(before, after)
        self.drains.pod_changed(before, after, time.time())
        if before and (after is None or after.finished):
            self._workers.pod_left(before.pod.name)
        self.wake()

    async def run(self) -> None:
        failures = 0
        try:
            while True:
                self._woken.clear()
                try:
                    again_in, failures = await self._pass(), 0
                except Exception as error:
                    failures += 1
                    self._log_failure(error)
                    await asyncio.sleep(min(0.1 * 2 ** min(failures, 10), LONGEST_RETRY_SECONDS))
                    continue
                timer = asyncio.get_running_loop().call_later(again_in, self.wake) if again_in else None
                await asyncio.sleep(SHORTEST_GAP_SECONDS)
                await self._woken.wait()
                if timer:
                    timer.cancel()
        finally:
            for task in self._tasks.values():
                task.cancel()

    async def _pass(self) -> float | None:
        """Returns the seconds until another pass is due even if nothing happens."""
        seen = self._seen
        if seen != self._followed:
            try:
                await self._follow(Spec.model_validate(seen.spec), seen.restarted_at)
            except ValidationError as error:
                status = report.report_invalid(self.status, seen.generation, error)
                return await self._publisher.publish(status, time.time())
            self._followed = seen
        assert self._release
        self._plan = plan = await self._release.plan(self._progress)

        step = Step(self._progress, settled=plan.spec.paused)
        if not plan.spec.paused and plan.revision in self._children.own():
            await self._children.maintain(plan.revision, plan.spec.concurrency)
            step = await self._move_fleet(plan)
            await self._release.look_for_missing_pods(plan.revision)
        if not plan.spec.source:
            self.drains.take(None, self._children.pods(), plan.spec.drain.timeout, None, time.time())

        self.situation = self._describe(plan, seen.generation, step, self._release)
        held_back = None
        if self._reading or not plan.spec.source:  # Until the first reading, the last status is the better one.
            held_back = await self._publisher.publish(report.report(self.situation), time.time())
        return held_back if step.settled and not self._release.unsettled else 1

    async def _follow(self, spec: Spec, restarted_at: str | None) -> None:
        previous = self._release.spec if self._release else None
        await self._follow_original(spec)
        self._release, self._plan = Release(spec, restarted_at, self._children), self._plan or plan_for(spec, "")
        if not previous or (spec.source, spec.busy_probe) != (previous.source, previous.busy_probe):
            self._reading = None
            self._workers.lose_sight()
            self.meter.forget_source()
            poller = spec.source and Poller(spec.source, spec.busy_probe, self._children, self._context)
            self._replace_task("source", poller.run(self._take_reading) if poller else None)

    async def _follow_original(self, spec: Spec) -> None:
        name, original = spec.template_from and spec.template_from.deployment, self._children.original
        if not name:
            original = None
            self._replace_task("original", None)
        elif original is None or original.key.name != name:
            key = Key(self.key.namespace, name)
            original = Original(self._children.client, key, changed=self.wake, pod_changed=self.pod_changed)
            await original.refresh()
            if self._release is None and (published := self.status.original):
                original.drained_to = published.drained_to
            self.meter.start_from(original.deployment.replicas if original.deployment else 0)
            self._replace_task("original", original.follow())
        if original:
            original.follow_spec(concurrency=spec.concurrency, paused=spec.paused)
        self._children.original = original

    def _replace_task(self, role: Literal["source", "original"], work: Coroutine[None, None, None] | None) -> None:
        if task := self._tasks.pop(role, None):
            task.cancel()
        if work:
            self._tasks[role] = asyncio.create_task(work)

    def _take_reading(self, reading: Sample | SourceError) -> None:
        assert self._plan
        plan, pods, now, found = self._plan, self._children.pods(), time.time(), None
        if isinstance(reading, Sample):
            found = self._workers.take(reading, plan, pods, now)
        else:
            self._workers.lose_sight()
        resized = self.meter.take(found.sample if found else None, plan.goal, pods, self._workers.work, now)
        if resized or reading != self._reading or self.drains.following:
            self.drains.take(found, pods, plan.spec.drain.timeout, self.meter.service_seconds, now)
            self.wake()
        self._reading = reading

    async def _move_fleet(self, plan: Plan) -> Step:
        if self._progress.stable not in self._children.deployments():
            self._progress = replace(self._progress, stable=None)
        target = plan.target(self.meter.sizing.replicas)
        fleet = self._fleet(plan)
        step = rules.next_step(fleet, target, plan.policy, self._progress, time.time())
        self._progress = step.progress
        if step.scale or step.delete:
            why = advice.explanation(plan, self.meter.sizing)
            if len(fleet.revisions) > 1:
                why = f"rolling out revision {plan.revision}, at a size of {target}"
            elif plan.spec.source and not self._reading:
                why = "the queue has not been read yet"
            try:
                await self._children.apply(step, plan.spec.drain, why)
            except ClusterError as error:
                if error.outcome_unknown:
                    self._progress = replace(self._progress, no_raise_until=time.time() + rules.CACHE_LAG_SECONDS)
                raise
        return step

    def _doubts(self, plan: Plan) -> bool:
        trial = self._workers.trial
        return trial.doubted and trial.revision == plan.revision and self._progress.stable not in (None, plan.revision)

    def _fleet(self, plan: Plan) -> Fleet:
        deployments, pods, work = self._children.deployments(), self._children.pods(), self._workers.work
        doubted = self._doubts(plan)
        return observe.assemble(plan.revision, deployments, pods, work, plan.spec.concurrency, new_is_doubted=doubted)

    def _describe(self, plan: Plan, generation: int, step: Step, release: Release) -> Situation:
        original, pods, now = self._children.original, self._children.pods(), time.time()
        return Situation(
            name=self.key.name,
            generation=generation,
            plan=plan,
            sizing=self.meter.sizing,
            startup_seconds=self.meter.startup_seconds,
            source_error=self._reading if isinstance(self._reading, SourceError) else None,
            deployment=self._children.own().get(plan.revision),
            pods=pods,
            census=rules.census(self._fleet(plan), plan.policy, self._progress, now),
            progress=self._progress,
            waiting_for=step.waiting_for,
            pods_refused=release.pods_refused,
            problem=release.problem or (report.contest(original.key.name) if original and original.contested else None),
            takes_no_jobs=self._doubts(plan) and self._workers.trial.deaf,
            drain_health=self.drains.condition(plan.revision, pods, now),
            original=original.summary() if original else None,
            previous=self.status,
        )

    def _log_failure(self, error: Exception) -> None:
        extra = {"pool": str(self.key)}
        if not isinstance(error, ClusterError):
            log.error("a pass failed unexpectedly", exc_info=error, extra=extra)
        else:  # Something that has just been deleted is no cause for alarm: the next pass will know.
            log.log(logging.DEBUG if error.status == 404 else logging.WARNING, "will try again: %s", error, extra=extra)
