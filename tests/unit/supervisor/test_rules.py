from signal import SIGTERM

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workerpool.supervisor.messages import Exited, Kill, ShutdownAsked, Start, StartFailed, Terminate, Tick
from workerpool.supervisor.rules import Policy, decide, initial

POLICY = Policy(processes=1, timeout_seconds=10, max_crashes=5, send_signal=True, whole_groups=False)


class Story:
    def __init__(self, **changes):
        self.policy = POLICY._replace(**changes)
        self.now = 0.0
        self.state = initial(self.policy, self.now)
        self.actions = []

    def hear(self, event, after=0.0, chance=1.0):
        self.now += after
        self.state, actions = decide(self.policy, self.state, event, self.now, chance)
        self.actions += actions

    def live(self, seconds, code, chance=1.0):
        """Start the child when it is due and let it exit. Returns the delay before its replacement."""
        self.hear(Tick(), after=self.state.wake_at - self.now)
        self.hear(Exited(0, code), after=seconds, chance=chance)
        return self.state.wake_at - self.now

    def slots(self, kind):
        return [action.slot for action in self.actions if isinstance(action, kind)]


@pytest.mark.parametrize("chance", [0, 0.25, 1])
def test_backoff_is_anywhere_from_zero_to_a_ceiling_that_doubles_up_to_30_s(chance):
    story = Story(max_crashes=100)
    delays = [story.live(2, code=1, chance=chance) for _ in range(8)]
    assert delays == [chance * ceiling for ceiling in (0.5, 1, 2, 4, 8, 16, 30, 30)]


@pytest.mark.parametrize(("seconds", "code"), [(59, 1), (2, -9), (0.5, 0)])
def test_the_fifth_crash_in_a_row_ends_the_master(seconds, code):
    story = Story()
    for _ in range(5):
        assert not story.state.finished
        story.live(seconds, code)
    assert (story.state.finished, story.state.exit_code) == (True, 1)


def test_crashes_far_apart_are_no_loop():
    story = Story()
    assert {story.live(60, code=1) for _ in range(20)} == {0.5}


def test_a_worker_that_recycles_itself_is_replaced_at_once():
    story = Story()
    assert {story.live(2, code=0) for _ in range(20)} == {0}


def test_losing_every_child_at_once_is_no_loop():
    story = Story(processes=8)
    for event in [Tick()] * 8 + [Exited(slot, -9) for slot in range(8)]:
        story.hear(event)
    assert len(story.state.due) == 8


def test_a_command_that_has_run_before_gets_more_tries_to_start():
    story = Story()
    story.live(2, code=1)
    story.hear(Tick(), after=1)
    story.hear(StartFailed(0, "out of memory", missing=False))
    story.hear(Tick(), after=1)
    assert story.slots(Start) == [0, 0, 0]


def test_a_shutdown_cancels_a_replacement_that_was_waiting():
    story = Story()
    story.live(2, code=1)
    story.hear(ShutdownAsked("SIGTERM"))
    assert (story.state.finished, story.state.exit_code) == (True, 0)


@pytest.mark.parametrize(("code", "result"), [(0, 0), (-SIGTERM, 0), (143, 0), (1, 1), (-9, 1)])
def test_the_exit_code_says_whether_every_child_stopped_well(code, result):
    story = Story()
    for event in (Tick(), ShutdownAsked("SIGTERM"), Exited(0, code)):
        story.hear(event)
    assert (story.state.finished, story.state.exit_code) == (True, result)


EVENTS = st.one_of(
    st.just(Tick()),
    st.just(ShutdownAsked("SIGTERM")),
    st.builds(Exited, st.integers(0, 2), st.sampled_from([0, 1, -9, 143])),
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, 3), st.lists(st.tuples(EVENTS, st.floats(0, 4), st.floats(0, 1)), min_size=10, max_size=40))
def test_whatever_happens_a_shutdown_starts_nothing_signals_once_and_keeps_its_deadline(first_starts, happenings):
    story = Story(processes=3, max_crashes=2)
    for event, after, chance in [(Tick(), 0, 0)] * first_starts + happenings:
        if isinstance(event, Exited) and event.slot not in story.state.running:
            continue
        deadline, starts = story.state.deadline, story.slots(Start)
        story.hear(event, after, chance)
        if deadline is not None:
            assert (story.state.deadline, story.slots(Start)) == (deadline, starts)
            assert story.now >= deadline or not story.slots(Kill)
            assert story.now < deadline or story.state.finished or isinstance(event, Exited)
        if story.state.deadline is not None:
            assert all(story.slots(Terminate).count(slot) == 1 for slot in story.state.running)
