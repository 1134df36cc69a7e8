"""A camera beside a 3D source, and as the only source."""

from itertools import count

import pytest

from tests.story import UNCERTAIN, Drive, Sensor, camera
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode


def lidar_and_camera():
    drive = Drive({"lidar": Sensor(), "camera": camera(settings={"range": 60, "classes": ["car", "pedestrian"]})})
    drive.add_traffic()
    return drive.run(2)


def existence(drive, ahead):
    return max(drive.rows["score"][abs(drive.rows["x"] - ahead) < 1], default=0.0)


def test_a_camera_confirms_a_weak_object_that_it_sees_too():
    drive = lidar_and_camera()
    drive.add_car(18, speed=10, scores={"lidar": 0.5})
    assert existence(drive.run(1.5), 18) > 0.95
    assert (len(drive.rows), drive.last.mode) == (5, Mode.NOMINAL)


def test_a_camera_counts_against_a_weak_object_in_its_picture_but_not_one_outside():
    drive = lidar_and_camera()
    for ahead in (18, -18):
        drive.add_car(ahead, speed=10, only=("lidar",), scores={"lidar": 0.6})
    assert existence(drive.run(1.5), 18) < 0.4
    assert 0.5 < existence(drive, -18) < 0.65


def test_a_camera_alone_cannot_veto_what_the_lidar_is_sure_of():
    drive = lidar_and_camera()
    drive.add_car(18, speed=10, only=("lidar",))
    assert existence(drive.run(2), 18) > 0.5


def test_a_person_on_the_path_whom_only_the_camera_sees_slows_the_vehicle():
    drive = lidar_and_camera()
    calm = drive.last.risk
    drive.add_pedestrian(20, speed=10, only=("camera",))
    assert drive.seconds_until(lambda status: status.mode is Mode.DEFENSIVE) < 1
    assert drive.detail(Cause.CAMERA_ONLY_OBJECT).source == "camera"
    assert drive.last.clear_distance == pytest.approx(20 - 3.5 - 0.3, abs=1.5)
    assert drive.last.risk > calm + 0.3
    assert drive.run(1).last.speed_limit < 10
    assert drive.labels == ["car"] * 4


def test_an_unexplained_person_far_from_the_path_does_not():
    drive = lidar_and_camera()
    drive.add_pedestrian(20, left=12, speed=10, only=("camera",))
    assert {status.mode for status in drive.run(2).since(2)} == {Mode.NOMINAL}


@pytest.mark.parametrize(
    ("left", "region", "mode"),
    [
        (0, {}, Mode.DEFENSIVE),
        (7, {}, Mode.NOMINAL),
        (7, {"path_region": [0.0, 0.5, 0.3, 1.0]}, Mode.DEFENSIVE),
        (0, {"path_region": [0.0, 0.5, 0.3, 1.0]}, Mode.NOMINAL),
    ],
)
def test_with_only_a_camera_a_weak_object_counts_within_the_path_region(left, region, mode):
    drive = Drive({"camera": camera(settings=region)})
    drive.add_traffic()
    drive.run(2).add_pedestrian(12, left, speed=10, scores={"camera": 0.5})
    assert drive.run(1.5).last.mode is mode


def test_a_blind_camera_is_named_and_costs_no_object():
    drive = lidar_and_camera()
    drive.blind("camera")
    assert drive.run(1).source("camera").reason.startswith("blind")
    assert drive.source("lidar").healthy
    assert len(drive.rows) == 4


def weaken(drive, how):
    sensor, frames = drive.sensors["camera"], count()
    if how == "low scores":
        sensor.score = 0.3
    elif how == "unsure":
        sensor.epistemic = 0.8
    elif how == "half of the objects":
        sensor.edit = lambda rows: rows[next(frames) % 2 :: 2]
    else:
        drive.blind("camera")


@pytest.mark.parametrize("from_start", [True, False])
@pytest.mark.parametrize("how", ["low scores", "unsure", "half of the objects", "blind"])
@pytest.mark.parametrize("lidar_sees", [True, False], ids=["traffic", "beyond the lidar"])
def test_a_weak_camera_beside_a_sound_lidar_never_stops_the_vehicle(how, from_start, lidar_sees):
    drive = Drive({"lidar": Sensor(reach=80 if lidar_sees else 10), "camera": camera(type_name=UNCERTAIN)})
    drive.add_traffic()
    weaken(drive.run(0 if from_start else 3), how)
    assert Mode.SAFE_STOP not in drive.run(0.5).modes_over(8)
    assert (drive.source("lidar").healthy, len(drive.rows)) == (True, 4 * lidar_sees)
