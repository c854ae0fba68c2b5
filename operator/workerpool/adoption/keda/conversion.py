"""A ScaledObject and its Deployment, as the manifests that replace them."""

import re
from dataclasses import dataclass

from workerpool.adoption.containers import workers_and_sidecars
from workerpool.adoption.environment import Environment
from workerpool.adoption.hazards import hazards
from workerpool.adoption.keda import workload
from workerpool.adoption.keda.connections import present
from workerpool.adoption.keda.resources import Deployment, NoSourceError, RefusedError, ScaledObject, spec_of
from workerpool.adoption.keda.sizing import sized_by_the_pool
from workerpool.adoption.keda.trigger import Notes, Surroundings
from workerpool.adoption.objects import Objects, mapping, name_of, namespace_of, without_nulls
from workerpool.adoption.validation import validate
from workerpool.api import names
from workerpool.api.documents import Document
from workerpool.api.names import Json
from workerpool.api.units import format_duration
from workerpool.fleet import manifests

KEDA_MAX_REPLICAS = 100

_OF_THE_DEPLOYER = re.compile(
    r"helm\.sh/|argoproj\.io/|fluxcd\.io/|(kubectl|deployment|applyset)\.kubernetes\.io/|scaledobject\.keda\.sh/"
    r"|^app\.kubernetes\.io/(instance|managed-by|version)$|^(heritage|chart)$"
)


@dataclass(frozen=True)
class Choices:
    template_from: bool = False
    namespace: str | None = None
    drain_seconds: float | None = None
    concurrency: int | None = None


@dataclass(frozen=True)
class Conversion:
    manifests: list[Json]
    notes: Notes
    left_to_keda: str | None
    """Why KEDA goes on sizing the pool, if it does."""
    argo_cd: Json | None
    """What an Argo CD Application needs in its spec."""


def convert(document: Document, objects: Objects, choices: Choices) -> Conversion:
    scaled, notes = spec_of(document, ScaledObject), Notes()
    original = _target(scaled, objects, namespace_of(document))
    deployment, namespace = spec_of(original, Deployment), namespace_of(document) or namespace_of(original)
    template = workload.readable_template(name_of(original), deployment, Notes() if choices.template_from else notes)
    metadata = _metadata(original, _pool_name(name_of(original), notes), choices.namespace or namespace)
    worker = workers_and_sidecars(template)[0][0]
    containers = {each["name"]: each for each in template["spec"]["containers"]}
    env_container = scaled.scale_target_ref.env_source_container_name or next(iter(containers))
    around = Surroundings(objects, namespace, containers, env_container, worker, f"{metadata['name']}-source")

    if not scaled.max_replica_count:
        notes.guessed.append(f"maxReplicas {KEDA_MAX_REPLICAS}, which is KEDA's default")
    limit = {"maxReplicas": scaled.max_replica_count or KEDA_MAX_REPLICAS}
    common = {
        "drain": {"timeout": format_duration(choices.drain_seconds or workload.drain_seconds(template, notes))},
        "rollout": workload.rollout(deployment, notes) or None,
        "paused": _is_paused(document, notes) or None,
        **_pods(original, template, choices, notes),
    }
    try:
        source, scaling = sized_by_the_pool(scaled, around)
        sizing = {"source": source, "scaling": limit | scaling}
        environment = Environment(worker.body, objects, namespace)
        jobs = choices.concurrency or workload.concurrency(worker, environment, around.jobs_a_pod, around.notes)
        pool = _pool(
            metadata, sizing | {"concurrency": jobs} | common | ({"paused": True} if choices.template_from else {})
        )
        if mistakes := validate(pool)[1]:
            raise NoSourceError(f"{mistakes[0].field}: {mistakes[0].fix}")
        notes.extend(around.notes)
        output, left_to_keda = [*_secret(around, metadata, notes), pool], None
    except NoSourceError as error:
        replicas = min(max(deployment.replicas or 0, scaled.min_replica_count, 1), limit["maxReplicas"])
        pool = _pool(metadata, {"replicas": replicas, "scaling": limit, "concurrency": choices.concurrency} | common)
        output, left_to_keda = [pool, _retargeted(document, metadata)], str(error)

    spec, mistakes = validate(pool)
    if not spec or mistakes:
        raise RefusedError(f"the pool would be refused: {mistakes[0].field}: {mistakes[0].fix}")
    notes.to_do += [
        f"{each.field}: {each.problem}: {each.fix}" for each in hazards(template, spec.drain, objects, namespace)
    ]
    notes.to_do += _next_steps(document, original, choices, left_to_keda=left_to_keda is not None)
    ignored = [("apps", "Deployment", name_of(original))] if choices.template_from else []
    ignored += [(names.GROUP, names.KIND, metadata["name"])] if left_to_keda else []
    return Conversion(output, notes, left_to_keda, _argo_cd(ignored))


def _target(scaled: ScaledObject, objects: Objects, namespace: str) -> Document:
    kind, name = scaled.scale_target_ref.kind or "Deployment", scaled.scale_target_ref.name
    if kind != "Deployment":
        raise RefusedError(f"it scales {kind} {name}, and a pool replaces only a Deployment")
    if not (found := objects.find(kind, name, namespace)):
        raise RefusedError(f"its Deployment {name} is not in the files: add it")
    return found


def _pool_name(deployment: str, notes: Notes) -> str:
    if len(deployment) <= names.MAX_POOL_NAME_LENGTH:
        return deployment
    digest = manifests.digest(deployment)[:5]  # Names that begin alike must stay apart.
    name = f"{deployment[: names.MAX_POOL_NAME_LENGTH - len(digest) - 1].rstrip('-.')}-{digest}"
    notes.guessed.append(f"the name {name}, as a pool's has at most {names.MAX_POOL_NAME_LENGTH} characters")
    return name


def _users_own(document: Document, field: str) -> Json:
    found = without_nulls(mapping(document.body, "metadata", field))
    return {key: value for key, value in found.items() if not _OF_THE_DEPLOYER.search(key)}


def _metadata(document: Document, name: str, namespace: str) -> Json:
    return present({"name": name, "namespace": namespace or None, "labels": _users_own(document, "labels") or None})


def _pods(original: Document, template: Json, choices: Choices, notes: Notes) -> Json:
    if choices.template_from:
        return {"templateFrom": {"deployment": name_of(original)}}
    if annotations := _users_own(original, "annotations"):
        notes.dropped.append(f"the Deployment's own annotations: {', '.join(annotations)}")
    return {"template": {key: value for key, value in manifests.borrowed(template).items() if value}}


def _is_paused(document: Document, notes: Notes) -> bool:
    pauses = [
        key
        for key, value in _users_own(document, "annotations").items()
        if key.startswith("autoscaling.keda.sh/") and str(value).lower() != "false"
    ]
    if paused := any(key.endswith(("/paused", "/paused-replicas")) for key in pauses):
        notes.guessed.append("the pool is paused, because the ScaledObject is")
    if others := [key for key in pauses if not key.endswith("/paused")]:
        notes.dropped.append(f"on the pool, {', '.join(others)}: spec.replicas fixes its size")
    return paused


def _pool(metadata: Json, spec: Json) -> Json:
    order = ("paused", "source", "replicas", "concurrency")
    fields = present(dict.fromkeys(order) | spec)
    return {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": metadata, "spec": fields}


def _secret(around: Surroundings, pool: Json, notes: Notes) -> list[Json]:
    if not around.secret_data:
        return []
    keys = " and ".join(around.secret_data)
    notes.to_do.append(f"the {keys} stood in the files as plain text. Keep Secret {around.secret_name} out of Git")
    metadata = present({"name": around.secret_name, "namespace": pool.get("namespace")})
    return [{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": around.secret_data}]


def _retargeted(document: Document, pool: Json) -> Json:
    spec = without_nulls(document.body["spec"])
    spec["scaleTargetRef"] |= {"apiVersion": names.API_VERSION, "kind": names.KIND, "name": pool["name"]}
    metadata = _metadata(document, name_of(document), pool.get("namespace", ""))
    metadata |= present({"annotations": _users_own(document, "annotations") or None})
    return {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": metadata, "spec": spec}


def _next_steps(scaled: Document, original: Document, choices: Choices, *, left_to_keda: bool) -> list[str]:
    autoscaler, deployment = f"ScaledObject {name_of(scaled)}", f"Deployment {name_of(original)}"
    if not choices.template_from:
        old = deployment if left_to_keda else f"{autoscaler} and {deployment}"
        return [
            f"once the pool is Ready, delete {old}. Those pods stop all at once, with their own grace period; "
            "with --template-from the pool drains them instead"
        ]
    leave_replicas = f"keep the replicas of {deployment} out of its manifest, or have the sync ignore them"
    if not left_to_keda:
        trial = f"the pool starts paused. When `workerpool status` looks right, remove {autoscaler}, then unpause it"
        return [trial, leave_replicas]
    steps = [f"use the {autoscaler} printed here in place of the chart's own", leave_replicas]
    if "FromEnv" in str(scaled.body["spec"]["triggers"]):
        steps.append("a pool with templateFrom shows KEDA no variables: move ...FromEnv to a TriggerAuthentication")
    return steps


def _argo_cd(scaled_by_others: list[tuple[str, str, str]]) -> Json | None:
    if not scaled_by_others:
        return None
    differences = [
        {"group": group, "kind": kind, "name": name, "jsonPointers": ["/spec/replicas"]}
        for group, kind, name in scaled_by_others
    ]
    return {"ignoreDifferences": differences, "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}}
