"""Reads pools for `workerpool status` and puts them on the screen, once or for as long as it is watched."""

import asyncio
import json
import sys
import time
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from workerpool.api.names import Json, Key
from workerpool.api.status import Status
from workerpool.cli.text import say
from workerpool.cli.views import listing
from workerpool.cli.views.detail import detail
from workerpool.cli.views.plots import plots
from workerpool.cli.views.snapshot import Snapshot
from workerpool.cli.views.words import plain
from workerpool.cluster import inspection
from workerpool.cluster.client import Client, ClusterError

WATCH_SECONDS = 2
WATCH_SECONDS_A_POD_OR_POOL = 0.01
"""A large pool, or a long list, is asked for less often."""
READINGS_KEPT = 300
DRAINING_PODS_WATCHED = 5


@dataclass(frozen=True)
class Request:
    name: str | None
    namespace: str | None
    all_namespaces: bool
    selector: str
    watch: bool
    as_json: bool


async def show(client: Client, request: Request) -> None:
    # Output for a pipe is not wrapped, so that grep finds whole messages.
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 1000)
    pools = await _read(client, request)
    if not request.watch:
        _print(console, pools, request)
    elif console.is_terminal and not request.as_json:
        await _watch_in_place(console, client, request, pools)
    else:
        _print(console, pools, request)
        async for latest, outage in _readings(client, request, pools):
            if outage:
                say(outage)
            elif _as_json(latest, request) != _as_json(pools, request):
                pools = latest
                _print(console, pools, request)


async def _read(client: Client, request: Request) -> list[Snapshot]:
    namespace = request.namespace or client.namespace
    if not request.name:
        bodies = await inspection.list_pools(client, None if request.all_namespaces else namespace, request.selector)
        return [Snapshot(body, time.time()) for body in bodies]
    body = await inspection.get_pool(client, Key(namespace, request.name))
    try:
        pods = await inspection.pods_of(client, body)
    except ClusterError as error:
        if error.status != 403:
            raise
        return [Snapshot(body, time.time(), pods_unread=error.message)]
    return [Snapshot(body, time.time(), pods)]


def _pause(pools: list[Snapshot]) -> int:
    objects = sum(1 + len(pool.pods) for pool in pools)
    return max(WATCH_SECONDS, round(objects * WATCH_SECONDS_A_POD_OR_POOL))


async def _readings(
    client: Client, request: Request, pools: list[Snapshot]
) -> AsyncIterator[tuple[list[Snapshot], str | None]]:
    """Through an outage, the last reading and what is wrong."""
    while True:
        await asyncio.sleep(_pause(pools))
        try:
            pools, outage = await _read(client, request), None
        except ClusterError as error:
            if not error.passing:
                raise
            outage = f"trying again: {error.message}"
        yield pools, outage


async def _watch_in_place(console: Console, client: Client, request: Request, pools: list[Snapshot]) -> None:
    history: deque[Status] = deque(maxlen=READINGS_KEPT)

    def frame(pools: list[Snapshot], outage: str | None) -> RenderableType:
        warning = [plain(outage, "red")] if outage else []
        if not request.name:
            return Group(*warning, *_list(pools, request, console.width)[: console.height])
        if not outage:
            history.append(pools[0].status)
        drawn = plots(list(history), console.width, _pause(pools))
        return Group(*warning, detail(pools[0], most_pods=DRAINING_PODS_WATCHED), "", drawn)

    with Live(frame(pools, None), console=console, screen=True, auto_refresh=False) as live:
        async for latest, outage in _readings(client, request, pools):
            live.update(frame(latest, outage), refresh=True)


def _as_json(pools: list[Snapshot], request: Request) -> Json:
    if request.name:
        return pools[0].as_json(with_pods=True)
    return {"items": [pool.as_json(with_pods=False) for pool in pools]}


def _list(pools: list[Snapshot], request: Request, width: int) -> list[Text]:
    if not pools:
        return [Text("No WorkerPools." + ("" if request.all_namespaces else " For other namespaces, use -n or -A."))]
    problems = listing.problems(pools, namespaces=request.all_namespaces)
    return [
        *listing.listing(pools, width, namespaces=request.all_namespaces),
        *([Text()] if problems else []),
        *problems,
    ]


def _print(console: Console, pools: list[Snapshot], request: Request) -> None:
    if request.as_json:
        print(json.dumps(_as_json(pools, request), indent=None if request.watch else 2), flush=True)
    elif request.name:
        with console.capture() as captured:
            console.print(detail(pools[0]))
        print(*(line.rstrip(" ") for line in captured.get().splitlines()), sep="\n", flush=True)
    else:
        console.print(Text("\n").join(_list(pools, request, console.width)), soft_wrap=True)
