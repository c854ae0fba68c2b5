"""One pool's loop: observe, decide, act, report. Nothing in it depends on which event woke it."""

import asyncio
import logging
import time
from dataclasses import replace

from pydantic import ValidationError

from workerpool.api.model import problems
from workerpool.api.spec import Spec
from workerpool.api.status import Load, Status
from workerpool.cluster.children import Children
from workerpool.cluster.client import ClusterError
from workerpool.controller import advice, report
from workerpool.controller.meter import Meter
from workerpool.controller.plan import Plan, SeenPool, plan_for
from workerpool.controller.polling import Poller
from workerpool.controller.publisher import Publisher
from workerpool.controller.report import Problem, Situation
from workerpool.fleet import manifests, observe, rules
from workerpool.fleet.state import Fleet, Progress, Step
from workerpool.sizing.sample import Sample
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Links

SHORTEST_GAP_SECONDS = 0.1
"""Between passes, so that a flood of pod events costs a few passes and not one each."""
LONGEST_RETRY_SECONDS = 15

log = logging.getLogger(__name__)


class Pool:
    def __init__(self, seen: SeenPool, children: Children, links: Links) -> None:
        self.key = children.pool
        self.situation: Situation | None = None
        self._children = children
        self._links = links
        self._woken = asyncio.Event()
        self._polling: asyncio.Task[None] | None = None
        self._seen = seen
        self._applied_generation = 0
        self._asked: Plan | None = None
        """What the spec says."""
        self._plan: Plan | None = None
        """What is followed: the same, unless its Deployment cannot be made."""
        self._problem: Problem | None = None
        self._retry_creation_at = 0.0

        status, deployments = Status.model_validate(seen.status), children.deployments()
        self._publisher = Publisher(children.client, self.key, seen.uid, status)
        found = max([status.desired_replicas or 0, *(each.replicas for each in deployments.values())])
        self.meter = Meter(found, status.load or Load())
        self._progress = Progress()
        if deployments:
            stalled = (condition := status.condition("Stalled")) is not None and condition.reason == report.NO_PROGRESS
            self._progress = rules.resume(status.update_revision, status.current_revision, stalled, time.time())

    def update(self, seen: SeenPool) -> None:
        self._seen = seen
        self.wake()

    def wake(self) -> None:
        self._woken.set()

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
            self._stop_polling()

    async def _pass(self) -> float | None:
        """Returns the seconds until another pass is due even if nothing happens."""
        if self._seen.generation != self._applied_generation:
            self._read_spec()
        generation = self._applied_generation
        if self._asked is None:
            assert self._problem
            status = report.report_invalid(self._publisher.published, generation, self._problem)
            return await self._publisher.publish(status, time.time())

        self._plan = plan = self._asked if self._asked.spec.paused else await self._ensure_deployment(self._asked)
        step = Step(self._progress, settled=plan.spec.paused)
        if not plan.spec.paused and plan.revision in self._children.deployments():
            await self._children.maintain(plan.revision, plan.spec.concurrency)
            step = await self._move_fleet(plan)

        self.situation = self._describe(plan, generation, step)
        held_back = None
        if self.meter.reading or not plan.spec.source:  # Until the first reading, the last status is the better one.
            held_back = await self._publisher.publish(report.report(self.situation), time.time())
        return held_back if step.settled and not self._problem else 1

    def _read_spec(self) -> None:
        self._applied_generation, self._retry_creation_at = self._seen.generation, 0.0
        previous_source = self._asked and self._asked.spec.source
        try:
            self._asked, self._problem = plan_for(Spec.model_validate(self._seen.spec)), None
        except ValidationError as error:
            mistakes = "; ".join(f"{field}: {advice}" for field, advice in problems(error))
            self._asked, self._problem = None, Problem("InvalidSpec", f"{mistakes}. The workers are left as they are")
        self._plan = self._asked
        source = self._asked.spec.source if self._asked else None
        if source != previous_source:
            self._stop_polling()
            self.meter.forget_source()
            if source:
                poller = Poller(source, self.key.namespace, self._children.client, self._links)
                self._polling = asyncio.create_task(poller.run(self._take_reading))

    def _take_reading(self, reading: Sample | SourceError) -> None:
        assert self._plan
        if self.meter.take(reading, self._plan, self._children.pods(), time.time()):
            self.wake()

    def _stop_polling(self) -> None:
        if self._polling:
            self._polling.cancel()

    async def _ensure_deployment(self, asked: Plan) -> Plan:
        """If the spec's revision cannot be made, the one before it goes on following the load."""
        if asked.revision not in self._children.deployments() and time.time() >= self._retry_creation_at:
            await self._create_deployment(asked)
        deployments = self._children.deployments()
        if asked.revision in deployments:
            self._problem = None
            return asked
        for revision in (self._progress.revision, self._progress.stable, *deployments):
            if revision in deployments:
                return plan_for(
                    asked.spec.model_copy(update={"concurrency": deployments[revision].concurrency}), revision
                )
        return asked

    async def _create_deployment(self, plan: Plan) -> None:
        if self._children.is_leaving(plan.revision):
            return
        spec = plan.spec
        manifest = manifests.deployment(
            self.key, self._seen.uid, plan.revision, spec.template, spec.drain, spec.concurrency
        )
        try:
            await self._children.create(manifest)
        except ClusterError as error:
            if error.status == 409:
                taken = f'Deployment "{manifest["metadata"]["name"]}" exists and is not this pool\'s'
                self._problem = Problem("NameTaken", f"{taken}: delete it, or rename the pool")
            elif error.status in (400, 403, 422):
                self._problem = Problem("TemplateRejected", f"the API server refused the template: {error.message}")
            else:
                raise
            self._retry_creation_at = time.time() + LONGEST_RETRY_SECONDS

    async def _move_fleet(self, plan: Plan) -> Step:
        if self._progress.stable not in self._children.deployments():
            self._progress = replace(self._progress, stable=None)
        target = plan.target(self.meter.sizing.replicas)
        step = rules.next_step(self._fleet(plan), target, plan.policy, self._progress, time.time())
        self._progress = step.progress
        if step.scale or step.delete:
            why = advice.explanation(plan, self.meter.sizing)
            if len(self._children.deployments()) > 1:
                why = f"rolling out revision {plan.revision}, at a size of {target}"
            await self._children.apply(step, why)
        return step

    def _fleet(self, plan: Plan) -> Fleet:
        children = self._children
        return observe.assemble(
            plan.revision, children.deployments(), children.pods(), self.meter.work, plan.spec.concurrency
        )

    def _describe(self, plan: Plan, generation: int, step: Step) -> Situation:
        reading = self.meter.reading
        return Situation(
            name=self.key.name,
            generation=generation,
            plan=plan,
            sizing=self.meter.sizing,
            startup_seconds=self.meter.startup_seconds,
            source_error=reading if isinstance(reading, SourceError) else None,
            deployment=self._children.deployments().get(plan.revision),
            pods=self._children.pods(),
            census=rules.census(self._fleet(plan), plan.policy, self._progress, time.time()),
            progress=self._progress,
            waiting_for=step.waiting_for,
            problem=self._problem,
            previous=self._publisher.published,
        )

    def _log_failure(self, error: Exception) -> None:
        extra = {"pool": str(self.key)}
        if not isinstance(error, ClusterError):
            log.error("a pass failed unexpectedly", exc_info=error, extra=extra)
        else:  # Something that has just been deleted is no cause for alarm: the next pass will know.
            log.log(logging.DEBUG if error.status == 404 else logging.WARNING, "will try again: %s", error, extra=extra)
