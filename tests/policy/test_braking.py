import math

import pytest

from tests.policy.rig import at, configured
from uncertainty_monitor.policy.braking import Braking


def braking():
    return Braking(configured(vehicle__comfortable_deceleration=2).vehicle)


def stop(judge, *moments, room=math.inf):
    """A speed of NaN is one that is not measured, and was last known to be 10."""
    for seconds, speed in moments:
        measured = not math.isnan(speed)
        judge.follow(speed if measured else 10.0, room, at(seconds), measured=measured, stopping=True)
    return judge.emergency


@pytest.mark.parametrize(("speed", "needed"), [(10, 45.5), (math.nan, 45.5), (14, 77.5)])
def test_comfort_needs_room_to_react_build_up_and_brake(speed, needed):
    assert not stop(braking(), (0, speed), room=needed)
    assert stop(braking(), (0, speed), room=needed - 0.1)


def test_a_vehicle_at_rest_needs_no_room_and_has_nothing_to_show():
    assert not stop(braking(), (0, 0.09), (60, 0.1), room=0)
    assert stop(braking(), (0, 0.1), room=0)


@pytest.mark.parametrize(
    ("seconds", "speed", "emergency"), [(3, 11, False), (3.5, 10, True), (7, 6, False), (7, 6.1, True)]
)
def test_once_the_brakes_have_built_up_the_vehicle_must_slow_at_half_the_gentle_rate(seconds, speed, emergency):
    assert stop(braking(), (0, 10), (seconds, speed)) == emergency


@pytest.mark.parametrize(("when", "then", "emergency"), [(1, 12, False), (1.1, 12, True), (1, math.nan, True)])
def test_speed_that_is_gained_counts_as_the_start_only_until_the_brakes_act(when, then, emergency):
    assert stop(braking(), (0, 10), (0.5, 9), (when, then), (when, 9), (7, 7.5)) == emergency


def test_an_unknown_speed_is_no_proof_of_not_slowing():
    assert not stop(braking(), (0, 10), (60, math.nan))


def test_an_emergency_lasts_as_long_as_its_stop_and_the_next_is_judged_afresh():
    judge = braking()
    assert stop(judge, (0, 10), (9, 0), room=20)
    judge.follow(0, 20, at(10), measured=True, stopping=False)
    assert not judge.emergency
    assert not stop(judge, (20, 10), room=99)
