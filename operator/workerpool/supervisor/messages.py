"""The events that the rules hear of, and the actions that they answer with. A slot is a child's place, from 0."""

from __future__ import annotations

from typing import NamedTuple, Union


class Tick(NamedTuple):
    """Time has passed."""


class ShutdownAsked(NamedTuple):
    by: str


class Exited(NamedTuple):
    slot: int
    code: int  # Minus the signal's number, if one ended it.
    left_processes: bool = False


class StartFailed(NamedTuple):
    slot: int
    reason: str
    missing: bool


class Start(NamedTuple):
    slot: int


class Terminate(NamedTuple):
    slot: int
    whole_group: bool


class Kill(NamedTuple):
    """SIGKILL the child's whole group."""

    slot: int


class AwaitGroup(NamedTuple):
    """Report the child's exit again once the processes that it left have gone too."""

    slot: int


class Announce(NamedTuple):
    """Let go of the shared port, and pass the shutdown on over IPC."""


class Say(NamedTuple):
    text: str


Event = Union[Tick, ShutdownAsked, Exited, StartFailed]
Action = Union[Start, Terminate, Kill, AwaitGroup, Announce, Say]
