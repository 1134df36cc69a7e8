"""The shipped figures for a small indoor robot, with a 3D sensor and with a camera alone."""

from pathlib import Path

import pytest

from tests.story import SOLID, Drive, Sensor, camera
from tests.wire.examples import depth, encode
from uncertainty_monitor.config import params
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import NOMINAL, SAFE_STOP

SHIPPED = params.load(Path(__file__).parents[2] / "params/small_robot.yaml")
FIGURES = {f"{group}__{name}": value for group in ("vehicle", "policy") for name, value in getattr(SHIPPED, group)}
SENSORS = {
    "all round": lambda: Sensor(reach=10),
    "forward": lambda: Sensor(reach=10, view=80),
    "forward, stated": lambda: Sensor(reach=10, view=80, settings={"range": 10, "field_of_view": 80}),
    "camera": lambda: camera(reach=10),
}
RIGS = pytest.mark.parametrize("sensor", SENSORS)


def robot(sensor, speed=0.0):
    return Drive({"only": SENSORS[sensor]()}, speed=speed, obeys=True, **FIGURES)


@RIGS
def test_an_empty_corridor_is_driven_at_full_speed(sensor):
    drive = robot(sensor, 1.0).run(3)
    assert (drive.modes_over(5), drive.speed) == ({NOMINAL}, 1)


@RIGS
@pytest.mark.parametrize("ahead", [1.6, 3.5])
def test_lift_doors_that_close_on_two_people_do_not_stop_the_robot_for_good(sensor, ahead):
    drive = robot(sensor)
    people = [drive.add_pedestrian(ahead, left) for left in (-0.35, 0.35)]
    assert len(drive.run(3).rows) == 2
    people[0].missed = people[1].missed = True
    assert SAFE_STOP not in drive.modes_over(3)
    drive.cruise = 0.8
    assert (drive.run(45).last.mode, drive.speed) == (NOMINAL, 0.8)


@RIGS
@pytest.mark.parametrize("yaw_rate", [1.0, -1.0])
@pytest.mark.parametrize("ahead", [1.6, 3.5])
def test_turning_away_from_two_people_on_the_spot_changes_nothing(sensor, yaw_rate, ahead):
    drive = robot(sensor)
    for left in (-0.35, 0.35):
        drive.add_pedestrian(ahead, left)
    drive.run(3).yaw_rate = yaw_rate
    assert drive.modes_over(3) == {NOMINAL}
    drive.yaw_rate, drive.cruise = 0.0, 0.8
    assert drive.modes_over(5) == {NOMINAL}


@RIGS
def test_turning_away_from_closed_lift_doors_ends_the_caution(sensor):
    drive = robot(sensor)
    people = [drive.add_pedestrian(1.6, left) for left in (-0.35, 0.35)]
    drive.run(3)
    people[0].missed = people[1].missed = True
    drive.run(2).yaw_rate = 1.0
    drive.run(2).yaw_rate = 0.0
    assert drive.run(1.5).last.mode is NOMINAL


@RIGS
def test_the_robot_stops_short_of_a_person_who_is_lost_ahead(sensor):
    drive = robot(sensor, 0.8).run(2)
    person = drive.add_pedestrian(5)
    drive.run(2)
    person.missed = True
    assert drive.seconds_until_cause(Cause.HELD_AT_REST) < 8
    assert 0 < drive.gap_to(person) < 2.5


@RIGS
def test_a_stop_for_a_silent_sensor_ends_by_itself(sensor):
    drive = robot(sensor, 0.8).run(2)
    drive.sensors["only"].silent = True
    assert drive.run(1).last.mode is SAFE_STOP
    drive.sensors["only"].silent = False
    assert (drive.run(6).last.mode, drive.speed) == (NOMINAL, 0.8)


def depth_camera(drive, seconds, *poses):
    """Its boxes are in pixels, and each result's pose is in metres, in the optical frame."""
    for _ in range(round(seconds * 10)):
        message = depth((0, 0, 0))
        message.detections = [depth(pose).detections[0] for pose in poses]
        message.header.frame_id = "optical"
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(drive.now, 10**9)
        drive.send("/only", encode(message))
        drive.run(0.1)
    return drive


@pytest.fixture
def with_depth_camera():
    return Drive({"only": Sensor(type_name=SOLID, frame="optical", silent=True)}, speed=0.0, **FIGURES)


def test_a_depth_cameras_person_is_published_in_metres_and_lost_where_they_stood(with_depth_camera):
    drive = depth_camera(with_depth_camera, 3, (0.1, 0.65, 1.4))
    assert drive.last.mode is NOMINAL
    assert drive.rows[["x", "y", "z"]].item() == pytest.approx((0.1, 0.65, 1.4), abs=0.01)
    assert Cause.LOST_OBJECT in depth_camera(drive, 1).codes
    assert 0 <= drive.last.clear_distance <= 1.4 - 0.25


def test_a_depth_camera_that_gives_no_metres_is_named_and_the_robot_may_not_move(with_depth_camera):
    drive = depth_camera(with_depth_camera, 3, (0, 0, 0))
    assert (drive.last.mode, "in pixels" in drive.source("only").reason) == (SAFE_STOP, True)
    assert not any(len(frame.rows) for _, frame in drive.frames)
