class Failure(Exception):
    """Ends a command with this one line on stderr."""

    exit_code = 1


class Misuse(Failure):
    """A mistake in the options."""

    exit_code = 2
