import time

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from prometheus_client.core import GaugeMetricFamily

from tests.integration.sources.brokers.prometheus import Prometheus
from tests.integration.sources.readings import eventually, is_sample, until
from workerpool.sizing.sample import Holder
from workerpool.sources.errors import SourceError


class Exporter:
    def collect(self):
        jobs = GaugeMetricFamily("jobs", "", labels=["pod"])
        # A series with timestamps of its own is not marked stale by a scrape that times out.
        jobs.add_metric(["w-1"], 2, timestamp=time.time())
        jobs.add_metric(["w-2"], 0, timestamp=time.time())
        stuck = GaugeMetricFamily("stuck", "")
        stuck.add_metric([], 0, timestamp=time.time() - 200)
        return [jobs, stuck]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Prometheus.serve(tmp_path_factory.mktemp("prometheus")) as server:
        server.registry.register(Exporter())
        yield server


@pytest.fixture
async def ask(server, tmp_path):
    async def ask(**queries):
        broker = Prometheus(server, tmp_path)
        broker.queries = {"waiting": "sum(jobs)"} | queries
        async with broker.reader() as read:
            return await (read() if queries else eventually(read, is_sample, "the exporter has been scraped"))

    await ask()
    return ask


async def test_each_query_gives_its_signal_and_the_rest_are_absent(ask):
    sample = await ask(waiting="2.5", runningByPod="jobs", arrivalRate="vector(0.5)", serviceTime="7", deadLetters="3")
    assert (sample.waiting, sample.running, sample.dead_letters) == (3, 2, 3)
    assert (sample.arrival_rate, sample.service_seconds, sample.oldest_wait_seconds) == (0.5, 7, None)
    assert (set(sample.holders), sample.lists_idle) == ({Holder("w-1", 2), Holder("w-2", 0)}, True)
    assert (await ask()).running is None


async def test_answers_that_are_no_count_are_errors_that_name_the_query(ask):
    for name, query, reason, advice in [
        ("waiting", "sum(absent_jobs)", "QueueMissing", "no series"),
        ("running", "sum(absent_jobs)", "QueueMissing", "no series"),
        ("waiting", "0 / 0", "BadReply", "NaN"),
        ("arrivalRate", "sum(jobs) / 0", "BadReply", "division"),
        ("waiting", "-sum(jobs)", "BadReply", "negative"),
        ("waiting", "jobs", "InvalidSource", "several series"),
        ("serviceTime", "jobs + 1", "InvalidSource", "several series"),
        ("waiting", "jobs[1m]", "InvalidSource", "range"),
        ("waiting", "sum(jobs", "InvalidSource", "refused"),
        ("runningByPod", "sum(jobs)", "InvalidSource", "label"),
    ]:
        with pytest.raises(SourceError, match=f"queries.{name} .*{advice}") as failure:
            await ask(**{name: query})
        assert failure.value.reason == reason


async def test_an_old_sample_is_stale_whatever_wraps_it(ask):
    for query in ("stuck", 'sum by (job) (stuck{job="queues"})', "sum(jobs) + sum(stuck) or vector(0)"):
        with pytest.raises(SourceError, match="over 2m old") as failure:
            await ask(waiting=query)
        assert failure.value.reason == "Stale"


async def test_what_only_workers_export_is_unknown_once_they_are_gone(ask):
    for service in ("0 / 0", "absent_seconds"):
        sample = await ask(serviceTime=service, runningByPod="absent_jobs")
        assert (sample.service_seconds, sample.running) == (None, None)


@pytest.mark.usefixtures("ask")
async def test_the_last_scrape_of_a_pod_that_has_exited_is_no_job_left_behind(server, tmp_path):
    broker = Prometheus(server, tmp_path)
    broker.queries, broker.pods = {"waiting": "0", "runningByPod": "jobs"}, {"w-1": None}
    async with broker.reader() as read:
        assert (await read()).running == 2
        broker.pods.clear()
        sample = await until(read, lambda last: not last.running)
    assert sample.holders == (Holder("w-2", 0),)


def gateway(number_for):
    async def answer(request):
        return web.json_response(
            {"status": "success", "data": {"resultType": "scalar", "result": [0, str(number_for(request))]}}
        )

    application = web.Application()
    application.router.add_post("/api/v1/query", answer)
    return TestServer(application)


async def test_the_lag_covers_a_slow_scrape_even_just_after_one(server, tmp_path):
    broker, age_and_jobs = Prometheus(server, tmp_path), 55
    broker.queries = {"waiting": "jobs"}
    async with gateway(lambda _: age_and_jobs) as running, broker.reader(running.port) as read:
        assert (await read()).lag_seconds > 60
        age_and_jobs = 1
        assert (await until(read, lambda last: last.waiting == 1)).lag_seconds > 60


async def test_the_token_and_the_tenant_are_sent_as_headers(server, tmp_path):
    heard = set()

    def hear(request):
        heard.add((request.headers["Authorization"], request.headers["X-Scope-OrgID"]))
        return 1

    broker = Prometheus(server, tmp_path)
    broker.queries, broker.options = {"waiting": "1"}, {"tenant": "team-a", "bearerTokenFrom": broker.secret("abc\n")}
    async with gateway(hear) as running, broker.reader(running.port) as read:
        await read()
    assert heard == {("Bearer abc", "team-a")}
