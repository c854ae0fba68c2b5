import json
import time
from typing import TYPE_CHECKING, Annotated

import typer

from workerpool.api.names import RESTART_ANNOTATION, Key
from workerpool.api.units import format_time
from workerpool.cli.failure import Failure
from workerpool.cli.kube import Context, Kubeconfig, Namespace, pool_name, with_cluster
from workerpool.cli.quantities import Output, OutputOption

if TYPE_CHECKING:
    from workerpool.cluster.client import Client


def restart(
    name: Annotated[str, typer.Argument(parser=pool_name, metavar="NAME", help="The pool.")],
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: OutputOption = Output.text,
) -> None:
    """Replace a pool's pods, inside its rollout budget.

    It sets an annotation that is not in your manifest, so a sync neither undoes nor repeats it.
    """
    from workerpool.cluster.client import POOLS
    from workerpool.cluster.inspection import get_pool

    async def annotate(client: "Client") -> None:
        key, now = Key(namespace or client.namespace, name), format_time(time.time())
        if (await get_pool(client, key))["spec"].get("paused"):
            raise Failure(f"{name} is paused, so nothing would restart: set spec.paused to false first")
        await client.patch(POOLS, key, {"metadata": {"annotations": {RESTART_ANNOTATION: now}}})
        if output is Output.json:
            print(json.dumps({"namespace": key.namespace, "name": name, "restartedAt": now}, indent=2))
        else:
            print(f"{key} is restarting. Follow it with: workerpool status {name} -n {key.namespace} --watch")

    with_cluster(annotate, context, kubeconfig)
