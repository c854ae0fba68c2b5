"""kubectl's usual options, and running a command against the cluster that they name."""

import os
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from workerpool.cli.failure import Failure

if TYPE_CHECKING:
    from workerpool.cluster.client import Client


def object_name(text: str) -> str:
    """It goes into a URL's path."""
    if not re.fullmatch(r"[a-z0-9][-.a-z0-9]{0,252}", text):
        raise typer.BadParameter(f"{text[:80]!r} is not a Kubernetes name")
    return text


def pool_name(text: str) -> str:
    """Also as `kubectl get -o name` prints it."""
    return object_name(re.sub(r"^(wp|workerpools?)(\.workerpool\.dev)?/", "", text))


Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", parser=object_name, metavar="NAME", help="[default: the context's]"),
]
Context = Annotated[str | None, typer.Option(metavar="NAME", help="The kubeconfig context to use.")]
Kubeconfig = Annotated[str | None, typer.Option(metavar="FILE", help="The kubeconfig file to use.")]


def use_kubeconfig(path: str | None) -> None:
    if path:
        os.environ["KUBECONFIG"] = path


def with_cluster(work: Callable[["Client"], Awaitable[None]], context: str | None, kubeconfig: str | None) -> None:
    import asyncio
    import logging

    from workerpool.cluster.client import ClusterError, connect

    async def connected() -> None:
        async with connect(context) as client:
            await work(client)

    logging.disable()
    use_kubeconfig(kubeconfig)
    try:
        asyncio.run(connected())
    except ClusterError as error:
        advice = {401: ": log in to the cluster again", 403: ": ask for this permission, or check --namespace"}
        raise Failure(error.message + advice.get(error.status, "")) from None
