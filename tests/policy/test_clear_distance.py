import math

import pytest

from tests.policy.rig import beliefs, thing
from uncertainty_monitor.belief.records import MISSING, WITHHELD
from uncertainty_monitor.detections import Label
from uncertainty_monitor.policy.clear_distance import Corridor, Hazards, find_hazards
from uncertainty_monitor.stopping import stoppable_speed, stopping_distance

CORRIDOR = Corridor(length=20.0, half_width=1.5, margin=0.5, fringe=1.5, speed=10.0)


def hazards(*things):
    return Hazards._make(find_hazards(beliefs(*things), tuple(CORRIDOR), 0.4, 0.55))


def test_stopping_distance_and_stoppable_speed_are_each_others_inverse():
    assert (stopping_distance(10, 2, 2.5), stoppable_speed(40, 2, 2.5), stoppable_speed(-3, 2, 2.5)) == (40, 10, 0)


def test_an_empty_road_holds_no_hazard():
    assert hazards() == (0, -1, math.inf, math.inf)


@pytest.mark.parametrize(
    ("place", "share"),
    [
        (thing(19, 1), 1),
        (thing(21, 2, half_along=2, half_across=1), 1),
        (thing(10, 2), 0.5),
        (thing(10, 3), 0),
        (thing(10, 1.25, Label.CAR), 0.5),
        (thing(10, 1.5, Label.CAR), 0),
        (thing(21), 0),
        (thing(-1), 0),
        (thing(10, label=Label.OVER_DRIVABLE), 0),
        (thing(10, label=Label.UNDER_DRIVABLE), 0),
    ],
)
def test_an_object_counts_in_full_on_the_path_and_all_but_a_vehicle_less_and_less_beside_it(place, share):
    assert hazards(place | {"error_probability": 0.5}).risk == pytest.approx(share / 2)


@pytest.mark.parametrize(
    ("aside", "speed_away", "gap"), [(3, 0, math.inf), (3, -1.5, 15), (1, 0, 15), (1, 3, math.inf)]
)
def test_a_person_counts_where_their_motion_will_have_taken_them(aside, speed_away, gap):
    assert hazards(thing(15, aside, error=0.9, fate=MISSING, speed_away=speed_away)).gap == gap


def test_an_object_that_comes_to_meet_the_vehicle_is_nearer_and_one_that_goes_ahead_is_no_farther():
    assert [hazards(thing(30, error=0.9, speed_along=speed)).gap for speed in (-5, 0, 5)] == [20, 30, 30]


def test_risks_add_up_and_the_clear_distance_ends_where_they_reach_the_threshold():
    found = hazards(thing(18, error=0.3), thing(5, error=0.3), thing(12, error=0.25), thing(15, error=0.3))
    assert found == pytest.approx((1 - 0.7**3 * 0.75, 3, 15, 5))


def test_sound_objects_end_nothing_however_many_there_are():
    assert hazards(*[thing(ahead, error=0.1) for ahead in range(1, 19)]).gap == math.inf


def test_a_hazard_beyond_the_stopping_distance_ends_the_clear_distance_and_adds_no_risk():
    assert hazards(thing(70, error=0.9, fate=MISSING))[:3] == (0, 0, 70)


@pytest.mark.parametrize(("hidden", "ahead", "gap"), [(True, 15, math.inf), (False, 15, 15), (True, 5, 5)])
def test_what_a_published_object_on_the_path_hides_is_the_planners_business(hidden, ahead, gap):
    assert hazards(thing(10), thing(ahead, error=0.9, fate=MISSING, hidden=hidden)).gap == gap


def test_the_obstacle_is_the_nearest_published_3d_object_on_the_path_however_far():
    others = thing(200), thing(-8), thing(9, 3), thing(9, fate=WITHHELD), thing(9, in_image=True)
    assert hazards(thing(100), *others).obstacle == 100


def test_the_risk_of_a_sure_object_beside_the_path_grows_with_its_stated_deviation():
    risks = [hazards(thing(10, 2, Label.CAR, deviation=deviation)).risk for deviation in (0, 0.5, 1, 5)]
    assert risks == pytest.approx([0, 0.023, 0.159, 0.421], abs=0.001)
