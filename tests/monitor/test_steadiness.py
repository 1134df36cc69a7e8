"""What keeps the mode from flapping, and from ending its caution too soon."""

import pytest

from tests.story import Drive, Sensor, Thing
from uncertainty_monitor.detections import Label
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP


def test_a_second_fault_in_a_row_is_held_so_that_the_mode_cannot_flap():
    drive, modes = Drive(), []
    drive.things.append(Thing(Label.CAR, 30, 0, speed=10))
    for _ in range(2):
        drive.sensors["radar"].silent = True
        drive.run(0.5)
        drive.sensors["radar"].silent = False
        drive.run(2.5)
        modes.append(drive.last.mode)
    assert modes == [NOMINAL, DEFENSIVE]
    assert drive.codes == [Cause.RELAPSED]
    drive.run(6)
    assert drive.last.mode is NOMINAL


def test_sources_that_all_turn_short_sighted_slow_the_vehicle_though_something_close_remains():
    drive = Drive()
    drive.things += [Thing(Label.CAR, x, y, speed=10) for x, y in ((8, 5), (40, 9), (45, -9), (50, 5), (55, -5))]
    drive.run(2)
    for sensor in drive.sensors.values():
        sensor.reach = 12
    assert {status.mode for status in drive.run(5).since(4.5)} == {DEFENSIVE}
    assert Cause.SCENE_VANISHED in drive.codes


def test_a_vanished_scene_is_not_back_while_the_sources_see_only_what_is_close():
    drive = Drive()
    drive.things += [Thing(Label.CAR, x, y, speed=10) for x, y in ((45, 0), (50, 4), (55, -4))]
    drive.run(2)
    for sensor in drive.sensors.values():
        sensor.reach = 12
    drive.run(0.8)
    drive.things.append(Thing(Label.CAR, drive.pose[0] + 8, 4, speed=10))
    drive.run(4)
    assert (drive.last.mode, Cause.SCENE_VANISHED in drive.codes) == (DEFENSIVE, True)
    for sensor in drive.sensors.values():
        sensor.reach = 80
    drive.run(3)
    assert drive.last.mode is NOMINAL


@pytest.mark.parametrize(("ahead", "mode"), [(2, NOMINAL), (8, DEFENSIVE)])
def test_a_doubtful_vehicle_that_is_already_being_passed_does_not_slow_us(ahead, mode):
    drive = Drive({"lidar": Sensor()})
    drive.add_car(ahead, 1.6, speed=10, scores={"lidar": 0.5})
    assert drive.run(2).last.mode is mode


def test_a_miss_counts_for_less_from_a_source_whose_scores_have_sagged():
    def existence(score):
        drive = Drive()
        drive.things += [Thing(Label.CAR, 30, y, speed=10) for y in (-5, 5, 10)]
        drive.run(3)
        drive.sensors["radar"].score = score
        drive.run(1.5)
        drive.things.append(Thing(Label.CAR, drive.pose[0] + 20, 0, speed=10, only=("lidar",), scores={"lidar": 0.6}))
        drive.run(0.4)
        beliefs = drive.monitor.view.beliefs
        return beliefs["existence"][abs(beliefs["y"]) < 1].max()

    assert existence(0.7) > existence(0.95) + 0.1


def test_sources_that_lose_the_distance_and_then_everything_bring_a_stop():
    drive = Drive()
    drive.things += [Thing(Label.CAR, x, y, speed=10) for x in (45, 55) for y in (-8, 0, 8)]
    drive.run(2)
    for sensor in drive.sensors.values():
        sensor.reach = 15
    drive.run(0.8)
    drive.things += [Thing(Label.CAR, drive.pose[0] + 10, y, speed=10) for y in (-4, 4)]
    drive.run(4)
    assert drive.last.mode is DEFENSIVE
    for sensor in drive.sensors.values():
        sensor.reach = 1
    drive.run(3)
    assert drive.last.mode is SAFE_STOP


def test_a_vanished_scene_is_back_once_the_sources_see_far_enough_to_stop():
    drive = Drive()
    for sensor in drive.sensors.values():
        sensor.reach = 200
    drive.things += [Thing(Label.CAR, x, y, speed=10) for x, y in ((45, -5), (50, 8), (150, -14))]
    drive.run(2)
    drive.things.clear()
    drive.run(0.8)
    assert Cause.SCENE_VANISHED in drive.codes
    drive.things.append(Thing(Label.CAR, drive.pose[0] + 60, 0, speed=10))
    drive.run(4)
    assert drive.last.mode is NOMINAL
