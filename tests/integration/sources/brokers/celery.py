import json
import os
import subprocess
import sys
from abc import abstractmethod
from contextlib import contextmanager

import celery
import psutil
import redis

from hack.host import ROOT
from hack.testbed.waiting import wait_until
from tests.integration.sources.brokers import Broker
from tests.integration.sources.brokers.rabbitmq import Rabbitmq
from tests.support.rabbitmq import PASSWORD, rabbitmq_server
from tests.support.servers import kill_family, redis_server

APP = ROOT / "tests/e2e/workers/celery"
READ_ONLY = ("~*", "&/*.celeryev/worker.*", "+@read", "+select", "+psubscribe", "+ping", "+asking")


class _Celery(Broker):
    def __init__(self, server, folder, **settings):
        super().__init__(server, folder)
        self.settings = settings
        self.options = {}
        """More fields for the source."""
        self.environment = {}
        self.worker = None
        """The process of the last worker to start."""
        self.app = celery.Celery(broker=self.broker_url, set_as_current=False)
        self.app.conf.update(task_default_queue=self.queue, **settings)

    @property
    @abstractmethod
    def broker_url(self): ...

    def send(self, seconds, delay=0, **options):
        self.app.send_task("work", [seconds], countdown=delay or None, **options)

    @contextmanager
    def workers(self, pod, slots, *arguments):
        log = self.folder / f"{pod}.log"
        command = [sys.executable, "-u", "-m", "celery", "--app=tasks", "worker", f"--hostname=celery@{pod}"]
        command += [f"--concurrency={slots}", "--without-mingle", "--loglevel=info", *arguments]
        environment = os.environ | self.environment | {"BROKER_URL": self.broker_url, "QUEUE": self.queue, "POD": pod}
        environment |= {"CELERY_SETTINGS": json.dumps(self.settings)}
        with log.open("w") as output:
            worker = psutil.Popen(command, env=environment, cwd=APP, stdout=output, stderr=subprocess.STDOUT)
        try:
            wait_until(lambda: " ready." in log.read_text() or worker.poll() is not None, f"the worker of {log} runs")
            assert worker.poll() is None, log.read_text()
            self.worker = worker
            yield
        finally:
            kill_family(worker)


class CeleryOnRedis(_Celery):
    needs_own_server = True
    """Only where two workers are given the same name."""

    def __init__(self, server, folder, **settings):
        super().__init__(server, folder, **settings)
        self.client = redis.Redis(port=server.port, db=1)

    @classmethod
    def serve(cls, folder):
        return redis_server(folder, "--user", "reader", "on", ">secret", *READ_ONLY, "&app:/*.celeryev/worker.*")

    @property
    def broker_url(self):
        return f"redis://127.0.0.1:{self.server.port}/1"

    def source(self, port):
        connection = {"url": f"redis://reader@127.0.0.1:{port}/1", "passwordFrom": self.secret("secret")}
        return {"celery": connection | {"queues": [self.queue]} | self.options}

    def fill(self, jobs, delay=0):
        self.send(1, delay)
        script = (
            "local job = redis.call('LINDEX', KEYS[1], 0) for _ = 1, ARGV[1] do redis.call('LPUSH', KEYS[1], job) end"
        )
        for sent in range(1, jobs, 100_000):
            self.client.eval(script, 1, self.queue, min(100_000, jobs - sent))

    def before_restart(self):
        self.client.save()


class CeleryOnRabbitmq(_Celery):
    delays_jobs = False
    fill = Rabbitmq.fill
    before_restart = Rabbitmq.before_restart

    def __init__(self, server, folder, **settings):
        super().__init__(server, folder, **settings)
        server.add_vhost(self.vhost)
        with self.app.connection_for_write() as connection:
            self.app.amqp.queues[self.queue](connection.default_channel).declare()

    @classmethod
    def serve(cls, folder):
        return rabbitmq_server(folder)

    @property
    def broker_url(self):
        return self.server.url(self.vhost)

    @property
    def vhost(self):
        return self.queue

    def source(self, port):
        amqp_port = self.server.amqp_port if port == self.server.port else port
        connection = {
            "url": f"amqp://celery-reader@127.0.0.1:{amqp_port}/{self.vhost}",
            "passwordFrom": self.secret(PASSWORD),
        }
        return {
            "celery": connection | {"queues": [self.queue], "managementUrl": f"http://127.0.0.1:{port}"} | self.options
        }
