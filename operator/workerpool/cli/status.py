from typing import Annotated

import typer

from workerpool.cli.failure import Misuse
from workerpool.cli.kube import Context, Kubeconfig, Namespace, pool_name, with_cluster
from workerpool.cli.quantities import Output, OutputOption


def status(
    name: Annotated[
        str | None, typer.Argument(parser=pool_name, metavar="NAME", help="Show this pool in full.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date, with plots for one pool.")] = False,
    namespace: Namespace = None,
    all_namespaces: Annotated[bool, typer.Option("--all-namespaces", "-A", help="List every namespace's.")] = False,
    selector: Annotated[str, typer.Option("--selector", "-l", help="List only the pools with these labels.")] = "",
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: OutputOption = Output.text,
) -> None:
    """Show what pools are doing, and why."""
    if name and (all_namespaces or selector):
        raise Misuse("give either a pool's name, or -A and -l to list pools")
    from workerpool.cli.screen import Request, show

    request = Request(name, namespace, all_namespaces, selector, watch, as_json=output is Output.json)
    with_cluster(lambda client: show(client, request), context, kubeconfig)
