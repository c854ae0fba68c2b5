import queue
import time
from contextlib import contextmanager

import prometheus_client
import yaml

from hack.tools import conda
from tests.integration.sources.brokers import Broker
from tests.support.servers import Server, free_port
from tests.support.threads import worker_threads


class Prometheus(Broker):
    """A queue in memory, with the metrics that such a queue would export."""

    delays_jobs = False

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.jobs = queue.SimpleQueue()
        self.filled = 0
        registry, name = server.registry, self.queue
        waiting = prometheus_client.Gauge(f"{name}_waiting", "", registry=registry)
        waiting.set_function(lambda: self.jobs.qsize() + self.filled)
        self.sent = prometheus_client.Counter(f"{name}_sent", "", registry=registry)
        self.running = prometheus_client.Gauge(f"{name}_running", "", ["pod"], registry=registry)
        self.durations = prometheus_client.Summary(f"{name}_seconds", "", registry=registry)
        self.queries = {
            "waiting": f"sum({name}_waiting)",
            "runningByPod": f"sum by (pod) ({name}_running)",
            "arrivalRate": f"sum(rate({name}_sent_total[45s]))",
            "serviceTime": f"sum(rate({name}_seconds_sum[45s])) / sum(rate({name}_seconds_count[45s]))",
        }
        self.options = {"interval": "1s"}

    @classmethod
    @contextmanager
    def serve(cls, folder):
        registry = prometheus_client.CollectorRegistry()
        exporter, _ = prometheus_client.start_http_server(0, "127.0.0.1", registry)
        job = {"job_name": "queues", "static_configs": [{"targets": [f"127.0.0.1:{exporter.server_port}"]}]}
        settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
        port = free_port()
        command = [conda("prometheus=2.34.0") / "prometheus", f"--web.listen-address=127.0.0.1:{port}"]
        try:
            with Server(command, port, folder) as server:
                server.registry = registry
                yield server
        finally:
            exporter.shutdown()
            exporter.server_close()

    def source(self, port):
        return {"prometheus": {"url": f"http://127.0.0.1:{port}", "queries": self.queries} | self.options}

    def send(self, seconds, delay=0):
        self.sent.inc()
        self.jobs.put(seconds)

    def fill(self, jobs):
        self.filled += jobs

    def workers(self, pod, slots):
        running = self.running.labels(pod)

        def work(stop, _):
            while not stop.is_set():
                try:
                    seconds = self.jobs.get(timeout=0.2)
                except queue.Empty:
                    continue
                with running.track_inprogress(), self.durations.time():
                    time.sleep(seconds)

        return worker_threads(slots, work)
