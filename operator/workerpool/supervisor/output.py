"""The master's own lines, among those of its children."""

import os
from contextlib import suppress


class Refusal(Exception):
    """The master cannot begin. The message is one line for the user."""

    exit_code = 1


class UsageError(Refusal):
    exit_code = 2


def say(text: str) -> None:
    # One write, so that no child's output lands inside the line. A broken log pipe must not end a drain.
    with suppress(OSError):
        os.write(2, f"workerpool run: {text}\n".encode(errors="backslashreplace"))
