"""Exact figures for the gate. Its properties are in tests/policy/test_gate.py."""

import math

import pytest

from tests.policy.rig import configured
from tests.policy.test_gate import FREE, STARTING, STOP, status
from uncertainty_monitor.policy.gate import Gate, allowed_speed
from uncertainty_monitor.status import DEFENSIVE, SAFE_STOP


def command(x=0.0, y=0.0, z=0.0, turn=0.0):
    return x, y, z, 0.0, 0.0, turn


def passing(velocity):
    gate = Gate(configured())
    assert gate.follow(FREE, 10) == 0
    assert gate.take(velocity, 10) == 1
    return gate


@pytest.mark.parametrize(
    "decision",
    [status(SAFE_STOP, 5), status(DEFENSIVE, 5, ready=False), status(DEFENSIVE, -1), status(DEFENSIVE, math.nan)],
)
def test_a_status_that_contradicts_itself_is_a_stop(decision):
    assert allowed_speed(decision) == 0


@pytest.mark.parametrize("velocity", [None, command(math.inf), command(1, turn=math.nan)])
def test_an_unreadable_command_brings_zero_and_leaves_no_motion_to_brake(velocity):
    gate = passing(command(5, turn=1))
    assert [gate.take(velocity, 10), gate.follow(STOP, 10), gate.take(command(5, turn=1), 10)] == [0, 0, 0]


def test_nothing_passes_before_the_first_status_or_while_the_monitor_is_not_ready():
    assert Gate(configured()).take(command(turn=1), 10) == 0
    gate = passing(command(5))
    assert [gate.follow(STARTING, 10), gate.take(command(5), 10)] == [0, 0]


def test_a_command_stands_until_its_timeout():
    gate = passing(command(5))
    assert [gate.follow(FREE, now) for now in (10.5, 10.6, 10.7)] == [None, 0, 0]


def test_a_status_lowers_the_share_but_only_a_command_raises_it():
    gate, slow = passing(command(1)), status(DEFENSIVE, 0.5)
    assert [gate.follow(slow, 10.1), gate.follow(slow, 10.3)] == pytest.approx([0.75, 0.5])
    assert [gate.follow(FREE, 10.4), gate.follow(STOP, 10.4), gate.take(command(1), 10.5)] == [
        None,
        None,
        pytest.approx(0.25),
    ]


@pytest.mark.parametrize(
    ("first", "then", "share"),
    [
        (command(5), command(5), 0.75),
        (command(5), command(1), 1),
        (command(5), command(), 0),
        (command(5), command(-5), 0),
        (command(5), command(y=5), 0),
        (command(5), command(3, 4), 0.35),
        (command(y=3, z=4), command(y=4, z=3), 0.71),
        (command(3, z=4), command(4, z=3), 0.71),
        (command(turn=6), command(turn=6), 0.75),
        (command(turn=6), command(turn=-6), 0),
        (command(turn=1), command(turn=1), 0),
        (command(0.5, turn=6), command(0.5, turn=6), 0.75),
        (command(0.5, turn=6), command(2, turn=6), 0.25),
        (command(5, turn=1), command(5, turn=1), 0.75),
    ],
)
def test_a_stop_brakes_only_motion_that_goes_on_at_the_pace_of_the_slower_part(first, then, share):
    gate = passing(first)
    gate.follow(STOP, 10)
    assert gate.take(then, 10.5) == pytest.approx(share)


def test_a_turn_goes_on_falling_throughout_a_stop():
    gate = passing(command(turn=6))
    gate.follow(STOP, 10)
    shares = [gate.take(command(turn=turn), now) for turn, now in ((6, 10.5), (1.5, 10.5), (6, 10.75))]
    assert shares == [0.75, 1, 0.125]


def test_a_limit_scales_the_whole_command():
    gate = passing(command(2))
    gate.follow(status(DEFENSIVE, 3), 10)
    assert gate.take(command(4), 10.1) == 0.75


def test_steering_during_a_stop_does_not_carry_over_into_a_turn_on_the_spot():
    gate = passing(command(5, turn=1))
    gate.follow(STOP, 10)
    assert [gate.take(command(5, turn=1), 10.5), gate.take(command(turn=1), 10.5)] == [0.75, 0]
