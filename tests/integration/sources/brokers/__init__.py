"""A driver for each kind of source. The conformance suite and the benchmark run every one that is defined here."""

import importlib
import inspect
import pkgutil
import secrets
from abc import ABC, abstractmethod
from contextlib import asynccontextmanager

from workerpool.api.connection import ValueFrom
from workerpool.api.sources import Source
from workerpool.sources.reader import Context, open_reader


class Broker(ABC):
    """One new queue on a running server. Making it creates the queue, and the read-only user if need be."""

    # What the documentation's table claims for this kind.
    measures_arrival_rate = True
    measures_service_time = True
    names_workers = True
    """`holders` says which pod holds a job."""
    delays_jobs = True
    """`due_in_seconds` says when delayed jobs fall due."""

    keeps_jobs_through_a_restart = True
    needs_own_server = False
    """Its readings would include other queues on the same server."""

    def __init__(self, server, folder):
        self.server = server
        self.folder = folder
        self.queue = f"q{secrets.token_hex(4)}"
        self.values = {}
        self.pods = {}
        """The names given to `workers`, as the operator's cache would have them."""

    @classmethod
    @abstractmethod
    def serve(cls, folder):
        """A context manager for a server with `port`, `process`, `stop()` and `start()`: see tests.support.servers."""

    @abstractmethod
    def source(self, port):
        """`spec.source` for this queue, under read-only credentials, at this port on 127.0.0.1."""

    @abstractmethod
    def send(self, seconds, delay=0):
        """Add one job that takes this long. It is called from a thread."""

    @abstractmethod
    def workers(self, pod, slots):
        """A context manager: real workers with this many slots, on a host named `pod`. It yields once they run."""

    @abstractmethod
    def fill(self, jobs):
        """Add this many waiting jobs, up to a million, as quickly as the broker allows. For the benchmark."""

    def before_restart(self):  # noqa: B027
        """Make the server save, if it needs telling."""

    def secret(self, value):
        """A reference, such as for `passwordFrom`, that resolves to `value`."""
        reference = {"secretKeyRef": {"name": "test", "key": f"key-{len(self.values)}"}}
        self.values[ValueFrom.model_validate(reference)] = value
        return reference

    @asynccontextmanager
    async def reader(self, port=None):
        source = Source.model_validate(self.source(port or self.server.port))
        async with open_reader(source, Context(values=self.values, pods=lambda: self.pods)) as read:
            yield read


def drivers():
    modules = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    return [
        driver
        for module in modules
        for _, driver in inspect.getmembers(module, inspect.isclass)
        if driver.__module__ == module.__name__ and issubclass(driver, Broker) and not inspect.isabstract(driver)
    ]
