import math
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.policy.gate import Gate
from uncertainty_monitor.status import Mode, Status

CONFIG = parse({"sources.any.topic": "/any"})
BRAKING, TURN_BRAKING, TIMEOUT = CONFIG.vehicle.deceleration, CONFIG.twist.angular_deceleration, CONFIG.twist.timeout
BEAT, SLACK = 0.05, 1e-9


def status(mode, limit, *, ready=True):
    return Status(0, mode, ready, latched=False, risk=0.0, speed_limit=limit, trusted_source="", causes=(), sources=())


FREE, STOP, STARTING = status(Mode.NOMINAL, math.inf), status(Mode.SAFE_STOP, 0), status(Mode.SAFE_STOP, 0, ready=False)
parts = st.just(0.0) | st.floats(0.001, 10) | st.floats(-10, -0.001)
commands = st.tuples(parts, parts, st.just(0.0), st.just(0.0), st.just(0.0), parts)
limited = st.just(STOP) | st.floats(0, 10).map(lambda limit: status(Mode.DEFENSIVE, limit))
anything = st.none() | st.tuples(*[st.floats()] * 6) | commands | limited | st.sampled_from([FREE, STARTING])
often = settings(max_examples=max(100, settings().max_examples))


class Base:
    """Obeys the last message from a gate."""

    def __init__(self, *events):
        self.gate, self.now, self.asked, self.share = Gate(CONFIG), 0.0, (0.0,) * 6, 0.0
        for event in events:
            self.step(event, 0)

    def step(self, event, seconds=BEAT):
        self.now += seconds
        if isinstance(event, Status):
            share = self.gate.follow(event, self.now)
        else:
            self.asked, share = event, self.gate.take(event, self.now)
        self.share = self.share if share is None else share
        return share

    @property
    def speed(self):
        return self.share and self.share * math.hypot(*self.asked[:3])


@often
@given(st.lists(st.tuples(anything, st.floats(0, 1)), max_size=30))
def test_no_more_passes_than_was_asked_and_speed_above_the_limit_never_rises(events):
    base, limit = Base(), 0
    for event, seconds in events:
        before = base.speed
        base.step(event, seconds)
        limit = event.speed_limit if isinstance(event, Status) else limit
        assert 0 <= base.share <= 1
        assert base.speed <= max(limit, before) + SLACK * (1 + before)
        assert not isinstance(event, Status) or base.speed <= before


@given(commands, st.floats(1, 5))
def test_a_command_within_the_limit_passes_whole_and_nothing_is_added(command, room):
    slow = status(Mode.DEFENSIVE, room * math.hypot(*command[:3]) + SLACK)
    base = Base(slow)
    assert [base.step(command), base.step(slow), base.step(FREE)] == [1, None, None]


@often
@given(commands, limited, st.lists(st.booleans(), min_size=1, max_size=4))
def test_it_brakes_to_the_limit_at_a_bounded_rate_with_or_without_a_command_at_each_step(command, decision, fresh):
    base, turn = Base(FREE, command, decision), abs(command[5])
    shares, speed = [base.share], base.speed
    for beat in range(math.ceil(max(speed / BRAKING, turn / TURN_BRAKING) / BEAT) + 1):
        base.step(command if [*fresh, True][beat % (len(fresh) + 1)] else decision)
        shares.append(base.share)
    for before, after in pairwise(shares):
        assert -SLACK <= (before - after) * speed <= BRAKING * BEAT + SLACK
        assert (before - after) * turn <= TURN_BRAKING * BEAT + SLACK or decision.speed_limit
    assert base.speed == pytest.approx(min(speed, decision.speed_limit))
    assert decision.speed_limit or base.share == 0


@given(commands, st.lists(commands, min_size=1, max_size=8))
def test_no_commands_prolong_a_stop_or_move_off_again(first, others):
    base = Base(FREE, first, STOP)
    for beat in range(math.ceil((base.speed / BRAKING + abs(first[5]) / TURN_BRAKING) / BEAT) + 2):
        base.step(others[beat % len(others)])
    assert not any(base.step(command) for command in (first, *others))


@given(st.lists(commands | limited | st.just(FREE), max_size=20))
def test_reverse_is_the_mirror_of_forward(events):
    forward, backward = Base(), Base()
    for event in events:
        mirrored = event if isinstance(event, Status) else tuple(-part for part in event)
        assert forward.step(event) == backward.step(mirrored)


def test_sideways_motion_counts_towards_speed():
    assert Base(status(Mode.DEFENSIVE, 1)).step((3, -4, 0, 0, 0, 1)) == pytest.approx(1 / 5)


def test_steering_goes_on_while_it_brakes_but_a_reversal_does_not_inherit_the_speed():
    base = Base(FREE, (5, 0, 0, 0, 0, 0), STOP)
    base.step((5, 0, 0, 0, 0, 1))
    assert base.speed == pytest.approx(5 - BRAKING * BEAT)
    assert base.step((-5, 0, 0, 0, 0, 0)) == 0


@given(commands)
def test_only_zero_passes_until_the_monitor_is_ready(command):
    assert Base().step(command) == Base(STARTING).step(command) == Base(FREE, command).step(STARTING) == 0


@given(commands)
def test_zero_is_repeated_once_commands_stop(command):
    base = Base(FREE, command)
    assert [base.step(FREE, TIMEOUT), base.step(FREE), base.step(FREE), base.step(command)] == [None, 0, 0, 1]


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("place", range(6))
def test_a_figure_that_is_not_finite_brings_zero_until_a_sound_command(place, bad):
    sound = (1.0,) * 6
    base = Base(FREE, sound)
    assert [base.step((*sound[:place], bad, *sound[place + 1 :])), base.step(FREE), base.step(sound)] == [0, 0, 1]
