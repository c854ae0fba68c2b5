"""Which revision a pool should run, and getting that revision's Deployment made."""

import time

import orjson

from workerpool.api import names
from workerpool.api.names import Json
from workerpool.api.spec import Spec
from workerpool.cluster.children import Children
from workerpool.cluster.client import ClusterError
from workerpool.controller.plan import Plan, plan_for
from workerpool.controller.report import Problem
from workerpool.fleet import manifests
from workerpool.fleet.state import Progress

RETRY_SECONDS = 15
POD_CREATION_SECONDS = 5


class Release:
    """Lasts as long as the spec is unchanged."""

    def __init__(self, spec: Spec, restarted_at: str | None, children: Children) -> None:
        self.spec = spec
        self.problem: Problem | None = None
        self._restarted_at = restarted_at
        self._children = children
        self._template: Json | None = None
        self._asked = plan_for(spec, revision="")
        self._retry_at = 0.0
        self.pods_refused: str | None = None
        self._ask_why_at: float | None = None

    async def plan(self, progress: Progress) -> Plan:
        """If the spec's revision cannot be made, the one before it goes on following the load."""
        template = self.spec.template or await self._borrow(progress)
        if template is not self._template and template is not None:
            self._template, self._retry_at = template, 0.0
            self._asked = plan_for(self.spec, manifests.revision_of(self._restarted(template), self.spec.drain))
        asked = self._asked
        if self.spec.paused:
            return asked
        if template and asked.revision not in self._children.own() and time.time() >= self._retry_at:
            await self._create(template)
        deployments = self._children.own()
        if template and asked.revision in deployments:
            if deployments[asked.revision].edited and time.time() >= self._retry_at:
                self._retry_at = time.time() + RETRY_SECONDS  # If this is refused, the passes in between still scale.
                await self._children.restore(deployments[asked.revision], self._manifest(template)["spec"]["template"])
            self.problem = None
            return asked
        for revision in (progress.revision, progress.stable, *deployments):
            if revision in deployments:
                spec = self.spec.model_copy(update={"concurrency": deployments[revision].concurrency})
                return plan_for(spec, revision)
        return asked

    @property
    def unsettled(self) -> bool:
        return self.problem is not None or time.time() < self._retry_at or self._ask_why_at is not None

    async def look_for_missing_pods(self, revision: str) -> None:
        deployment, now = self._children.own().get(revision), time.time()
        serving = sum(seen.revision == revision and not seen.pod.draining for seen in self._children.pods())
        if deployment is None or serving >= deployment.replicas:
            self.pods_refused = self._ask_why_at = None
        elif self._ask_why_at is None:
            self._ask_why_at = now + POD_CREATION_SECONDS
        elif now >= self._ask_why_at:
            self._ask_why_at = now + RETRY_SECONDS
            self.pods_refused = await self._children.refusal(revision)

    def _restarted(self, template: Json) -> Json:
        return manifests.restarted(template, self._restarted_at) if self._restarted_at else template

    async def _borrow(self, progress: Progress) -> Json | None:
        original = self._children.original
        assert original
        if original.template is None and progress.revision in self._children.own():
            saved = await self._children.annotation(progress.revision, names.BORROWED_TEMPLATE_ANNOTATION)
            original.template = orjson.loads(saved) if saved else None
        missing = f'Deployment "{original.key.name}" does not exist in this namespace'
        if original.template is None:
            self.problem = Problem("OriginalNotFound", f"{missing}: check the name. A StatefulSet cannot be taken over")
        elif self.problem and self.problem.reason == "OriginalNotFound":
            self.problem = None
        return original.template

    def _manifest(self, template: Json) -> Json:
        children, spec = self._children, self.spec
        manifest = manifests.deployment(
            children.pool, children.uid, self._asked.revision, self._restarted(template), spec.drain, spec.concurrency
        )
        if spec.template_from:
            manifest["metadata"]["annotations"][names.BORROWED_TEMPLATE_ANNOTATION] = orjson.dumps(template).decode()
        return manifest

    async def _create(self, template: Json) -> None:
        if not await self._children.free_name(self._asked.revision):
            return
        manifest = self._manifest(template)
        try:
            await self._children.create(manifest)
        except ClusterError as error:
            if error.status == 409:
                taken = f'Deployment "{manifest["metadata"]["name"]}" exists and is not this pool\'s'
                self.problem = Problem("NameTaken", f"{taken}: delete it, or rename the pool")
            elif error.refused:
                self.problem = Problem("TemplateRejected", f"the API server refused the template: {error.message}")
            else:
                raise
            self._retry_at = time.time() + RETRY_SECONDS
