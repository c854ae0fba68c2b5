"""The spec to simulate: a WorkerPool's manifest, with whatever the command line changes in it."""

from pydantic import ValidationError

from workerpool.adoption.objects import name_of, without_nulls
from workerpool.adoption.validation import validate
from workerpool.api.model import problems
from workerpool.api.names import KIND, Json
from workerpool.api.spec import Spec
from workerpool.cli.failure import Failure, Misuse
from workerpool.cli.files import read_objects


def read_pool(path: str, name: str | None) -> Json:
    """The spec of the file's only WorkerPool, or of the one with this name."""
    pools = read_objects([path]).of_kind(KIND)
    chosen = [each for each in pools if name in (None, name_of(each))]
    if not chosen:
        raise Failure(f"{path}: there is no WorkerPool{f' named {name!r}' if name else ''} in it")
    if chosen[1:]:
        raise Failure(f"{path}: choose one of its WorkerPools with --name: {', '.join(map(name_of, pools[:20]))}")
    pool = without_nulls(chosen[0].body)
    spec, mistakes = validate(pool)
    # A misspelt field would silently be simulated at its default.
    if telling := [each for each in mistakes if spec is None or each.unknown]:
        raise Failure(f"{chosen[0].file}:{chosen[0].line}: {telling[-1].field}: {telling[-1].fix}")
    body: Json = pool["spec"]
    return body


def with_changes(body: Json, spec: Json, scaling: Json) -> Spec:
    """A change whose value is None is not made."""
    try:
        return Spec.model_validate(body | without_nulls(spec) | {"scaling": body["scaling"] | without_nulls(scaling)})
    except ValidationError as error:
        raise Misuse(": ".join(problems(error)[0])) from None
