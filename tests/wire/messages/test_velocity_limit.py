import math
from itertools import pairwise, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.wire.messages.velocity_limit import NO_LIMIT, Constraints, LimitSchedule, braking_of, hardest

spells = st.tuples(st.sampled_from([0.0, math.inf]) | st.floats(0, 20), st.integers(1, 45))
sizes = st.integers(1, 50).map(lambda tenths: tenths / 10)
constraints = st.builds(lambda braking, down, up: Constraints(-braking, -down, up), sizes, sizes, sizes)
brakings = st.builds(Vehicle, deceleration=sizes, reaction_time=sizes).map(braking_of)
drives = st.lists(spells, min_size=1, max_size=8).map(lambda spells: [limit for limit, n in spells for _ in range(n)])


def sent(limits, step=0.5):
    schedule = LimitSchedule(step)
    return [schedule.follow(limit) for limit in limits]


@pytest.mark.parametrize(
    ("limit", "step", "rounded"), [(2.99, 0.5, 2.5), (1.5, 0.5, 1.5), (0.3, 0.1, 0.3), (0.43, 0.5, 0.4), (0.0, 0.5, 0)]
)
def test_a_limit_is_rounded_down(limit, step, rounded):
    assert sent([limit], step) == [(pytest.approx(rounded), None)]


def test_a_fall_goes_out_at_once_and_a_rise_with_the_next_repeat():
    assert [limit for limit, _ in sent([3.2, 3.1, 2.9, *[3.1] * 5])] == [3, None, 2.5, None, None, None, None, 3]


@pytest.mark.parametrize("limit", [0.0, 2.0])
def test_a_limit_is_repeated(limit):
    assert [message for message in sent([limit] * 60) if message != (None, None)] == [(limit, None)] * 12


def test_a_release_goes_out_twice_and_leaves_no_clear_for_a_selector_that_starts_later():
    messages = [message for message in sent([math.inf] * 200) if message != (None, None)]
    assert messages == [(NO_LIMIT, None), (None, True), (None, False)] * 2


@pytest.mark.parametrize("free", [2, 3, 10, 20])
def test_a_limit_that_a_late_clear_could_undo_goes_out_with_every_status(free):
    limits = [limit for limit, _ in sent([math.inf] * free + [2.0] * 60)]
    assert set(limits[free:22]) == {2.0}
    assert limits[-20:].count(2.0) == 4


def test_a_rise_waits_for_its_turn_while_the_limit_goes_out_with_every_status():
    assert [limit for limit, _ in sent([math.inf] * 2 + [2.0] + [3.0] * 5)][2:] == [2, 2, 2, 2, 2, 3]


@given(drive=drives)
def test_a_clear_directly_follows_a_release_and_is_displaced_with_the_next_status(drive):
    for (limit, clear), (_, following) in pairwise(sent(drive)):
        assert not following or limit == NO_LIMIT
        assert not clear or following is False


@given(drive=drives)
def test_a_selector_that_starts_at_any_moment_ends_up_right_in_either_order(drive):
    latched = {}
    for wanted, (limit, clear) in zip(drive, sent(drive), strict=True):
        latched |= {topic: value for topic, value in (("limit", limit), ("clear", clear)) if value is not None}
        for order in permutations(latched.items()):
            held = NO_LIMIT
            for topic, value in order:
                held = value if topic == "limit" else NO_LIMIT if value else held
            assert held == latched["limit"] <= wanted + 1e-6


@pytest.mark.parametrize(("reaction_time", "jerk"), [(2.0, 6.0), (0.0, 30.0)])
def test_the_braking_is_what_is_counted_on_and_builds_up_well_within_the_reaction_time(reaction_time, jerk):
    assert braking_of(Vehicle(deceleration=3, reaction_time=reaction_time)) == (-3, -jerk, jerk)


@given(ours=constraints, others=st.lists(constraints, max_size=3))
def test_whichever_sender_the_selector_chooses_it_brakes_as_hard_as_each_has_asked(ours, others):
    table = [hardest(ours, others), *others]
    for chosen in (each for each in table if each.max_jerk == max(other.max_jerk for other in table)):
        for asked in (ours, *others):
            assert chosen.min_acceleration <= asked.min_acceleration
            assert chosen.min_jerk <= asked.min_jerk


@given(front=brakings, rear=brakings)
def test_two_monitors_soon_stop_answering_each_other(front, rear):
    def answer(ours, theirs):
        return Constraints(*np.float32(hardest(ours, [theirs])).tolist())

    def exchange(theirs):
        return answer(rear, answer(front, theirs))

    settled = exchange(exchange(rear))
    assert exchange(settled) == settled


def test_no_sender_can_raise_the_bid_past_what_the_message_holds():
    largest = float(np.finfo(np.float32).max)
    assert hardest(braking_of(Vehicle()), [Constraints(-1, -1, largest)]).max_jerk <= largest
