"""For sources that go on listing a worker after it has exited, with the jobs that it was last seen to hold."""

from collections.abc import Iterable


class Departures:
    def __init__(self) -> None:
        self._ours: set[str] = set()

    def among(self, listed: Iterable[str], pods: Iterable[str]) -> set[str]:
        """The listed names that were the pool's pods at an earlier call, and are no longer."""
        present = set(pods)
        departed = (self._ours - present).intersection(listed)
        self._ours = present | departed
        return departed
