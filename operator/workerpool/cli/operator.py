import gc
import sys
from typing import Annotated, Literal

from typer import Option

from workerpool.cli.failure import Failure
from workerpool.cli.kube import Context, Kubeconfig, use_kubeconfig


def operator(
    namespace: Annotated[
        list[str] | None,
        Option("--namespace", "-n", metavar="NAME", help="Watch only this namespace; may be repeated. [default: all]"),
    ] = None,
    selector: Annotated[str, Option("--selector", "-l", help="Run only the pools with these labels.")] = "",
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    lease: Annotated[str, Option(help="Of the operators that share a Lease, one acts.")] = "workerpool-operator",
    lease_namespace: Annotated[str | None, Option(help="Where the Lease is. [default: the operator's own]")] = None,
    cloud_identity_for: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A namespace whose pools may use the operator's cloud identity; may be repeated."),
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The port of /healthz and /metrics.")] = 8080,
    log_level: Annotated[Literal["debug", "info", "warning", "error"], Option(help="How much to log.")] = "info",
    log_format: Annotated[
        Literal["json", "text"] | None, Option(help="[default: text on a terminal, otherwise json]")
    ] = None,
) -> None:
    """Run the operator, in a pod or on the current kubeconfig."""
    import uvloop

    from workerpool.cluster.client import ClusterError
    from workerpool.cluster.lease import LeaseLostError
    from workerpool.controller import logs, process

    use_kubeconfig(kubeconfig)
    logs.configure(log_level, as_json=log_format == "json" if log_format else not sys.stderr.isatty())
    # Every second makes thousands of short-lived objects. By default they would set off a full collection each time.
    gc.set_threshold(50_000, 20)
    options = process.Options(
        context, namespace or [], selector, lease, lease_namespace, port, cloud_identity_for or []
    )
    try:
        uvloop.run(process.run(options))
    except (ClusterError, LeaseLostError) as error:
        raise Failure(error) from None
    except OSError as error:
        raise Failure(f"{error.strerror}: choose another --port") from None
