"""What a Deployment says about its pool: the template, the drain, the concurrency and the rollout."""

import operator
from functools import reduce
from typing import Any

from workerpool.adoption.containers import Container
from workerpool.adoption.environment import Environment
from workerpool.adoption.keda.resources import Deployment, RefusedError
from workerpool.adoption.keda.trigger import Notes
from workerpool.adoption.validation import template_mistakes
from workerpool.api.names import Json
from workerpool.fleet import manifests

KUBERNETES_GRACE_SECONDS = 30
GUESSED_DRAIN_SECONDS = 600

_JOBS_AT_ONCE = {"sidekiq": 5, "n8n": 10}
"""Each framework's default, where it does not depend on the machine."""


def readable_template(name: str, deployment: Deployment, notes: Notes) -> Json:
    """Without the fields that the CRD would refuse."""
    for mistake in template_mistakes(deployment.template):
        if not mistake.unknown:
            raise RefusedError(f"Deployment {name}: {mistake.field}: {mistake.fix}")
        *parents, field = mistake.unknown[2:]
        holder: Any = reduce(operator.getitem, parents, deployment.template)  # type: ignore[arg-type]
        del holder[field]
        notes.dropped.append(f"{mistake.field}: {mistake.fix}")
    return deployment.template


def drain_seconds(template: Json, notes: Notes) -> float:
    grace: int = template["spec"].get("terminationGracePeriodSeconds", 0)
    left = grace - manifests.prestop_sleep_seconds(template["spec"])
    if grace > KUBERNETES_GRACE_SECONDS and left > 0:
        notes.guessed.append("drain.timeout, from the grace period. It should be your longest job (--drain-timeout)")
        return left
    notes.guessed.append("drain.timeout, as the grace period says nothing of your longest job (--drain-timeout)")
    return GUESSED_DRAIN_SECONDS


def concurrency(worker: Container, environment: Environment, from_query: int | None, notes: Notes) -> int:
    jobs, evidence = _jobs_at_once(worker, environment)
    if not jobs and from_query:
        jobs, evidence = from_query, "from the query's divisor"
    jobs = max(1, int(jobs or 1))
    notes.guessed.append(f"concurrency {jobs}, {evidence}. It is the jobs that one pod runs at once (--concurrency)")
    return jobs


def _jobs_at_once(worker: Container, environment: Environment) -> tuple[float | None, str]:
    def option(*flags: str) -> float | None:
        return environment.number(worker.option(*flags))

    short = ("-c",) if worker.framework in ("celery", "sidekiq") else ()
    if jobs := option("--concurrency", *short):
        return jobs, "from the command"
    if worker.framework == "dramatiq" and (processes := option("--processes", "-p")):
        return processes * (option("--threads", "-t") or 8), "from the command"
    if worker.framework == "rq":
        return ("worker-pool" in worker.argv and option("--num-workers", "-n")) or 1, "from the command"
    for name, value in environment.variables.items():
        says_so = name.endswith("CONCURRENCY") or (worker.framework, name) == ("sidekiq", "RAILS_MAX_THREADS")
        if says_so and name != "WEB_CONCURRENCY" and (jobs := environment.number(value.public_text)):
            return jobs, f"from {name}"
    if worker.framework in _JOBS_AT_ONCE:
        return _JOBS_AT_ONCE[worker.framework], f"the default of {worker.framework}"
    return None, "as nothing in the files says"


def rollout(deployment: Deployment, notes: Notes) -> Json:
    """Kubernetes's defaults are left out: `kubectl get` prints them although nobody chose them."""
    if deployment.strategy.type == "Recreate":
        notes.dropped.append("strategy Recreate: old and new pods run side by side during a release")
    chosen: Json = {
        name: value
        for name, value in deployment.strategy.rolling_update.items()
        if name in ("maxSurge", "maxUnavailable") and value != "25%"
    }
    if deployment.min_ready_seconds:
        chosen["minReadySeconds"] = deployment.min_ready_seconds
    if deployment.progress_deadline_seconds != 600:
        chosen["progressDeadlineSeconds"] = deployment.progress_deadline_seconds
    return chosen
