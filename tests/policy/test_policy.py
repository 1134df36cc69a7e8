import math

import pytest

from tests.policy.rig import ALL_IN_SIGHT, ALONE, LOST, WAITING, Rig, at, codes, configured, driving, thing
from uncertainty_monitor.belief.records import CAMERA_ONLY, MISSING, WITHHELD
from uncertainty_monitor.detections import Label
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP


def decision(policy):
    return policy.mode, policy.latched, policy.speed_limit


def test_before_any_evidence_the_vehicle_is_stopped_at_full_risk():
    policy = Rig().policy
    assert (*decision(policy), policy.risk, policy.clear_distance) == (SAFE_STOP, False, 0, 1, 0)
    policy.decide([WAITING], ALL_IN_SIGHT, 0.0, at(0), blind=True)
    assert (*decision(policy), policy.risk) == (SAFE_STOP, False, 0, 1)


def test_a_clean_start_keeps_the_speed_at_once_and_no_limit_after_one_dwell():
    rig = Rig()
    assert not rig.hold(9, thing(8), faults=[WAITING]).braking.emergency
    assert decision(rig.step()) == (DEFENSIVE, False, 10)
    assert rig.step(seconds=0.9).mode is DEFENSIVE
    assert (*decision(rig.step()), codes(rig.policy)) == (NOMINAL, False, math.inf, [])


@pytest.mark.parametrize("clean_steps", [0, 1])
def test_a_start_with_a_cause_recovers_its_limit_gradually(clean_steps):
    rig = Rig(speed=0.0)
    for _ in range(clean_steps):
        rig.step()
    assert rig.step(faults=[ALONE]).mode is DEFENSIVE
    assert decision(rig.hold(1)) == (NOMINAL, False, 3)


def test_broken_input_at_the_start_keeps_the_limit_at_zero():
    rig = Rig()
    rig.policy.forbid_improvement()
    assert rig.step().speed_limit == 0


def test_after_the_start_a_stop_that_ends_by_itself_still_takes_a_dwell_for_each_step():
    rig = driving()
    assert decision(rig.step(faults=[Cause.TWO_CLOCKS.found()])) == (SAFE_STOP, False, 0)
    assert [rig.hold(0.9).mode, rig.step().mode, rig.hold(0.9).mode] == [SAFE_STOP, DEFENSIVE, DEFENSIVE]


def test_a_latched_stop_names_its_first_cause_and_only_reset_ends_it():
    rig = driving()
    assert rig.step(faults=[ALONE, LOST]).findings == [LOST, ALONE]
    assert rig.reset() == (False, f"refused while this stands: {LOST.text}")
    rig.step(faults=[Cause.SHUT_DOWN.found()])
    assert decision(rig.hold(60, faults=[ALONE])) == (SAFE_STOP, True, 0)
    assert codes(rig.policy) == [Cause.LATCHED, ALONE.cause]
    assert rig.policy.findings[0].text.endswith("PERCEPTION_LOST")
    assert rig.reset() == (True, "released to DEFENSIVE")
    assert decision(rig.policy) == (DEFENSIVE, False, 0)
    assert rig.reset() == (True, "there is no stop to release")


def test_without_the_latch_a_stop_ends_after_the_dwell_and_says_what_it_waits_for():
    rig = driving(policy__latch=False)
    rig.step(faults=[LOST])
    assert rig.step().findings == [Cause.RECOVERING.found("any", seconds=1, name="PERCEPTION_LOST")]
    assert rig.step(seconds=1).mode is DEFENSIVE


def test_a_relapse_says_why_the_caution_lasts():
    rig = driving()
    for _ in range(2):
        rig.step(faults=[ALONE])
        rig.hold(1)
    assert rig.policy.findings == [Cause.RELAPSED.found("any", name="NO_SECOND_OPINION")]


def test_a_mere_remark_is_no_cause_while_nominal():
    assert driving().step(faults=[Cause.NEW_RUN.found()]).findings == []


def test_new_settings_reach_the_dwell_and_both_thresholds():
    rig = driving()
    new = configured(policy__recovery_dwell=3, policy__scene_threshold=0.9, policy__object_threshold=0.1)
    rig.policy.retune(new.policy)
    assert rig.step(uncertainty=0.8).mode is NOMINAL
    assert decision(rig.step(thing(20, error=0.1))) == (DEFENSIVE, False, pytest.approx(7.685, abs=0.001))
    assert [rig.hold(2.9).mode, rig.step().mode] == [DEFENSIVE, NOMINAL]


def test_broken_input_lets_the_risk_rise_but_not_fall_until_a_decision_has_gone_out():
    rig = driving()
    risks = []
    for error in (0.3, 0.1):
        rig.policy.forbid_improvement()
        risks.append(rig.step(thing(20, error=error)).risk)
    assert [*risks, rig.step().risk, rig.step(blind=True).risk] == pytest.approx([0.3, 0.3, 0, 1])


def test_the_limit_rises_by_at_most_a_second_for_each_decision_and_not_on_broken_input():
    rig = driving()
    rig.step(faults=[LOST])
    rig.speed = 0.0
    rig.step()
    rig.reset()
    assert rig.step(faults=[ALONE], seconds=30).speed_limit == 1.5
    rig.policy.forbid_improvement()
    assert rig.step(faults=[ALONE]).speed_limit == 1.5
    assert rig.step(faults=[ALONE]).speed_limit == pytest.approx(1.65)


@pytest.mark.parametrize(("speed", "cap"), [(10, 6), (-10, 6), (math.nan, 8.4)])
def test_the_cap_is_a_share_of_the_speed_either_way_and_of_the_top_speed_if_no_topic_gives_it(speed, cap):
    rig = driving(speed)
    rig.hold(1, faults=[ALONE])
    assert rig.hold(1, faults=[ALONE]).speed_limit == pytest.approx(cap)


def test_one_object_brings_caution_at_its_threshold_and_must_clear_a_lower_one():
    rig = driving()
    worried = [rig.step(thing(20, error=error)).worried for error in (0.39, 0.4, 0.33, 0.32, 0.39)]
    assert worried == [False, True, True, False, False]
    assert not Rig().step(thing(20, error=0.39)).worried


def test_doubtful_objects_add_up_to_a_risk_that_has_its_own_two_thresholds():
    rig = driving()
    steps = (rig.step(thing(20, error=each), thing(9, error=each)) for each in (0.32, 0.33, 0.26, 0.25))
    assert [policy.worried for policy in steps] == [False, True, True, False]


def test_the_cause_names_the_object_that_ends_the_clear_distance():
    policy = driving().step(thing(9, error=0.1, id=1), thing(25, error=0.5, id=2), thing(20, error=0.4, id=3))
    assert (policy.findings[0].object_id, policy.clear_distance) == (3, 20)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "a pedestrian 20 m ahead may be wrong: it is real with probability 0.50"),
        ({"label": Label.UNKNOWN, "fate": MISSING}, "an object 20 m ahead was lost from sight"),
        ({"label": Label.ANIMAL, "fate": CAMERA_ONLY, "in_image": True}, "any sees an animal about 20 m ahead that"),
        ({"label": Label.CAR, "fate": WITHHELD}, "a car 20 m ahead is not published, but is real with probability"),
        ({"x": -4}, "a pedestrian 4 m behind may be wrong"),
    ],
)
def test_a_cause_says_what_the_object_is_and_where_in_good_english(fields, words):
    (finding,) = driving().step(thing(16.5, error=0.5) | fields).findings
    assert finding.text.startswith(words)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_path_keeps_its_length_while_slowing_and_shrinks_only_once_nominal(sign):
    rig, far = driving(10 * sign), thing(28, error=0.5)
    rig.step(far)
    rig.speed = 2.0 * sign
    assert rig.step(far).worried
    rig.hold(1)
    assert not rig.step(far).worried


def test_the_limit_leaves_room_to_stop_a_margin_short_of_a_doubtful_object():
    rig, near = driving(), thing(4.25, error=0.5)
    assert [rig.step(near).speed_limit for _ in range(2)] == [2.5, 2.5]


@pytest.mark.parametrize(("speed", "ahead", "held"), [(0, 0.5, True), (0.1, 0.5, False), (0, 4, False)])
def test_being_held_at_rest_is_named_and_reset_would_end_it(speed, ahead, held):
    policy = driving(speed).hold(1, thing(ahead, error=0.5))
    assert (Cause.HELD_AT_REST in codes(policy), policy.can_reset) == (held, held)


@pytest.mark.parametrize(("fault", "x", "emergency"), [(LOST, 30, True), (LOST, 90, False), (ALONE, 30, False)])
def test_only_a_stop_with_no_room_is_an_emergency(fault, x, emergency):
    assert driving().step(thing(x), faults=[fault]).braking.emergency == emergency


def test_an_object_that_was_there_when_the_sources_went_blind_still_needs_room():
    rig = driving()
    rig.step(thing(30))
    assert rig.step(thing(200), faults=[LOST], blind=True).braking.emergency


def test_the_driver_is_asked_to_take_over_only_after_the_start_and_outside_nominal():
    rig = Rig(driver__topic="/driver")
    assert rig.hold(9, faults=[WAITING]).findings == [WAITING]
    rig.hold(1)
    assert rig.hold(9).mode is NOMINAL
    rig.step(faults=[ALONE])
    assert rig.hold(4, faults=[ALONE]).findings[0].text.endswith("ready to take over for 4.0 s (/driver is silent)")


def test_the_path_grows_if_the_vehicle_speeds_up_while_cautious():
    rig = driving(2.0)
    rig.step(faults=[ALONE])
    rig.speed = 10.0
    assert rig.step(thing(30)).objects.length == 30.5


def test_a_long_wait_for_the_first_objects_is_no_uncertain_scene_and_no_emergency():
    rig = Rig()
    assert not rig.policy.braking.emergency
    for seconds in (-9, 0):
        rig.policy.decide([WAITING], ALL_IN_SIGHT, 0.0, at(seconds), blind=True)
    assert rig.policy.findings == [WAITING]
    assert not rig.step(uncertainty=0.4).worried
