"""The entry point of `workerpool run`, and of the single file."""

from __future__ import annotations

import signal


def main(arguments: list[str]) -> int:
    # The kernel drops a signal for which PID 1 has no handler, and the kubelet sends only one. So this comes before
    # every import that can wait.
    early: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: early.append(number))

    from workerpool.supervisor import control, master, options
    from workerpool.supervisor.output import Refusal, say

    try:
        chosen = options.parse(arguments)
        if isinstance(chosen, options.Help):
            print(options.HELP)
            return 0
        if isinstance(chosen, options.Stop):
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, signal.SIG_DFL)
            control.stop_master(chosen.control_file)
            return 0
        return master.run(chosen, early)
    except Refusal as refusal:
        say(str(refusal))
        return refusal.exit_code
