"""What in a pod template would break its drains."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from workerpool.adoption.containers import (
    Container,
    commands_in,
    program,
    script_of,
    unwrapped,
    workers_and_sidecars,
)
from workerpool.adoption.environment import Environment
from workerpool.adoption.objects import Objects, dig
from workerpool.api import names
from workerpool.api.names import Json
from workerpool.api.spec import Drain
from workerpool.api.units import format_duration
from workerpool.fleet import manifests

_OURS = f"$({names.DRAIN_TIMEOUT_VARIABLE})"
_PACKAGE_MANAGERS = ("npm", "npx", "yarn", "pnpm")
_N8N_TIMEOUT = "N8N_GRACEFUL_SHUTDOWN_TIMEOUT"
_WAITS_FOR_CLIENTS = re.compile(r"(max|min)[-_]sigterm[-_]delay|term_timeout", re.IGNORECASE)
_QUIETS_THE_WORKER = re.compile(r"kill|quiet|cancel_consumer|shutdown|stop|drain\b|touch|POST")


@dataclass(frozen=True)
class Hazard:
    rule: str
    field: str
    problem: str
    fix: str


@dataclass(frozen=True)
class _Limit:
    """A framework's own limit on its shutdown, as an option of its command."""

    title: str
    flags: tuple[str, ...]
    default: float
    units_a_second: int
    argument: str


_LIMITS = {
    "sidekiq": _Limit("Sidekiq", ("-t", "--timeout"), 25, 1, f"-t {_OURS}"),
    "dramatiq": _Limit(
        "Dramatiq", ("--worker-shutdown-timeout",), 600_000, 1000, f"--worker-shutdown-timeout {_OURS}000"
    ),
}


def hazards(template: Json, drain: Drain, objects: Objects, namespace: str) -> Iterator[Hazard]:
    given = dict.fromkeys((names.DRAIN_TIMEOUT_VARIABLE, *drain.timeout_env), str(manifests.timeout_seconds(drain)))
    workers, sidecars = workers_and_sidecars(template)
    for worker in workers:
        environment = Environment(worker.body, objects, namespace, given)
        yield from _wrapper(worker)
        yield from _own_limit(worker, environment, drain)
        yield from _prestop(worker, environment, drain)
    for sidecar in sidecars:
        yield from _sidecar(sidecar, workers[0])
    yield from _eviction(template, drain)
    yield from _refused_by_deployments(template["spec"])


def _wrapper(worker: Container) -> Iterator[Hazard]:
    commands = [words for words in worker.commands if words]
    if not commands or any(words[0] == "trap" for words in commands):
        return
    replacing = [words for words in commands if _replaces_the_shell(words)]
    last = unwrapped((replacing or commands)[-1])
    if program(last) in _PACKAGE_MANAGERS:
        problem = f"{program(last)} runs the worker as its child, and does not reliably pass SIGTERM on and wait"
        yield Hazard("wrapper", worker.argv_field, problem, "start the worker itself, as in [node, worker.js]")
    elif script_of(worker.argv) is not None and not replacing:
        # bash execs a lone command by itself. What /bin/sh does depends on the image.
        if program(worker.argv) == "bash" and len(commands) == 1 and not {"|", ">", ">>"} & set(last):
            return
        problem = "the shell gets SIGTERM and does not pass it on, so the worker takes jobs until it is killed"
        fix = "put exec before the worker's command, outside any pipe or loop, or start it without a shell"
        yield Hazard("wrapper", worker.argv_field, problem, fix)


def _replaces_the_shell(words: list[str]) -> bool:
    rest = unwrapped(words)
    only_redirects = not rest or re.match(r"[0-9]*[<>]", rest[0])
    return "exec" in words[: len(words) - len(rest)] and not only_redirects and "|" not in words


def _own_limit(worker: Container, environment: Environment, drain: Drain) -> Iterator[Hazard]:
    def too_soon(title: str, seconds: float | None, field: str, fix: str) -> Iterator[Hazard]:
        if seconds is not None and seconds < drain.timeout:
            times = f"after {format_duration(seconds)}, though drain.timeout is {format_duration(drain.timeout)}"
            yield Hazard("framework-timeout", field, f"{title} gives up on its jobs {times}", fix)

    if limit := _LIMITS.get(worker.framework or ""):
        written = worker.option(*limit.flags)
        units = limit.default if written is None else environment.number(written)
        fix = f"start it with {limit.argument}"
        yield from too_soon(limit.title, units and units / limit.units_a_second, worker.argv_field, fix)
    elif worker.framework == "n8n":
        # The older name wins where both are set.
        name = "QUEUE_WORKER_TIMEOUT" if "QUEUE_WORKER_TIMEOUT" in environment.variables else _N8N_TIMEOUT
        value = environment.get(name)
        seconds = environment.number(value.text) if value else 30
        yield from too_soon("n8n", seconds, f"{worker.field}.env", f"add {name} to the pool's drain.timeoutEnv")
    elif (remap := environment.variables.get("REMAP_SIGTERM")) and remap.text == "SIGQUIT":
        problem = "REMAP_SIGTERM=SIGQUIT makes Celery cancel its tasks on SIGTERM"
        yield Hazard("framework-timeout", f"{worker.field}.env", problem, "remove the variable")


def _prestop(worker: Container, environment: Environment, drain: Drain) -> Iterator[Hazard]:
    argv = dig(worker.body, "lifecycle", "preStop", "exec", "command") or []
    script = script_of(argv)
    commands = [argv] if script is None else commands_in(script)
    if _QUIETS_THE_WORKER.search(" ".join(argv)):
        return
    field = f"{worker.field}.lifecycle.preStop"
    sleeps = [words[1] for words in map(unwrapped, commands) if program(words) == "sleep" and words[1:]]
    seconds = sum(_sleep_seconds(each, environment) for each in sleeps)
    if any(words[:1] in (["while"], ["until"]) for words in commands):
        problem = "the hook waits while the worker still takes jobs, and so spends the grace period before SIGTERM"
        yield Hazard(
            "prestop", field, problem, "remove it and let the worker drain on SIGTERM, or quiet the worker first"
        )
    elif seconds > manifests.GRACE_MARGIN_SECONDS:
        left = format_duration(max(0, manifests.grace_seconds(drain, 0) - seconds))
        problem = f"the hook sleeps {format_duration(seconds)} of the grace period away, which leaves jobs {left}"
        yield Hazard("prestop", field, problem, "remove it, or use preStop.sleep.seconds, which the pool adds on top")


def _sleep_seconds(argument: str, environment: Environment) -> float:
    if argument == "infinity":
        argument = "1d"
    unit = {"s": 1, "m": 60, "h": 3600, "d": 86400}.get(argument[-1:]) if argument[:1].isdigit() else None
    return (environment.number(argument[:-1] if unit else argument) or 0) * (unit or 1)


def _sidecar(sidecar: Container, worker: Container) -> Iterator[Hazard]:
    settings = [*sidecar.words, *(variable["name"] for variable in sidecar.body.get("env", ()))]
    hook = dig(sidecar.body, "lifecycle", "preStop")
    if (hook and "sleep" not in hook) or _WAITS_FOR_CLIENTS.search(" ".join(settings)):
        return
    problem = f"{sidecar.name} gets SIGTERM along with {worker.name}, so it is gone while jobs are still running"
    yield Hazard("sidecar", sidecar.field, problem, "move it to initContainers, with restartPolicy: Always")


def _eviction(template: Json, drain: Drain) -> Iterator[Hazard]:
    grace = manifests.grace_seconds(drain, manifests.prestop_sleep_seconds(template["spec"]))
    evictable = dig(template, "metadata", "annotations", names.SAFE_TO_EVICT_ANNOTATION) == "true"
    if evictable and grace > manifests.AUTOSCALER_GRACE_CAP_SECONDS:
        cap = format_duration(manifests.AUTOSCALER_GRACE_CAP_SECONDS)
        yield Hazard(
            "safe-to-evict",
            f'spec.template.metadata.annotations["{names.SAFE_TO_EVICT_ANNOTATION}"]',
            f"cluster-autoscaler gives a pod only {cap} of its {format_duration(grace)} grace period",
            'remove the annotation, and the pool sets it to "false"',
        )


def _refused_by_deployments(pod: Json) -> Iterator[Hazard]:
    """The CRD lets these through, and then the release stalls."""

    def refused(field: str, fix: str) -> Hazard:
        return Hazard("invalid", f"spec.template.spec.{field}", "a Deployment would refuse this template", fix)

    if pod.get("restartPolicy", "Always") != "Always":
        yield refused("restartPolicy", "remove it: workers are always restarted")
    if "activeDeadlineSeconds" in pod:
        yield refused("activeDeadlineSeconds", "remove it")
    for index, container in enumerate(pod["containers"]):
        if not container.get("image"):
            yield refused(f"containers[{index}].image", "name the container's image")
