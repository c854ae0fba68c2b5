class Failure(Exception):
    """Ends a command with this one line on stderr, and exit code 1."""
