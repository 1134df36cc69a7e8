"""Emergencies, the driver, shadow mode, and policy that changes on the way."""

import math
import struct

import pytest

from tests.story import SECOND, Drive, Sensor
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode

AT_THE_ROAD, AT_THE_RADIO = (0.9, 0, 0, 0, 0.05, 0.05), (0.1, 0, 0, 0.9, 0, 0)


def lose_perception(drive):
    for sensor in drive.sensors.values():
        sensor.silent = True
    return drive.run(0.6)


def test_a_stop_on_a_clear_road_is_comfortable():
    drive = Drive(obeys=True).run(10)
    drive.add_traffic()
    assert lose_perception(drive.run(1)).last.mode is Mode.SAFE_STOP
    assert not any(status.emergency for status in drive.run(10).statuses)


@pytest.mark.parametrize(("ahead", "emergency"), [(50, True), (100, False)])
def test_a_stop_with_no_room_for_comfort_is_an_emergency_until_it_is_over(ahead, emergency):
    drive = Drive(obeys=True).run(10)
    for sensor in drive.sensors.values():
        sensor.reach = 200
    drive.add_car(ahead, speed=10)
    assert lose_perception(drive.run(1)).last.emergency == emergency
    assert drive.run(6).last.emergency == emergency
    for sensor in drive.sensors.values():
        sensor.silent = False
    assert drive.run(1).monitor.reset(drive.now)[0]
    assert not drive.last.emergency


def test_a_vehicle_that_does_not_slow_is_an_emergency():
    drive = lose_perception(Drive().run(2))
    assert 2.5 < drive.seconds_until(lambda status: status.emergency) < 3.5


def test_a_vehicle_that_gains_speed_until_its_brakes_act_is_no_emergency():
    drive = lose_perception(Drive(speed=3).run(2))
    for step in range(-18, 160):  # Then the braking builds up at 0.3 m/s³, as in Autoware's comfortable stop.
        drive.speed = max(drive.speed + 0.05 * (1 if step < 0 else -min(0.015 * step, 1)), 0)
        drive.run(0.05)
    assert drive.speed == 0
    assert not any(status.emergency for status in drive.statuses)


@pytest.mark.parametrize(("ahead", "emergency"), [(70, True), (150, False)])
def test_a_car_that_vanished_with_the_whole_scene_still_needs_room(ahead, emergency):
    drive = Drive().run(10)
    for sensor in drive.sensors.values():
        sensor.reach = 200
    drive.add_traffic()
    drive.add_car(ahead)
    drive.run(2).blind("lidar", "radar")
    assert drive.seconds_until(lambda status: status.mode is Mode.SAFE_STOP) < 3
    assert drive.last.emergency == emergency


@pytest.mark.parametrize(
    ("speed", "ego", "ahead", "emergency"), [(0, False, -20, False), (0, False, 20, True), (-5, True, -25, True)]
)
def test_a_car_behind_is_an_emergency_only_in_reverse(speed, ego, ahead, emergency):
    drive = Drive(speed=speed, ego=ego).run(2)
    drive.add_car(ahead)
    assert lose_perception(drive.run(1)).last.emergency == emergency


@pytest.mark.parametrize(("nearer", "emergency"), [(True, True), (False, False)])
def test_a_farther_car_does_not_cancel_the_memory_of_a_nearer_one_that_was_lost(nearer, emergency):
    drive = Drive({"lidar": Sensor(reach=200)}, speed=8.0).run(2)
    drive.add_car(140, 0.9)
    if nearer:
        drive.add_car(70, -0.9)
    drive.run(2).things[1:] = []
    assert drive.run(1.5).labels == ["car"]
    assert (lose_perception(drive).last.mode, drive.last.emergency) == (Mode.SAFE_STOP, emergency)


@pytest.mark.parametrize(("reach", "emergency"), [(60, True), (120, False)])
def test_a_stop_that_comfort_cannot_make_within_what_was_in_sight_is_an_emergency(reach, emergency):
    drive = Drive({"lidar": Sensor(settings={"range": reach})}).run(3)
    assert (drive.last.mode, lose_perception(drive).last.emergency) == (Mode.NOMINAL, emergency)


def watched(drive, seconds, gaze, drowsiness=0.0, load=0.0):
    for _ in range(round(seconds * 10)):
        head = struct.pack("<4siII4x", b"\0\1\0\0", *divmod(drive.now, SECOND), 1)
        drive.send("/driver", head + struct.pack("<8f", *gaze, drowsiness, load))
        drive.run(0.1)
    return drive


@pytest.fixture
def asked():
    drive = watched(Drive(driver__topic="/driver"), 3, AT_THE_ROAD)
    assert (drive.last.mode, drive.last.take_over) == (Mode.NOMINAL, False)
    drive.sensors["radar"].silent = True
    return watched(drive, 0.4, AT_THE_ROAD)


def test_an_attentive_driver_is_asked_to_take_over_and_is_not_stopped(asked):
    for _ in range(10):
        watched(watched(asked, 2, AT_THE_ROAD), 0.5, AT_THE_RADIO)
    assert {(status.mode, status.take_over) for status in asked.since(24)} == {(Mode.DEFENSIVE, True)}


@pytest.mark.parametrize(
    "state",
    [
        {"gaze": AT_THE_RADIO},
        {"gaze": (1 / 6,) * 6},
        {"gaze": (math.nan,) * 6},
        {"gaze": (1.0,) * 6},
        {"gaze": AT_THE_ROAD, "drowsiness": 0.7},
        {"gaze": AT_THE_ROAD, "load": 0.7},
    ],
)
def test_an_inattentive_or_unknown_driver_is_stopped_in_time(asked, state):
    assert watched(asked, 3.5, **state).last.mode is Mode.DEFENSIVE
    assert Cause.DRIVER_INATTENTIVE in watched(asked, 1.2, **state).codes
    assert not asked.monitor.reset(asked.now)[0]
    assert watched(asked, 1.5, AT_THE_ROAD).monitor.reset(asked.now)[0]


def test_a_silent_or_garbled_driver_monitor_is_inattention(asked):
    for length in range(48):
        asked.send("/driver", b"\0\1\0\0".ljust(length, b"\x07")[:length])
        asked.run(0.1)
    assert asked.last.mode is Mode.SAFE_STOP
    assert "/driver is silent" in asked.causes


def test_inattention_alone_changes_nothing():
    assert watched(Drive(driver__topic="/driver"), 10, AT_THE_RADIO).last.mode is Mode.NOMINAL


def test_shadow_mode_says_so_and_resets_its_own_stops():
    drive = lose_perception(Drive(shadow=True).run(2))
    assert (drive.last.mode, drive.last.shadow) == (Mode.SAFE_STOP, True)
    assert {status.mode for status in drive.run(1).since(1)} == {Mode.SAFE_STOP}
    for sensor in drive.sensors.values():
        sensor.silent = False
    assert drive.run(3).last.mode is Mode.NOMINAL


def test_a_new_policy_acts_at_once_and_releases_no_latch():
    drive = Drive().run(2)
    drive.sensors["radar"].silent = True
    drive.monitor.retune(drive.config.policy.model_copy(update={"defensive_speed": 3.0}))
    assert drive.run(4).last.speed_limit == 3
    lose_perception(drive).monitor.retune(drive.config.policy.model_copy(update={"latch": False, "recovery_dwell": 0}))
    for sensor in drive.sensors.values():
        sensor.silent = False
    assert drive.run(3).last.latched
