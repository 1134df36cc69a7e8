"""The planner's path, and the arc that stands in for it."""

import math

import numpy as np
import pytest

from tests.story import Drive, Sensor, path
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import NOMINAL

#: Straight on for 25 m, and then a quarter turn to the left and on.
LEFT_TURN = [
    *((x, 0) for x in range(-2, 25)),
    *((25 + 6 * math.sin(angle), 6 - 6 * math.cos(angle)) for angle in np.linspace(0, math.pi / 2, 10)),
    *((31, y) for y in range(7, 60)),
]
ON_THE_PLAN, STRAIGHT_ON = (31, 12), (42, 0)


def planned(plan=LEFT_TURN, speed=5.0):
    """At 5 m/s, with a path of 40 m that must be clear."""
    drive = Drive({"lidar": Sensor()}, speed=speed, trajectory__topic="/plan", vehicle__min_path=40.0)
    drive.plan = plan
    return drive


def hazard_at(drive, place):
    """Whether a person at even odds there, on the ground, is a cause after a second and a half."""
    person = drive.add_pedestrian(0, scores={"lidar": 0.5})
    person.x, person.y = place
    return Cause.DOUBTFUL_OBJECT in drive.run(1.5).codes


@pytest.mark.parametrize(("place", "hazard"), [(ON_THE_PLAN, True), (STRAIGHT_ON, False)])
def test_a_plan_that_is_followed_is_the_path(place, hazard):
    assert hazard_at(planned(), place) == hazard


def test_the_clear_distance_is_measured_along_the_plan():
    drive = planned()
    assert hazard_at(drive, ON_THE_PLAN)
    assert drive.last.clear_distance == pytest.approx(25 + 3 * math.pi + 6 - drive.pose[0] - 3.5 - 0.3, abs=0.5)


def stale(drive):
    drive.run(0.3).plan = None
    drive.run(1)


def emptied(drive):
    drive.run(0.3).plan = []


def beside_the_vehicle(drive):
    drive.plan = [(x, y + 3) for x, y in LEFT_TURN]


def across_its_way(drive):
    drive.run(0.3).plan = [(drive.pose[0] + 7, y) for y in range(-20, 20)]


def for_the_other_direction(drive):
    drive.plan = LEFT_TURN[::-1]


def in_a_frame_with_no_transform(drive):
    drive.run(0.3).plan = None
    drive.send("/plan", path(drive.now, LEFT_TURN, "site"))


def with_a_stopped_transform(drive):
    drive.run(0.3).tf_silent = True


@pytest.mark.parametrize(("place", "hazard"), [(ON_THE_PLAN, False), (STRAIGHT_ON, True)])
@pytest.mark.parametrize(
    "spoil",
    [
        stale,
        emptied,
        beside_the_vehicle,
        across_its_way,
        for_the_other_direction,
        in_a_frame_with_no_transform,
        with_a_stopped_transform,
    ],
)
def test_a_plan_that_cannot_be_used_falls_back_to_the_arc(spoil, place, hazard):
    drive = planned()
    spoil(drive)
    assert hazard_at(drive, place) == hazard


def test_a_plan_that_never_comes_is_no_fault():
    assert planned(None).run(3).last.mode is NOMINAL


@pytest.mark.parametrize("speed", [-2.0, 0.0])
@pytest.mark.parametrize(("place", "hazard"), [((-31, 9), True), ((-38, 0), False), ((15, 0), False)])
def test_a_plan_that_runs_backwards_puts_the_path_behind_even_at_rest(speed, place, hazard):
    drive = planned([(-x, y) for x, y in LEFT_TURN[2:]], speed)
    assert hazard_at(drive, place) == hazard


def test_a_plan_that_ends_sooner_than_the_vehicle_can_stop_is_carried_on():
    assert hazard_at(planned([(0, 0), (5, 0), (10, 0)]), (25, 0))


def test_a_vehicle_that_steers_off_its_plan_has_the_arc_checked():
    drive = planned([(x, 0) for x in range(60)])
    drive.yaw_rate = -0.25
    assert hazard_at(drive.run(0.3), (20 * math.sin(1.2), 20 * math.cos(1.2) - 20))


@pytest.mark.parametrize("speed", [5.0, -5.0])
@pytest.mark.parametrize(("side", "hazard"), [(1, True), (0, False), (-1, False)])
def test_with_no_plan_the_path_is_the_arc_forward_and_in_reverse(speed, side, hazard):
    drive = planned(None, speed)
    drive.yaw_rate, radius = 0.2, speed / 0.2
    assert hazard_at(drive, (radius * math.sin(1), side * radius * (1 - math.cos(1)))) == hazard
