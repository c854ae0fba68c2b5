"""Every finding about the WorkerPools in a user's files."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from workerpool.adoption.hazards import Hazard, hazards
from workerpool.adoption.objects import Objects, dig, name_of, namespace_of, title_of, without_nulls
from workerpool.adoption.validation import Mistake, template_mistakes, validate
from workerpool.api import names
from workerpool.api.documents import Document
from workerpool.api.spec import Spec


@dataclass(frozen=True)
class Finding:
    file: str
    line: int
    """Where the object's document starts."""
    object: str
    rule: str
    field: str
    problem: str
    fix: str


@dataclass
class Review:
    pools: int = 0
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def add(self, document: Document, hazard: Hazard) -> None:
        self.findings.append(Finding(document.file, document.line, title_of(document), **vars(hazard)))


def review(objects: Objects) -> Review:
    result = Review()
    for pool in filter(_is_meant_as_pool, objects.all):
        result.pools += 1
        spec, mistakes = validate(without_nulls(pool.body))
        for mistake in mistakes:
            result.add(pool, _invalid(mistake))
        if spec is None:
            continue
        for document, hazard in _of_valid_pool(pool, spec, objects):
            result.add(document, hazard)
        if (name := _original_name(spec)) and not objects.find("Deployment", name, namespace_of(pool)):
            result.unchecked.append(
                f"{title_of(pool)}: add Deployment {name} to the files to have its template checked"
            )
    return result


def _is_meant_as_pool(document: Document) -> bool:
    kind, version = (str(document.body.get(key)) for key in ("kind", "apiVersion"))
    return kind.lower() == names.KIND.lower() or version.startswith(f"{names.GROUP}/")


def _invalid(mistake: Mistake) -> Hazard:
    return Hazard("invalid", mistake.field, "the API server would refuse this", mistake.fix)


def _original_name(spec: Spec) -> str | None:
    return spec.template_from.deployment if spec.template_from else None


def _of_valid_pool(pool: Document, spec: Spec, objects: Objects) -> Iterator[tuple[Document, Hazard]]:
    namespace = namespace_of(pool)
    if spec.replicas is None and (autoscaler := objects.autoscaler_of(names.KIND, name_of(pool), namespace)):
        problem = f"{title_of(autoscaler)} cannot read the pool's /scale while replicas is unset"
        yield pool, Hazard("autoscaler", "spec.replicas", problem, "set replicas, or remove the autoscaler")
    if spec.template:
        yield from ((pool, hazard) for hazard in hazards(spec.template, spec.drain, objects, namespace))
    if not (name := _original_name(spec)):
        return
    if not spec.paused and (autoscaler := objects.autoscaler_of("Deployment", name, namespace)):
        problem = f"it would scale Deployment {name} back up while {title_of(pool)} drains it"
        yield autoscaler, Hazard("autoscaler", "spec.scaleTargetRef", problem, "remove it, or pause the pool")
    if original := objects.find("Deployment", name, namespace):
        template = without_nulls(dig(original.body, "spec", "template"))
        # A field that is unknown here may be known to a newer cluster, and a borrowed template keeps it.
        mistakes = [_invalid(each) for each in template_mistakes(template) if not each.unknown]
        yield from ((original, hazard) for hazard in mistakes or hazards(template, spec.drain, objects, namespace))
    elif objects.find("StatefulSet", name, namespace):
        problem = f"{name} is a StatefulSet, which cannot be taken over"
        yield pool, Hazard("invalid", "spec.templateFrom.deployment", problem, "copy its template into spec.template")
