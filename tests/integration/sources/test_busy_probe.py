import asyncio

import pytest
from aiohttp import web

from tests.support.servers import free_port
from workerpool.api.busy_probe import BusyProbe
from workerpool.sizing.sample import Holder, Sample
from workerpool.sources.busy_probe import ask_pods_too, jobs_in, with_answers
from workerpool.sources.reader import Context

METRICS = '# TYPE jobs gauge\njobs{queue="a b}"} 2\njobs{queue="c"} 1.0\njobs_total 900\n'


@pytest.mark.parametrize(
    ("answer", "metric", "jobs"),
    [
        ("2\n", None, 2),
        (METRICS, "jobs", 3),
        (METRICS, "job", None),
        ("ok", None, None),
        ("NaN", None, None),
        ("-1", None, None),
    ],
)
def test_an_answer_is_a_count_or_unknown(answer, metric, jobs):
    assert jobs_in(answer, metric) == jobs


def test_a_silent_pod_is_not_taken_for_idle_where_only_the_pods_know_what_runs():
    assert (
        with_answers(Sample(waiting=0), {"a": 0}, {"a": "10.0.0.1", "b": "10.0.0.2", "pending": None}, 2).running == 1
    )


async def test_each_pod_is_busy_idle_or_unknown_and_a_redirect_is_not_followed():
    async def answer(request):
        if request.host.startswith("127.0.0.4") and request.path == "/busy":
            raise web.HTTPFound("/elsewhere")
        return web.Response(text="2" if request.host.startswith("127.0.0.2") else "0")

    async def broker():
        return Sample(waiting=4, running=2)

    port, pods = free_port(), {"busy": "127.0.0.2", "idle": "127.0.0.3", "redirects": "127.0.0.4", "deaf": "127.0.0.5"}
    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    for address in list(pods.values())[:3]:
        await web.TCPSite(runner, address, port).start()
    try:
        async with (
            asyncio.timeout(30),
            ask_pods_too(broker, BusyProbe(port=port, path="/busy"), Context(pods=lambda: pods)) as read,
        ):
            while not (sample := await read()).holders:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
    finally:
        await runner.cleanup()
    assert (sample.holders, sample.lists_idle) == ((Holder("busy", 2), Holder("idle", 0)), True)
