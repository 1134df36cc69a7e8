"""Odometry whose pose can correct its twist."""

import math

import pytest

from tests.belief.ego.wrong_twists import WRONG_TWISTS
from tests.story import Drive, Sensor
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import NOMINAL


def turning(edit, speed=8.0, **details):
    """On a circle, at a heading where the world's axes are far from the vehicle's."""
    drive = Drive({"lidar": Sensor()}, speed=speed, ego="odometry", **details)
    drive.pose[2], drive.yaw_rate, drive.edit_ego = 1.5, 0.2, edit
    return drive


@pytest.mark.parametrize("speed", [8.0, -2.0])
@pytest.mark.parametrize("wrong", WRONG_TWISTS)
def test_the_motion_is_taken_from_the_pose_when_the_twist_is_wrong(wrong, speed):
    drive = turning(WRONG_TWISTS[wrong], speed).run(1.2)
    for _ in range(20):
        assert (drive.run(0.3).monitor.speed, drive.monitor.yaw_rate) == pytest.approx((speed, 0.2), abs=0.05)
    assert drive.last.mode is NOMINAL


@pytest.mark.parametrize("wrong", WRONG_TWISTS)
def test_a_wrong_twist_does_not_turn_the_path_check_off(wrong):
    drive = turning(WRONG_TWISTS[wrong]).run(3)
    person = drive.add_pedestrian(40 * math.sin(0.9), 40 * (1 - math.cos(0.9)))
    drive.run(1.5)
    person.missed = True
    assert Cause.LOST_OBJECT in drive.run(0.7).codes
    assert 0 < (36 - 8 * 2.2 - 3.5 - 0.3) - drive.last.clear_distance < 2


def test_a_twist_in_the_worlds_frame_is_not_believed_again_after_a_bend_along_the_worlds_x_axis():
    drive = turning(WRONG_TWISTS["world frame"])
    drive.pose[2] = -1.5
    drive.run(1.2)
    assert min(drive.run(0.1).monitor.speed for _ in range(150)) > 7.5


@pytest.mark.parametrize("jump", [(5, 0, 0), (0, -30, 0), (-0.8, 0.3, 0.5)])
def test_a_pose_that_jumps_changes_neither_the_motion_nor_the_tracks(jump):
    drive = Drive({"lidar": Sensor()}, ego="odometry")
    drive.add_traffic()
    ids = drive.run(3).ids
    drive.edit_ego = lambda pose, *motion: (pose + jump, *motion)
    assert {drive.run(0.1).monitor.speed for _ in range(30)} == {10}
    assert (drive.ids, {status.mode for status in drive.since(3)}) == (ids, {NOMINAL})


def test_a_pose_that_is_never_filled_in_does_not_overrule_the_twist():
    assert turning(lambda pose, *motion: (0 * pose, *motion)).run(4).monitor.speed == 8


def test_a_vehicle_whose_twist_is_zero_is_seen_to_stop_and_to_move_off_again():
    drive = turning(WRONG_TWISTS["zero"]).run(3)
    drive.speed = drive.yaw_rate = 0.0
    assert drive.run(15).monitor.speed == 0
    drive.speed = 3.0
    assert drive.run(0.8).monitor.speed == pytest.approx(3)


@pytest.mark.parametrize("speed", [5.0, -5.0, 0.0])
def test_stale_odometry_caps_the_speed_from_the_last_one_known(speed):
    drive = Drive({"lidar": Sensor()}, speed=speed).run(3)
    drive.ego_silent = True
    assert drive.run(4).codes == [Cause.EGO_STALE]
    assert drive.last.speed_limit == pytest.approx(3 if speed else 1.5)
    drive.ego_silent = False
    assert drive.run(2).last.mode is NOMINAL
