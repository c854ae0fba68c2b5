"""One pool's loop: observe, decide, act, report. Nothing in it depends on which event woke it."""

import asyncio
import logging
import math
import time
from collections.abc import Coroutine
from typing import Literal

from pydantic import ValidationError

from workerpool.api.names import Json, Key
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
from workerpool.controller.steering import Steering
from workerpool.controller.workers import Workers
from workerpool.fleet.observe import LOST_POD_SECONDS, SeenPod
from workerpool.fleet.state import Step
from workerpool.sizing.sample import Sample
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context

SHORTEST_GAP_SECONDS = 0.1
"""Between passes, so that a flood of pod events costs a few passes and not one each."""
LONGEST_RETRY_SECONDS = 15

log = logging.getLogger(__name__)


class Pool:
    def __init__(self, seen: SeenPool, children: Children, context: Context) -> None:
        status = _readable(seen.status)
        self.key = children.pool
        self.situation: Situation | None = None
        self.meter = Meter(status.load or Load())
        self.drains = Drains(status.condition("DrainHealthy"), status.update_revision or "", time.time())
        self._workers = Workers(status)
        self._steering = Steering(children, self._workers, status)
        self._publisher = Publisher(children.client, self.key, seen.uid, status)
        self._children = children
        self._context = context
        self._woken = asyncio.Event()
        self._tasks: dict[Literal["source", "original"], asyncio.Task[None]] = {}
        self._seen = seen
        self._followed: tuple[int, str | None] | None = None
        self._release: Release | None = None
        self._plan: Plan | None = None
        self._reading: Sample | SourceError | None = None
        if deployments := children.own():
            self.meter.start_from(max(status.desired_replicas or 0, *(each.replicas for each in deployments.values())))

    @property
    def status(self) -> Status:
        return self._publisher.published

    def update(self, seen: SeenPool) -> None:
        if self._seen.has_status and not seen.has_status:
            self._publisher.published = Status()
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
        if (seen.generation, seen.restarted_at) != self._followed:
            try:
                await self._follow(Spec.model_validate(seen.spec), seen.restarted_at)
            except ValidationError as error:
                status = report.report_invalid(self.status, seen.generation, error)
                return await self._publisher.publish(status, time.time())
            self._followed = (seen.generation, seen.restarted_at)
        assert self._release
        self._plan = plan = await self._release.plan(self._steering.progress)
        if plan.spec.source and not self._reading:
            return None  # Nothing is known yet of who is busy, and the last status is the better one.

        stopping = await self._children.stop_held_pods(plan.spec.drain)
        step = Step(self._steering.progress, settled=plan.spec.paused)
        if not plan.spec.paused and plan.revision in self._children.own():
            sizing = self.meter.sizing
            step = await self._steering.step(plan, plan.target(sizing.replicas), advice.explanation(plan, sizing))
            await self._release.look_for_missing_pods(plan.revision)
        if not plan.spec.source:
            self.drains.take(None, self._children.pods(), plan.spec.drain.timeout, None, time.time())

        self.situation = self._describe(plan, seen.generation, step, self._release)
        held_back = await self._publisher.publish(report.report(self.situation), time.time())
        if stopping or not step.settled or self._release.unsettled:
            return 1
        return held_back or (LOST_POD_SECONDS if self.drains.following else None)

    async def _follow(self, spec: Spec, restarted_at: str | None) -> None:
        previous = self._release.spec if self._release else None
        await self._follow_original(spec)
        self._release, self._plan = Release(spec, restarted_at, self._children), self._plan or plan_for(spec, "")
        if previous and _sizes_itself(spec) and not _sizes_itself(previous):
            self.meter.start_from(sum(each.replicas for each in self._children.deployments().values()))
        if not previous or (spec.source, spec.busy_probe) != (previous.source, previous.busy_probe):
            self._reading = None
            self._workers.lose_sight(spec.drain.timeout if spec.source else math.inf)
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
            self._workers.lose_sight(plan.spec.drain.timeout)
        resized = self.meter.take(found.sample if found else None, plan.goal, pods, self._workers.work, now)
        if resized or reading != self._reading or self.drains.following:
            self.drains.take(found, pods, plan.spec.drain.timeout, self.meter.service_seconds, now)
            self.wake()
        self._reading = reading

    def _describe(self, plan: Plan, generation: int, step: Step, release: Release) -> Situation:
        original, pods, now = self._children.original, self._children.pods(), time.time()
        contest = report.contest(original.key.name) if original and original.contested else None
        return Situation(
            name=self.key.name,
            generation=generation,
            plan=plan,
            sizing=self.meter.sizing,
            startup_seconds=self.meter.startup_seconds,
            source_error=self._reading if isinstance(self._reading, SourceError) else None,
            deployment=self._children.own().get(plan.revision),
            pods=pods,
            census=self._steering.census(plan),
            progress=self._steering.progress,
            waiting_for=step.waiting_for,
            pods_refused=release.pods_refused,
            problem=release.problem or self._steering.problem or contest,
            takes_no_jobs=self._steering.doubts(plan) and self._workers.trial.deaf,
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


def _sizes_itself(spec: Spec) -> bool:
    return spec.replicas is None and not spec.paused


def _readable(status: Json) -> Status:
    """A status that someone has edited into nonsense is as good as none."""
    try:
        return Status.model_validate(status)
    except ValidationError:
        return Status()
