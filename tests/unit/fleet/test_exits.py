from dataclasses import replace

import pytest

from tests.support.pools import seen_pod
from workerpool.fleet.exits import classify
from workerpool.fleet.observe import Ending, Stop

POD = replace(seen_pod("w-1"), grace_seconds=610)
STOP = Stop(asked_at=100, signalled_at=100, deadline=710)


def ended(at, code, **details):
    return Ending("worker", at, code, **details)


@pytest.mark.parametrize(
    ("facts", "left_jobs", "cause"),
    [
        ({"stop": STOP, "ending": ended(130, 0)}, False, "drained"),
        ({"stop": STOP, "ending": ended(130, 143)}, False, "drained"),
        ({"stop": STOP, "ending": ended(130, 0), "evicted": True}, False, "drained"),
        ({"stop": STOP, "ending": ended(125, 0)}, True, "interrupted"),
        ({"stop": STOP, "ending": ended(100, 143)}, True, "interrupted"),
        ({"stop": STOP, "ending": ended(710, 137)}, True, "killed_at_deadline"),
        ({"stop": STOP, "ending": ended(710, 137), "evicted": True}, True, "killed_at_deadline"),
        ({"stop": STOP, "ending": ended(700, 137)}, True, "killed_at_deadline"),
        ({"stop": STOP, "ending": ended(130, 1)}, False, "crashed"),
        ({"ending": ended(50, 1)}, False, "crashed"),
        ({"ending": ended(50, 0)}, False, "crashed"),
        ({"ending": ended(50, 137, out_of_memory=True)}, False, "out_of_memory"),
        ({"stop": STOP, "ending": ended(130, 137, out_of_memory=True)}, True, "out_of_memory"),
        ({"ending": ended(50, 137), "evicted": True}, False, "evicted"),
        ({"stop": replace(STOP, deadline=400), "ending": ended(400, 137), "evicted": True}, True, "evicted"),
    ],
)
def test_each_exit_has_one_cause(facts, left_jobs, cause):
    assert classify(replace(POD, **facts), left_jobs=left_jobs) == cause
