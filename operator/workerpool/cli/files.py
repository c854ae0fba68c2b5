"""The files that `check`, `import` and `simulate --pool` read."""

from typing import TYPE_CHECKING, Annotated

import typer

from workerpool.cli.failure import Failure

if TYPE_CHECKING:
    from workerpool.adoption.objects import Objects

Files = Annotated[list[str], typer.Argument(metavar="FILE", help="YAML or JSON; - is standard input.")]


def read_objects(files: list[str]) -> "Objects":
    from workerpool.adoption.objects import Objects
    from workerpool.api.documents import DocumentError, read_documents

    try:
        return Objects(document for file in dict.fromkeys(files) for document in read_documents(file))
    except DocumentError as error:
        raise Failure(error) from None
