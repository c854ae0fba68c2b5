"""What the master does about each event. Time and chance come in as arguments."""

from __future__ import annotations

from signal import SIGTERM
from typing import NamedTuple

from workerpool.supervisor.messages import (
    Action,
    Announce,
    AwaitGroup,
    Event,
    Exited,
    Kill,
    Say,
    ShutdownAsked,
    Start,
    StartFailed,
    Terminate,
)

FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30.0
# A child that ran for this long ends its slot's run of crashes.
STEADY_SECONDS = 60.0
# Exit code 0 is how workers recycle themselves, but one that is gone this soon never got to work.
SHORTEST_LIFE_SECONDS = 1.0

# Shells and the JVM report the signal that asked them to stop, however well they then stopped.
CLEAN_STOPS = (0, -SIGTERM, 128 + SIGTERM)

FAILED = 1
CANNOT_EXECUTE = 126
NOT_FOUND = 127
# What the kubelet reports for a container that it kills at the deadline, so that both are diagnosed alike.
TIMED_OUT = 137


class Policy(NamedTuple):
    processes: int
    timeout_seconds: float
    max_crashes: int
    send_signal: bool
    whole_groups: bool


class State(NamedTuple):
    running: dict[int, float]  # When each slot's child started.
    due: dict[int, float]  # When each empty slot is to be filled.
    crashes: dict[int, int]  # In a row, by slot.
    command_has_run: bool = False
    deadline: float | None = None  # Set once a shutdown has begun, and never again.
    exit_code: int = 0

    @property
    def finished(self) -> bool:
        return self.deadline is not None and not self.running

    @property
    def wake_at(self) -> float | None:
        """When a Tick next has something to do."""
        return self.deadline if self.deadline is not None else min(self.due.values(), default=None)


class Step(NamedTuple):
    state: State
    actions: list[Action]


def initial(policy: Policy, now: float) -> State:
    return State(running={}, due=dict.fromkeys(range(policy.processes), now), crashes={})


def decide(policy: Policy, state: State, event: Event, now: float, chance: float) -> Step:
    """`chance` is uniform between 0 and 1."""
    if state.deadline is not None:
        return _while_draining(policy, state, event, overdue=now >= state.deadline)
    if isinstance(event, ShutdownAsked):
        return _begin_shutdown(policy, state, f"shutting down on {event.by}", now)
    if isinstance(event, StartFailed) and not state.command_has_run and len(state.running) == 1:
        code = NOT_FOUND if event.missing else CANNOT_EXECUTE
        return Step(state._replace(running={}, due={}, deadline=now, exit_code=code), [Say(event.reason)])
    if isinstance(event, (Exited, StartFailed)):
        return _replace_child(policy, state, event, now, chance)
    return _start_next(state, now)


def _start_next(state: State, now: float) -> Step:
    # One child for each Tick, so that a shutdown asked for during start-up is heard before the next.
    for slot, due in state.due.items():
        if due <= now:
            started = state._replace(running={**state.running, slot: now}, due=_without(state.due, slot))
            return Step(started, [Start(slot)])
    return Step(state, [])


def _replace_child(policy: Policy, state: State, event: Exited | StartFailed, now: float, chance: float) -> Step:
    slot = event.slot
    life = now - state.running[slot]
    actions: list[Action] = []
    if isinstance(event, Exited):
        crashed = event.code != 0 or life < SHORTEST_LIFE_SECONDS
        news = f"{_describe(event)} after {life:.1f} s"
        if event.left_processes and policy.whole_groups:
            actions.append(Kill(slot))
    else:
        crashed, news = True, event.reason
    earlier = state.crashes.get(slot, 0) if life < STEADY_SECONDS else 0
    crashes = earlier + 1 if crashed else 0
    state = state._replace(
        running=_without(state.running, slot), crashes={**state.crashes, slot: crashes}, command_has_run=True
    )
    if crashes >= policy.max_crashes:
        reason = f"{news}; giving up on a crash loop ({crashes} in a row)"
        step = _begin_shutdown(policy, state._replace(exit_code=FAILED), reason, now)
        return Step(step.state, actions + step.actions)
    delay = chance * _backoff_ceiling(crashes)
    actions.append(Say(f"{news}; replacing it in {delay:.1f} s"))
    return Step(state._replace(due={**state.due, slot: now + delay}), actions)


def _backoff_ceiling(crashes: int) -> float:
    doublings = min(crashes - 1, 32)
    return min(MAX_BACKOFF_SECONDS, FIRST_BACKOFF_SECONDS * 2.0**doublings) if crashes else 0.0


def _begin_shutdown(policy: Policy, state: State, reason: str, now: float) -> Step:
    actions: list[Action] = [Announce()]
    if policy.send_signal:
        actions += [Terminate(slot, policy.whole_groups) for slot in state.running]
    waiting = f"; waiting up to {policy.timeout_seconds:g} s for {_children(state)}" if state.running else ""
    actions.append(Say(reason + waiting))
    return Step(state._replace(due={}, deadline=now + policy.timeout_seconds), actions)


def _while_draining(policy: Policy, state: State, event: Event, *, overdue: bool) -> Step:
    if isinstance(event, Exited):
        return _note_drained(policy, state, event)
    if overdue and state.running:
        news = Say(f"killed {_children(state)} still running at the {policy.timeout_seconds:g} s timeout")
        return Step(state._replace(running={}, exit_code=TIMED_OUT), [*map(Kill, state.running), news])
    return Step(state, [])


def _note_drained(policy: Policy, state: State, event: Exited) -> Step:
    if event.left_processes and policy.whole_groups:
        return Step(state, [AwaitGroup(event.slot)])
    if event.left_processes and policy.send_signal and event.code == -SIGTERM:
        # A wrapper such as a shell died of the signal that was meant for the worker under it. If the master left now,
        # the container would end in the middle of that worker's job.
        return Step(state, [Terminate(event.slot, whole_group=True), AwaitGroup(event.slot)])
    state = state._replace(running=_without(state.running, event.slot))
    if event.code in CLEAN_STOPS:
        return Step(state, [])
    return Step(state._replace(exit_code=FAILED), [Say(f"{_describe(event)} during the shutdown; not replacing it")])


def _describe(event: Exited) -> str:
    how = f"was killed by signal {-event.code}" if event.code < 0 else f"exited with code {event.code}"
    return f"child {event.slot} {how}"


def _children(state: State) -> str:
    return "1 child" if len(state.running) == 1 else f"{len(state.running)} children"


def _without(times: dict[int, float], slot: int) -> dict[int, float]:
    return {other: time for other, time in times.items() if other != slot}
