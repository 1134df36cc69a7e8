"""Scores that sag, as in fog."""

import pytest

from tests.story import Drive, Sensor
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import NOMINAL


def lidar_in_traffic(score=0.95):
    drive = Drive({"lidar": Sensor(score=score)})
    drive.add_traffic()
    return drive.run(4)


@pytest.mark.parametrize("usual", [0.95, 0.55])
def test_scores_that_halve_make_the_scene_uncertain_whatever_their_usual_level(usual):
    drive = lidar_in_traffic(usual)
    drive.sensors["lidar"].score = usual / 2
    assert drive.seconds_until_cause(Cause.SCENE_UNCERTAIN) < 1


def test_fog_never_becomes_usual_and_ends_when_the_scores_return():
    drive = lidar_in_traffic()
    drive.sensors["lidar"].score = 0.45
    assert Cause.SCENE_UNCERTAIN in drive.run(60).codes
    drive.sensors["lidar"].score = 0.95
    assert Cause.SCENE_UNCERTAIN not in drive.run(1).codes


def test_one_weak_object_on_an_otherwise_empty_road_is_no_fog():
    drive = Drive({"lidar": Sensor()})
    car = drive.add_car(30, 6, speed=10)
    drive.run(4)
    car.scores = {"lidar": 0.4}
    assert drive.modes_over(5) == {NOMINAL}
