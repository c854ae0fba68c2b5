import json
import re

import requests
import yaml

from hack.testbed.installation import CHART
from hack.testbed.waiting import wait_until
from hack.tools import debian
from tests.support.servers import Server, free_port

DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
ALERTS = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]


def prometheus(folder, target_port):
    debian("prometheus")
    job = {"job_name": "workerpool", "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}]}
    (folder / "prometheus.yml").write_text(json.dumps({"global": {"scrape_interval": "2s"}, "scrape_configs": [job]}))
    port = free_port()
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
    return Server(["prometheus", *options], port, folder)


def test_every_query_of_the_dashboard_finds_data_and_it_goes_with_the_pool(bed, tmp_path):
    variables = {"$namespace": bed.cluster.namespace, "$pool": "watched", "$__rate_interval": "5m", "$__range": "5m"}
    with (
        bed.cluster.port_forward(f"pod/{bed.operator.leader().name}", 8080) as port,
        prometheus(tmp_path, port) as server,
        requests.Session() as session,
    ):
        session.trust_env = False

        def ask(query):
            query = re.sub(r"\$\w+", lambda variable: variables[variable[0]], query)
            answer = session.get(f"http://127.0.0.1:{server.port}/api/v1/query", params={"query": query})
            if answer.status_code == 503:  # It is still starting.
                return []
            assert answer.ok, f"{query}: {answer.text}"
            return [float(each["value"][1]) for each in answer.json()["data"]["result"] if each["value"][1] != "NaN"]

        def value(name, more=""):
            return ask(f'workerpool_{name}{{pool="$pool"{more}}}')

        source = {"redisStreams": {"deadLetterStream": "watched-dead"}}
        pool = bed.pool("watched", replicas=1, source=source, drain={"timeout": "1s"})
        bed.broker.client.xadd("watched-dead", {"seconds": 1})
        wait_until(lambda: value("pods", ',state="available"') == [1], "Prometheus has seen the pod")
        pool.queue.send(2, seconds=3)
        wait_until(lambda: value("service_time_seconds"), "the jobs have been timed")
        pool.queue.send(2)
        wait_until(lambda: value("waiting_jobs") == value("running_jobs") == [1], "it has seen the jobs")
        pool.cluster.kubectl("delete", "pod", *pool.serving, "--wait=false")
        wait_until(lambda: value("worker_exits_total", ',cause="killed_at_deadline"') == [1], "it has seen the kill")
        assert (value("dead_letters"), value("max_replicas"), value("drain_seconds_count")) == ([1], [8], [1])

        for query in (target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]):
            wait_until(lambda query=query: ask(query), f"this finds data: {query}", timeout=20)
        for variable in DASHBOARD["templating"]["list"][1:]:
            assert ask(re.fullmatch(r"label_values\((.*), \w+\)", variable["query"])[1])
        for name in re.findall(r"workerpool_\w+", str(ALERTS)):
            assert ask(name), name
        firing = [rule["alert"] for rule in ALERTS if ask(rule["expr"])]
        assert "WorkerPoolJobsInterrupted" in firing
        assert "WorkerPoolOperatorDown" not in firing

        decisions = [json.loads(line) for line in bed.operator.log() if "/watched" in line]
        assert sum("from 0 to 1" in each["message"] for each in decisions) == 1
        pool.delete()
        wait_until(lambda: not ask('count({pool="$pool"})'), "the pool's series are gone")
