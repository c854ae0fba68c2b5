"""What the API server would say of a WorkerPool, without one."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import ValidationError

from workerpool.adoption.objects import dig
from workerpool.api import crd, names
from workerpool.api.model import INT_OR_STRING, problems
from workerpool.api.names import Json
from workerpool.api.spec import Spec

Path = tuple[str | int, ...]

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "a mapping"),
    "array": ((list,), "a list"),
    "string": ((str,), "text, in quotes if it looks like a number or a boolean"),
    "integer": ((int,), "a whole number, without quotes"),
    "number": ((int, float), "a number, without quotes"),
    "boolean": ((bool,), "true or false, without quotes"),
    INT_OR_STRING: ((int, str), "text or a whole number"),
    "": ((int, float, str), "a quantity, such as 500m or 1Gi"),
}
_TEXT_MAP = {"type": "object", "additionalProperties": {"type": "string"}}
_METADATA = {
    "type": "object",
    "required": ["name"],
    "properties": {
        "name": {"type": "string"},
        "namespace": {"type": "string"},
        "labels": _TEXT_MAP,
        "annotations": _TEXT_MAP,
    },
}
_SERVER_METADATA = (
    "creationTimestamp|deletionGracePeriodSeconds|deletionTimestamp|finalizers|generateName|generation|managedFields"
    "|ownerReferences|resourceVersion|selfLink|uid"
)


@dataclass(frozen=True)
class Mistake:
    field: str
    fix: str
    unknown: Path = ()
    """The path, if the mistake is a field that does not exist. The rest can be read in spite of it."""


@cache
def _schema() -> Json:
    schema = crd.schema()
    return schema | {"required": ["metadata", "spec"], "properties": schema["properties"] | {"metadata": _METADATA}}


def template_mistakes(template: Any) -> list[Mistake]:
    """Of a Deployment's pod template, without its nulls."""
    schema = _schema()["properties"]["spec"]["properties"]["template"] | {"required": ["spec"]}
    mistakes = list(_against(schema, template, ("spec", "template")))
    if dig(template, "spec", "containers") == []:
        mistakes.append(Mistake("spec.template.spec.containers", "add the worker's container"))
    return mistakes


def validate(pool: Json) -> tuple[Spec | None, list[Mistake]]:
    """The spec, if it can be read, and every mistake. The pool is without its nulls."""
    written = {key: value for key, value in pool.items() if key != "status"}
    shape = [
        each
        for each in _against(_schema(), written, ())
        if not re.fullmatch(rf"metadata\.({_SERVER_METADATA})", each.field)
    ]
    mistakes = [*_identity(pool), *shape]
    if not all(each.unknown for each in shape):
        return None, mistakes
    try:
        return Spec.model_validate(pool["spec"]), mistakes
    except ValidationError as error:
        return None, [*mistakes, *(Mistake(*problem) for problem in problems(error))]


def _identity(pool: Json) -> Iterator[Mistake]:
    for field, value in (("apiVersion", names.API_VERSION), ("kind", names.KIND)):
        if pool.get(field) != value:
            yield Mistake(field, f"write {value}")
    name = dig(pool, "metadata", "name")
    if isinstance(name, str) and len(name) > names.MAX_POOL_NAME_LENGTH:
        yield Mistake("metadata.name", f"shorten it to {names.MAX_POOL_NAME_LENGTH} characters")
    elif isinstance(name, str) and not is_object_name(name):
        yield Mistake("metadata.name", "use lower-case letters and digits, with - or . between them")


def is_object_name(name: str) -> bool:
    return bool(re.fullmatch(r"[a-z0-9]+((-+|\.)[a-z0-9]+)*", name))


def _against(schema: Json, value: Any, path: Path) -> Iterator[Mistake]:
    """Types and field names. Ranges, patterns and rules are left to the models."""
    types, wanted = _TYPES[INT_OR_STRING if schema.get(INT_OR_STRING) else schema.get("type", "")]
    if type(value) not in types:
        yield Mistake(_field(path), f"write {wanted}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _against(schema["items"], item, (*path, index))
    elif isinstance(value, dict):
        known = schema.get("properties", {})
        for key, item in value.items():
            if child := known.get(key) or schema.get("additionalProperties"):
                yield from _against(child, item, (*path, key))
            elif known:
                close = difflib.get_close_matches(key[:100], known, n=1, cutoff=0.7)
                fix = f"did you mean {close[0]}?" if close else "remove it, or check its indentation"
                yield Mistake(_field((*path, key)), f"unknown field: {fix}", unknown=(*path, key))
        for key in schema.get("required", ()):
            if key not in value:
                about = known[key].get("description", "")
                yield Mistake(_field((*path, key)), f"add this required field. {about}".rstrip(". "))


def _field(path: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
