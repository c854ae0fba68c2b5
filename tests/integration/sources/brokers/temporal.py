import asyncio
import secrets
import socket
import threading
from contextlib import contextmanager
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from hack.stand_ins import TEMPORAL
from hack.testbed.waiting import wait_until
from hack.tools import conda
from tests.integration.sources.brokers import Broker
from tests.support.servers import Server, free_port

MOST_FILLED = 2000
"""The development server takes about a hundred workflows a second."""


@activity.defn
async def work(seconds: float):
    await asyncio.sleep(seconds)


@workflow.defn
class Job:
    @workflow.run
    async def run(self, seconds: float, sleep: float):
        if sleep:
            await workflow.sleep(sleep)
        await workflow.execute_activity(work, seconds, start_to_close_timeout=timedelta(hours=1))


class Temporal(Broker):
    names_workers = False  # These workers all go by this machine's name.
    delays_jobs = False
    keeps_jobs_through_a_restart = False

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        runtime = Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=timedelta(seconds=2))
        self.client = wait_until(lambda: self._connect(runtime), "Temporal serves its default namespace")

    def _connect(self, runtime):
        try:
            client = self._run(Client.connect(f"127.0.0.1:{self.server.port}", runtime=runtime))
            self._run(client.count_workflows())
        except Exception:
            return None
        return client

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    @classmethod
    def serve(cls, folder):
        port = free_port()
        command = [conda(TEMPORAL) / "temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        return Server([*command, "--port", port], port, folder)

    def source(self, port):
        return {"temporal": {"url": f"grpc://127.0.0.1:{port}", "taskQueue": self.queue}}

    def send(self, seconds, delay=0):
        job = secrets.token_hex(8)
        return self._run(self.client.start_workflow(Job.run, args=[seconds, delay], id=job, task_queue=self.queue))

    def has_started_a_timer(self, job):
        return any(event.HasField("timer_started_event_attributes") for event in self._run(job.fetch_history()).events)

    @contextmanager
    def workers(self, pod, slots):
        self.pods.clear()
        self.pods[socket.gethostname()] = None

        async def start():
            tasks = {"workflows": [Job], "activities": [work], "workflow_runner": UnsandboxedWorkflowRunner()}
            worker = Worker(self.client, task_queue=self.queue, max_concurrent_activities=slots, **tasks)
            return worker, asyncio.create_task(worker.run())

        worker, _running = self._run(start())
        try:
            yield
        finally:
            self._run(worker.shutdown())

    def fill(self, jobs):
        for _ in range(min(jobs, MOST_FILLED)):
            self.send(1)
