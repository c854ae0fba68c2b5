import json
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from workerpool.api.names import Json
from workerpool.cli.failure import Failure
from workerpool.cli.files import Files, read_objects
from workerpool.cli.kube import object_name
from workerpool.cli.quantities import duration_option
from workerpool.cli.text import say

if TYPE_CHECKING:
    from workerpool.adoption.keda.conversion import Conversion


class Format(StrEnum):
    yaml = "yaml"
    json = "json"


def import_(
    files: Files,
    template_from: Annotated[
        bool, typer.Option("--template-from", help="Take the Deployment over, in place of copying its template.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="Only this ScaledObject. [default: all]")] = None,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", parser=object_name, metavar="NAME", help="[default: the ScaledObject's]"),
    ] = None,
    drain_timeout: Annotated[float | None, duration_option(help="The longest job. [default: guessed]")] = None,
    concurrency: Annotated[
        int | None,
        typer.Option(min=1, max=1_000_000, metavar="N", help="Jobs that one pod runs at once. [default: guessed]"),
    ] = None,
    output: Annotated[Format, typer.Option("--output", "-o", help="The format.")] = Format.yaml,
) -> None:
    """Turn a Deployment and its KEDA ScaledObject into a WorkerPool.

    Manifests go to standard output. What was guessed or left out goes to standard error.
    """
    from workerpool.adoption.keda.conversion import Choices, convert
    from workerpool.adoption.keda.resources import RefusedError
    from workerpool.adoption.objects import name_of, title_of
    from workerpool.api.documents import as_yaml

    objects = read_objects(files)
    chosen = [each for each in objects.of_kind("ScaledObject") if name in (None, name_of(each))]
    jobs = [each for each in objects.of_kind("ScaledJob") if name in (None, name_of(each))]
    say(*(f"{title_of(each)} is left alone: a pool's pods live on from job to job" for each in jobs))
    if not chosen:
        raise Failure(f"there is no ScaledObject{f' named {name}' if name else ''} in the files")
    choices = Choices(template_from, namespace, drain_timeout, concurrency)
    manifests: list[Json] = []
    refusals = []
    for document in chosen:
        try:
            conversion = convert(document, objects, choices)
        except RefusedError as error:
            refusals.append(f"workerpool: {document.file}:{document.line}: {title_of(document)}: {error}")
        else:
            manifests += conversion.manifests
            _explain(title_of(document), conversion)
    if manifests and output is Format.json:
        print(json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}, indent=2))
    elif manifests:
        print(as_yaml(*manifests), end="")
    say(*refusals)
    if refusals:
        raise typer.Exit(1)


def _explain(title: str, conversion: "Conversion") -> None:
    from workerpool.api.documents import as_yaml

    say(f"{title}:")
    if conversion.left_to_keda:
        say(f"  KEDA goes on sizing the pool, through /scale, because {conversion.left_to_keda}")
    notes = conversion.notes
    for heading, lines in (("guessed", notes.guessed), ("not carried over", notes.dropped), ("to do", notes.to_do)):
        say(*(f"  {heading}: {line}" for line in dict.fromkeys(lines)))
    if conversion.argo_cd:
        say("  to do: with Argo CD, add this to the Application's spec:")
        say(*(f"    {line}" for line in as_yaml(conversion.argo_cd).splitlines()))
