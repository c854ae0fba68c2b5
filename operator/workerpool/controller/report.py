"""Pure: what the operator knows about a pool, as its status."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from pydantic import ValidationError

from workerpool.api import names
from workerpool.api.model import problems
from workerpool.api.status import Condition, Original, Status, condition
from workerpool.api.units import format_duration
from workerpool.controller import advice
from workerpool.controller.plan import Plan
from workerpool.fleet.observe import SeenDeployment, SeenPod
from workerpool.fleet.state import Census, Progress
from workerpool.sizing.law import Sizing
from workerpool.sources.errors import SourceError

NO_PROGRESS = "ProgressDeadlineExceeded"


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that only the pool's author can put right."""

    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Situation:
    name: str
    generation: int
    plan: Plan
    sizing: Sizing
    startup_seconds: float | None
    source_error: SourceError | None
    deployment: SeenDeployment | None
    """That of the plan's revision."""
    pods: Collection[SeenPod]
    census: Census
    progress: Progress
    waiting_for: str
    problem: Problem | None
    pods_refused: str | None
    takes_no_jobs: bool
    drain_health: Condition
    original: Original | None
    previous: Status

    @property
    def target(self) -> int:
        return self.plan.target(self.sizing.replicas)


def report(situation: Situation) -> Status:
    census = situation.census
    return Status(
        observed_generation=situation.generation,
        desired_replicas=situation.target,
        replicas=census.serving,
        ready_replicas=sum(seen.pod.ready_since is not None and not seen.pod.draining for seen in situation.pods),
        updated_replicas=census.updated,
        terminating_replicas=census.draining,
        current_revision=situation.progress.stable,
        update_revision=situation.plan.revision or None,
        update_takes_no_jobs=situation.takes_no_jobs or None,
        original=situation.original,
        selector=f"{names.POOL_LABEL}={situation.name}",
        load=advice.load(situation.sizing, situation.startup_seconds, blind=situation.source_error is not None)
        if situation.plan.spec.source
        else None,
        explanation=advice.explanation(situation.plan, situation.sizing) + _beside_original(situation),
        conditions=(
            *_health(situation),
            *_source(situation),
            advice.limit(situation.plan, situation.sizing),
            situation.drain_health,
        ),
    )


def report_invalid(previous: Status, generation: int, error: ValidationError) -> Status:
    """For a spec that the CRD let through, as when the CRD is newer than the operator."""
    mistakes = "; ".join(f"{field}: {fix}" for field, fix in problems(error))
    problem = Problem("InvalidSpec", f"{mistakes}. The workers are left as they are")
    return previous.model_copy(update={"observed_generation": generation, "conditions": tuple(_stalled(problem))})


def _beside_original(situation: Situation) -> str:
    origin, original = situation.plan.spec.template_from, situation.original
    if not (
        origin and original and original.replicas is not None and (original.replicas or situation.plan.spec.paused)
    ):
        return ""
    return f"; Deployment {origin.deployment} runs {original.replicas}"


def contest(deployment: str) -> Problem:
    problem = f'something scaled Deployment "{deployment}" back up, so the pool has stopped draining it'
    fix = "remove its HPA or ScaledObject, and keep its replicas out of Git or have the sync ignore them"
    return Problem("OriginalScaledUp", f"{problem}: {fix}. Then pause and unpause the pool")


def _health(situation: Situation) -> Iterator[Condition]:
    """The kstatus conditions. Routine scaling leaves them as they are."""
    spec, revision = situation.plan.spec, situation.plan.revision
    if spec.paused and not situation.problem:
        yield condition(
            "Ready", True, "Paused", "spec.paused is set: the pool measures and advises, and changes nothing"
        )
    elif situation.problem:
        yield from _stalled(situation.problem)
    elif situation.progress.stalled:
        yield from _stalled(Problem(NO_PROGRESS, _why_stalled(situation)))
    elif situation.deployment is None or not _rolled_out(situation):
        waiting = f": waiting for {situation.waiting_for}" if situation.waiting_for else ""
        message = f"rolling out revision {revision}{waiting}{_pod_trouble(situation)}"
        yield condition("Ready", False, "RollingOut", message)
        yield condition("Reconciling", True, "RollingOut", message)
    elif situation.source_error and spec.replicas is None:
        yield condition("Ready", False, "SourceUnreachable", situation.source_error.message)
    else:
        yield condition("Ready", True, "Ready", f"revision {revision} is rolled out{_pod_trouble(situation)}")


def _rolled_out(situation: Situation) -> bool:
    """A rollout ends once. A pool that was rolled out at zero pods is only scaling when it starts its first ones."""
    previous, census = situation.previous, situation.census
    ready = previous.condition("Ready")
    was = (
        previous.update_revision == situation.plan.revision and ready and ready.reason in ("Ready", "SourceUnreachable")
    )
    return census.rolled_out or bool(was)


def _stalled(problem: Problem) -> Iterator[Condition]:
    yield condition("Ready", False, problem.reason, problem.message)
    yield condition("Stalled", True, problem.reason, problem.message)


def _why_stalled(situation: Situation) -> str:
    plan, stable = situation.plan, situation.progress.stable
    deadline = format_duration(plan.policy.progress_deadline_seconds)
    message = f"pods of revision {plan.revision} have not become available for {deadline}{_pod_trouble(situation)}"
    if stable and stable != plan.revision:
        return f"{message}. Revision {stable} carries the load: fix the template, or apply the previous one"
    return f"{message}. Look at them with kubectl describe pods -l {names.REVISION_LABEL}={plan.revision}"


def _pod_trouble(situation: Situation) -> str:
    if situation.takes_no_jobs:
        return " (its pods are Ready but take no jobs while some wait: check their queue and their credentials)"
    if situation.pods_refused:
        return f" (its pods are refused: {situation.pods_refused})"
    revision = situation.plan.revision
    troubled = (seen for seen in situation.pods if seen.revision == revision and not seen.pod.draining)
    problems = Counter(seen.problem for seen in troubled if seen.problem)
    return f" (pods report {problems.most_common(1)[0][0]})" if problems else ""


def _source(situation: Situation) -> Iterator[Condition]:
    if error := situation.source_error:
        yield condition("SourceReachable", False, error.reason, error.message)
    elif situation.plan.spec.source:
        yield condition("SourceReachable", True, "Reachable", "the queue is being read")
