"""Asks a pool's own pods how many jobs they hold."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager

from workerpool.api.busy_probe import BusyProbe
from workerpool.sources.reader import Read


def ask_pods_too(
    read: Read, probe: BusyProbe, addresses: Callable[[], Mapping[str, str]]
) -> AbstractAsyncContextManager[Read]:
    """`addresses` gives each pod's IP address by its name."""
    raise NotImplementedError
