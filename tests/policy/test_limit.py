import math

import pytest

from tests.policy.rig import configured
from uncertainty_monitor.policy.limit import Limit
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP


def free(**parameters):
    limit = Limit(configured(**parameters))
    limit.start(NOMINAL, 30.0, math.inf)
    return limit


def follow(limit, mode, speed, seconds=0.5, stoppable=math.inf, *, capped=True, may_rise=True):
    limit.follow(mode, speed, stoppable, seconds, capped=capped, may_rise=may_rise)
    return limit.value


def test_the_limit_falls_from_the_speed_to_the_cap_at_its_rate():
    limit = free()
    assert [follow(limit, DEFENSIVE, speed) for speed in (10, 9, 7, 6)] == [8.5, 7, 6, 6]


@pytest.mark.parametrize(("speed", "fixed", "cap"), [(0, 0, 1.5), (10, 4, 4), (2, 4, 4), (10, 1, 1.5), (30, 0, 14)])
def test_the_cap_lies_between_a_creep_and_the_top_speed(speed, fixed, cap):
    limit = free(policy__defensive_speed=fixed)
    assert follow(limit, DEFENSIVE, speed, 60) == cap


def test_after_a_stop_the_limit_rises_at_its_rate():
    limit = free()
    assert follow(limit, SAFE_STOP, 10) == 0
    assert [follow(limit, DEFENSIVE, 0, seconds) for seconds in (0.5, 2, 60)] == [0.75, 3.75, 6]


def test_a_second_fault_does_not_compound_the_cap():
    limit = free()
    for mode, speed, seconds in ((DEFENSIVE, 10, 0), (DEFENSIVE, 6, 9), (NOMINAL, 6, 1)):
        follow(limit, mode, speed, seconds)
    assert [follow(limit, DEFENSIVE, 7, seconds) for seconds in (0, 9)] == [7, 6]


@pytest.mark.parametrize(("speed", "seconds"), [(10, 14), (20, 20)])
def test_the_limit_goes_only_once_it_binds_no_more_and_the_old_speed_goes_with_it(speed, seconds):
    limit = free(policy__limit_rise_rate=1)
    follow(limit, SAFE_STOP, speed)
    assert [follow(limit, NOMINAL, 0, each) for each in (seconds - 1, 1)] == [seconds - 1, math.inf]
    assert follow(limit, DEFENSIVE, 5, 9) == 3


def test_broken_input_does_not_lift_even_a_limit_at_the_top_speed():
    limit = free(policy__defensive_speed=14)
    follow(limit, DEFENSIVE, 10, 9)
    assert follow(limit, NOMINAL, 10, may_rise=False) == 14


def test_slowing_down_at_the_start_does_not_lower_the_cap():
    limit = Limit(configured())
    for speed in (10, 6):
        limit.start(DEFENSIVE, speed, math.inf)
    assert follow(limit, DEFENSIVE, 6, 9) == 6


def test_the_cap_comes_from_the_speed_as_the_fault_began_and_not_from_an_earlier_one():
    limit = free()
    follow(limit, NOMINAL, 13, may_rise=False)
    assert follow(limit, DEFENSIVE, 10, 9) == 6


def test_with_no_input_lost_the_limit_is_the_speed_before_or_what_can_stop_in_time():
    limit = free()
    assert [follow(limit, DEFENSIVE, 10, 9, each, capped=False) for each in (12, 9, 0.5, 12)] == [10, 9, 0.5, 10]


def test_a_vehicle_that_has_not_yet_slowed_for_a_cause_that_is_over_need_not_go_on_braking():
    limit = free()
    assert [follow(limit, DEFENSIVE, 10, 0.1, each, capped=False) for each in (2, math.inf)] == [2, 10]
