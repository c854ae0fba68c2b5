"""The spec to simulate: a WorkerPool's manifest, with whatever the command line changes in it."""

from pydantic import ValidationError

from workerpool.api.documents import DocumentError, read_documents
from workerpool.api.model import problems
from workerpool.api.names import Json
from workerpool.api.spec import Spec
from workerpool.simulation.trace import SimulationError


def read_pool(path: str, name: str | None) -> Json:
    """The spec of the file's only WorkerPool, or of the one with this name."""
    try:
        documents = [each for each in read_documents(path) if each.body.get("kind") == "WorkerPool"]
    except DocumentError as error:
        raise SimulationError(str(error)) from None
    names = [str(meta.get("name")) if isinstance(meta := each.body.get("metadata"), dict) else "" for each in documents]
    match [document for document, its_name in zip(documents, names, strict=True) if name in (None, its_name)]:
        case []:
            raise SimulationError(f"{path}: there is no WorkerPool{f' named {name!r}' if name else ''} in it")
        case [document]:
            body: Json = document.body.get("spec") or {}
            _validated(body, f"{document.file}:{document.line}: ")
            return body
        case _:
            raise SimulationError(f"{path}: choose one of its WorkerPools with --name: {', '.join(names[:20])}")


def with_changes(body: Json, spec: Json, scaling: Json) -> Spec:
    """A change whose value is None is not made."""
    spec, scaling = ({key: value for key, value in each.items() if value is not None} for each in (spec, scaling))
    return _validated(body | spec | {"scaling": body["scaling"] | scaling}, "")


def _validated(body: Json, where: str) -> Spec:
    try:
        return Spec.model_validate(body)
    except ValidationError as error:
        raise SimulationError(where + "; ".join(": ".join(problem) for problem in problems(error)[:3])) from None
