"""What sizing needs to know about a pool's pods."""

from typing import NamedTuple


class Crew(NamedTuple):
    """Pods that are not terminating."""

    ready: int
    idle: int = 0
    """Those known to hold no job, though they have been ready for long enough to have taken one."""
    unschedulable: int = 0
    scheduled: int = 0
    """Those with a node. It matters only while some are unschedulable."""
