"""People who are lost where the path, their own motion or the vehicle's is not what it was."""

import math

import pytest

from tests.story import Drive, Sensor
from uncertainty_monitor.policy.causes import Cause


def on_bend(start, radius, along):
    if along <= 0:
        return start + along, 0
    return start + radius * math.sin(along / radius), radius - radius * math.cos(along / radius)


def distance_at_rest(drive, person, steer=lambda: 0.0):
    """From the vehicle's origin to the person, once it is held at rest."""
    for _ in range(300):
        drive.yaw_rate = steer()
        if Cause.HELD_AT_REST in drive.run(0.05).codes and abs(drive.speed) < 0.2:
            return math.dist(drive.pose[:2], (person.x, person.y))
    return -math.inf


@pytest.mark.parametrize("radius", [10, 25])
@pytest.mark.parametrize("planned", [True, False])
def test_a_person_who_is_lost_in_a_bend_ahead_is_stopped_for(radius, planned):
    lidar = Sensor(settings={} if planned else {"field_of_view": 360.0})
    drive = Drive({"lidar": lidar}, speed=6, obeys=True, trajectory__topic="/plan" * planned)
    start = drive.run(3).pose[0] + 25
    if planned:
        drive.plan = [on_bend(start, radius, along) for along in range(-30, 25)]
    person = drive.add_pedestrian(0)
    person.x, person.y = on_bend(start, radius, 15)
    drive.run(3)
    person.missed = True
    assert distance_at_rest(drive, person, lambda: drive.speed / radius * (drive.pose[0] > start)) > 3.8


def test_a_person_who_is_lost_behind_a_parked_vehicle_is_not_reversed_into():
    drive = Drive({"lidar": Sensor()}, speed=0, obeys=True).run(1)
    person = drive.add_pedestrian(-5)
    drive.run(2)
    person.missed = True
    drive.run(1.2).cruise = -2
    assert distance_at_rest(drive, person) > 1.3


@pytest.mark.parametrize("walk", [{"speed": -1.2}, {"left": -3, "leftward": 1.2}], ids=["oncoming", "crossing"])
def test_a_walker_who_is_lost_on_the_path_may_have_stopped_there(walk):
    drive = Drive({"lidar": Sensor()}, speed=6, obeys=True).run(1)
    person = drive.add_pedestrian(40, **walk)
    drive.run(2.5)
    person.missed, person.speed, person.leftward = True, 0, 0
    assert distance_at_rest(drive, person) > 3.8


@pytest.mark.parametrize(("speed", "yaw_rate", "ahead"), [(6, 0.3, 35), (0, 0, 17)], ids=["in a bend", "at rest"])
def test_a_lost_person_is_not_passed_on_odometry_that_has_stopped(speed, yaw_rate, ahead):
    drive = Drive({"lidar": Sensor()}, speed=speed, obeys=True)
    drive.yaw_rate = yaw_rate
    drive.run(3).ego_silent = True
    drive.run(0.2).yaw_rate = 0
    drive.cruise = 6
    person = drive.run(1).add_pedestrian(ahead)
    drive.run(2)
    person.missed = True
    assert distance_at_rest(drive, person) > 3.8
