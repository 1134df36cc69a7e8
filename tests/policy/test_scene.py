import math

import pytest

from tests.policy.rig import codes, driving
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP


def test_uncertainty_about_the_scene_has_two_thresholds_and_is_the_risk_while_it_stands():
    rig = driving()
    assert [rig.step(uncertainty=uncertainty).risk for uncertainty in (0.49, 0.5, 0.9, 0.35, 0.34, 0.49)] == [
        0,
        0.5,
        0.9,
        0.35,
        0,
        0,
    ]
    assert codes(rig.step(uncertainty=0.7)) == [Cause.SCENE_UNCERTAIN]


def test_uncertainty_must_last_the_whole_dwell_without_a_break_to_stop_the_vehicle():
    rig = driving()
    rig.hold(1.9, uncertainty=0.9)
    rig.step(uncertainty=0.0)
    assert [rig.hold(1.9, uncertainty=0.9).mode, rig.step(uncertainty=0.9).mode] == [DEFENSIVE, SAFE_STOP]


@pytest.mark.parametrize(("speed", "released"), [(0.09, True), (0.1, False), (-3, False)])
def test_reset_accepts_an_uncertain_scene_only_at_rest(speed, released):
    rig = driving(speed)
    rig.hold(2, uncertainty=0.9)
    rig.step(uncertainty=0.9)
    assert rig.reset()[0] == released
    assert rig.hold(60, uncertainty=0.9).mode is (DEFENSIVE if released else SAFE_STOP)


def test_accepting_one_uncertain_scene_does_not_accept_the_next():
    rig = driving(0.0)
    rig.hold(2, uncertainty=0.9)
    rig.step(uncertainty=0.9)
    assert rig.reset() == (True, "released to DEFENSIVE, at a creep until the sources see again")
    rig.step(uncertainty=0.0)
    assert rig.hold(2, uncertainty=0.9).mode is SAFE_STOP


@pytest.mark.parametrize("latch", [True, False])
def test_with_the_speed_unknown_reset_waits_as_long_as_a_stop_from_the_top_speed_takes(latch):
    rig = driving(math.nan, policy__latch=latch)
    rig.hold(2, uncertainty=0.9)
    rig.step(uncertainty=0.9, seconds=6.5)
    assert not rig.reset()[0]
    rig.step(uncertainty=0.9, seconds=0.2)
    assert rig.reset()[0]


def test_a_scene_with_nothing_left_to_go_by_stays_uncertain():
    rig = driving()
    rig.step(uncertainty=0.9)
    assert codes(rig.hold(2))[0] is Cause.UNCERTAINTY_LASTS


@pytest.mark.parametrize(("beyond", "mode"), [(math.inf, NOMINAL), (12, DEFENSIVE), (0, SAFE_STOP)])
def test_blindness_ends_the_clear_distance_and_stops_the_vehicle_only_if_nothing_is_seen(beyond, mode):
    policy = driving().hold(2, blind_beyond=beyond)
    assert (policy.mode, policy.clear_distance) == (mode, beyond)


def test_an_accepted_scene_allows_only_a_creep():
    rig = driving()
    rig.hold(2, blind_beyond=0)
    rig.speed = 0.0
    rig.step(blind_beyond=0)
    assert rig.reset()[0]
    assert max(rig.step(blind_beyond=0, seconds=1).speed_limit for _ in range(9)) == 1.5
