"""The master's loop: wait for something to happen, ask the rules, and do as they say."""

from __future__ import annotations

import os
import random
import selectors
import signal
import socket
import sys
import time
from contextlib import nullcontext

from workerpool.supervisor import messages, rules, signals
from workerpool.supervisor.control import Control, control_file
from workerpool.supervisor.options import Run
from workerpool.supervisor.output import Refusal, say

if sys.platform == "win32":
    from workerpool.supervisor.windows import Children
else:
    from workerpool.supervisor.posix import Children

POLL_SECONDS = 0.05
LONGEST_WAIT_SECONDS = 3600.0


def run(options: Run, early_signals: list[int]) -> int:
    try:
        master = Master(options, early_signals)
    except OSError as error:
        raise Refusal(f"cannot start: {error}") from None
    with control_file(options.control_file, master.control) if options.control_file else nullcontext():
        return master.run()


class Master:
    def __init__(self, options: Run, early_signals: list[int]) -> None:
        self._options = options
        self._signals = signals.Signals(early_signals)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._signals.socket, selectors.EVENT_READ)
        self.control = Control(self._selector)
        self._listener = _listen(*options.listen) if options.listen else None
        self._children = Children(options.command, self._listener)
        self._state = rules.initial(options.policy, time.monotonic())

    def run(self) -> int:
        while not self._state.finished:
            for ready, _ in self._selector.select(self._wait_seconds()):
                if ready.data:
                    ready.data()
            # Requests come first, so that a child that exits along with one counts as stopped, not as crashed.
            self._hear_requests()
            for event in self._children.exits():
                self._handle(event)
            self._handle(messages.Tick())
        return self._state.exit_code

    def _wait_seconds(self) -> float:
        longest = POLL_SECONDS if self._children.need_polling else LONGEST_WAIT_SECONDS
        wake_at = self._state.wake_at
        return longest if wake_at is None else min(longest, max(0.0, wake_at - time.monotonic()))

    def _hear_requests(self) -> None:
        for number in self._signals.take():
            if number in signals.SHUTDOWN:
                self._handle(messages.ShutdownAsked(number.name))
            elif number in signals.FORWARDED:
                for slot in self._state.running:
                    self._children.send(slot, number, whole_group=self._options.policy.whole_groups)
        if self.control.shutdown_asked:
            self.control.shutdown_asked = False
            self._handle(messages.ShutdownAsked("a request over IPC"))

    def _handle(self, event: messages.Event) -> None:
        self._state, actions = rules.decide(self._options.policy, self._state, event, time.monotonic(), random.random())
        for action in actions:
            self._perform(action)

    def _perform(self, action: messages.Action) -> None:
        if isinstance(action, messages.Start):
            self._start(action.slot)
        elif isinstance(action, messages.Terminate):
            self._children.send(action.slot, signal.SIGTERM, whole_group=action.whole_group)
        elif isinstance(action, messages.Kill):
            self._children.kill(action.slot)
        elif isinstance(action, messages.AwaitGroup):
            self._children.await_group(action.slot)
        elif isinstance(action, messages.Announce):
            # Not shutdown(): that would fail the children's accept(), and some servers die of it, responses and all.
            if self._listener:
                self._listener.close()
            self.control.announce()
        else:
            say(action.text)

    def _start(self, slot: int) -> None:
        os.environ.update(self.control.environment, WORKERPOOL_PROCESS_INDEX=str(slot))
        try:
            self._children.start(slot)
        except OSError as error:
            reason = f"cannot run {self._options.command[0]!r}: {error.strerror}"
            self._handle(messages.StartFailed(slot, reason, missing=isinstance(error, FileNotFoundError)))


def _listen(host: str, port: int) -> socket.socket:
    both_families = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both_families or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN, dualstack_ipv6=both_families)
    except OSError as error:
        raise Refusal(f"cannot listen on port {port}: {error.strerror}") from None
