"""A real RabbitMQ on loopback, with the users that the documentation describes."""

import base64
import json
import os
import socket
import urllib.request
from contextlib import contextmanager
from urllib.parse import quote

import amqp

from hack.testbed.waiting import wait_until
from hack.tools import conda
from tests.support.servers import Server, free_port

PASSWORD = "secret"
PERMISSIONS = {
    "app": ("administrator", ".*", ".*", ".*"),
    "reader": ("monitoring", "^$", "^$", "^$"),
    "celery-reader": ("monitoring", r"^workerpool\.", r"^workerpool\.", r"^(workerpool\.|celeryev$)"),
}


class RabbitmqServer(Server):
    """`port` is the management API's, which is the last to open."""

    def __init__(self, folder, version, settings):
        programs = conda(f"rabbitmq-server={version}")
        port, self.amqp_port, self.epmd_port = free_port(), free_port(), free_port()
        (folder / "definitions.json").write_text(json.dumps(_definitions()))
        (folder / "plugins").write_text("[rabbitmq_management].")
        settings = {
            "listeners.tcp.1": f"127.0.0.1:{self.amqp_port}",
            "management.tcp.ip": "127.0.0.1",
            "management.tcp.port": port,
            "distribution.listener.interface": "127.0.0.1",
            "load_definitions": folder / "definitions.json",
        } | settings
        (folder / "rabbitmq.conf").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
        self.epmd = Server(
            [programs / "epmd", "-address", "127.0.0.1", "-port", self.epmd_port], self.epmd_port, folder
        )
        environment = {
            "PATH": f"{programs}:{os.defpath}",
            "HOME": folder,
            "LANG": "C.UTF-8",
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": self.epmd_port,
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
            "RABBITMQ_MNESIA_BASE": folder / "data",
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_LOG_BASE": folder,
            "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
        }
        environment = {name: str(value) for name, value in environment.items()}
        super().__init__([programs / "rabbitmq-server"], port, folder, env=environment)

    def start(self, seconds=240):
        super().start(seconds)
        wait_until(self._serves_amqp, "RabbitMQ accepts AMQP connections", timeout=seconds)

    def _serves_amqp(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.amqp_port)) == 0

    def add_vhost(self, name):
        """Returns the name as it is written in a URL."""
        path = quote(name, safe="")
        self.put(f"vhosts/{path}", {})
        for user, (_, configure, write, read) in PERMISSIONS.items():
            self.put(f"permissions/{path}/{user}", {"configure": configure, "write": write, "read": read})
        return path

    def url(self, vhost):
        return f"amqp://app:{PASSWORD}@127.0.0.1:{self.amqp_port}/{quote(vhost, safe='')}"

    def connect(self, vhost):
        return amqp.Connection(f"127.0.0.1:{self.amqp_port}", "app", PASSWORD, virtual_host=vhost)

    def put(self, path, body):
        login = base64.b64encode(f"app:{PASSWORD}".encode()).decode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/api/{path}",
            data=json.dumps(body).encode(),
            headers={"Authorization": f"Basic {login}", "Content-Type": "application/json"},
            method="PUT",
        )
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60).close()


def _definitions():
    return {
        "vhosts": [{"name": "/"}],
        "users": [{"name": user, "password": PASSWORD, "tags": [tag]} for user, (tag, *_) in PERMISSIONS.items()],
    }


@contextmanager
def rabbitmq_server(folder, version="4.2.5", **settings):
    server = RabbitmqServer(folder, version, settings)
    # Left to itself, Erlang starts a port mapper that outlives the broker.
    with server.epmd, server:
        yield server
