"""A twist with no pose, held against the objects that stand."""

import math

import pytest

from tests.belief.ego.wrong_twists import WRONG_TWISTS
from tests.story import Drive, Sensor
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import DEFENSIVE, NOMINAL


def among_parked_cars(wrong, speed=6.0):
    """A heading that makes the world's frame wrong, and for z down a bend of 40 m."""
    drive = Drive({"lidar": Sensor()}, speed=speed)
    drive.pose[2], drive.edit_ego = 2.0, WRONG_TWISTS[wrong]
    if wrong != "z down":
        drive.park_cars()
        return drive
    drive.yaw_rate = speed / 40
    for number in range(36):
        angle, radius = number * math.tau / 36, 40 + 6 * (-1) ** number
        drive.add_car(radius * math.sin(angle), 40 - radius * math.cos(angle))
    return drive


@pytest.mark.parametrize("speed", [3.0, 6.0, 12.0])
@pytest.mark.parametrize("wrong", WRONG_TWISTS)
def test_parked_cars_contradict_a_wrong_twist_for_as_long_as_it_lasts(wrong, speed):
    drive = among_parked_cars(wrong, speed)
    assert drive.seconds_until_cause(Cause.EGO_CONTRADICTED) < 3
    for _ in range(16):
        assert (Cause.EGO_CONTRADICTED in drive.run(0.5).codes, drive.last.mode) == (True, DEFENSIVE)
    assert drive.monitor.speed == pytest.approx(speed, abs=1)


@pytest.mark.parametrize("wrong", WRONG_TWISTS)
def test_the_cap_for_a_wrong_twist_is_below_the_true_speed(wrong):
    assert among_parked_cars(wrong).run(8).last.speed_limit < 6


@pytest.mark.parametrize("wrong", WRONG_TWISTS)
def test_the_caution_ends_once_the_twist_is_right(wrong):
    drive = among_parked_cars(wrong)
    assert Cause.EGO_CONTRADICTED in drive.run(4).codes
    drive.edit_ego = lambda *motion: motion
    assert Cause.EGO_CONTRADICTED not in drive.run(5).codes


@pytest.mark.parametrize("wrong", ["zero", "wrong sign", "km/h"])
def test_a_lost_person_ahead_is_a_hazard_although_the_twist_is_wrong(wrong):
    drive = among_parked_cars(wrong).run(4)
    person = drive.add_pedestrian(28)
    drive.run(1.5)
    person.missed = True
    for _ in range(4):
        assert drive.run(0.6).last.clear_distance <= drive.gap_to(person) + 1


@pytest.mark.parametrize(
    ("speed", "left", "right"),
    [(10, 10, 10), (10, 13, 8), (10, -12, 10), (10, -12, 0), (0, 5, 5), (3, 8, 8), (10, 8.5, 8.5), (-2, 5, 5)],
    ids=[
        "keeping pace",
        "three lanes",
        "oncoming",
        "oncoming and parked",
        "moving off first",
        "overtaking",
        "a little slower",
        "reversing",
    ],
)
def test_real_traffic_does_not_contradict_sound_odometry(speed, left, right):
    drive = Drive({"lidar": Sensor()}, speed=float(speed))
    for ahead in range(-150, 200, 25):
        drive.add_car(ahead, 4, speed=left)
        drive.add_car(ahead + 9, -4, speed=right)
    assert Cause.EGO_CONTRADICTED not in drive.codes_over(8)


@pytest.mark.parametrize("pace", [7.2, 20])
def test_traffic_does_not_contradict_a_twist_that_its_pose_confirms(pace):
    drive = Drive({"lidar": Sensor()}, ego="odometry")
    for ahead in range(-150, 100, 20):
        drive.add_car(ahead, 4 * (-1) ** (ahead // 20), speed=pace)
    assert drive.run(2).modes_over(6) == {NOMINAL}


def test_a_crowd_that_walks_one_way_does_not_contradict_the_odometry():
    drive = Drive({"lidar": Sensor()}, speed=1.0)
    for ahead in range(5, 30, 3):
        drive.add_pedestrian(ahead, 5 * (-1) ** ahead, speed=-1.5)
    assert drive.run(2).modes_over(6) == {NOMINAL}


def in_traffic(pace):
    drive = Drive({"lidar": Sensor()}, speed=6.0)
    for ahead in range(-150, 100, 20):
        drive.add_car(ahead, 4 * (-1) ** (ahead // 20), speed=pace)
    return drive


def test_traffic_at_twice_our_speed_is_no_wrong_sign():
    drive = in_traffic(12)
    person = drive.run(3).add_pedestrian(25)
    drive.run(1.5)
    person.missed = True
    assert drive.run(1).last.clear_distance <= drive.gap_to(person)


def test_traffic_whose_speed_looks_like_kilometres_an_hour_gives_itself_away_when_the_vehicle_slows():
    drive = in_traffic(6 - 6 / 3.6)
    assert drive.seconds_until_cause(Cause.EGO_CONTRADICTED) < 3
    drive.obeys = True
    assert Cause.EGO_CONTRADICTED not in drive.run(2).codes
    assert drive.monitor.speed == pytest.approx(drive.speed, abs=0.2)
    assert Cause.EGO_CONTRADICTED not in drive.codes_over(12)
    assert drive.speed == pytest.approx(6)
