"""Rigs and inputs that are odd but lawful: late starters, wayward clocks, partial coverage and broken side topics."""

import math
from itertools import count, pairwise

import numpy as np
import pytest

from tests.story import SOLID, UNCERTAIN, Drive, Sensor, camera, twist
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode

FRONT_RADAR = {"classes": ["car"], "field_of_view": 60}


def with_traffic(sensors=None, **parameters):
    drive = Drive(sensors or {"lidar": Sensor()}, **parameters)
    drive.add_traffic()
    return drive


def modes(statuses):
    return {status.mode for status in statuses}


def stamps_increase(drive):
    return len(drive.frames) > 30 and all(a.stamp < b.stamp for (_, a), (_, b) in pairwise(drive.frames))


def test_one_unsure_blip_on_an_empty_road_stops_nothing():
    drive = Drive({"lidar": Sensor(epistemic=0.7)}).run(2)
    drive.add_car(60, 30, scores={"lidar": 0.3})
    drive.run(0.1).things.clear()
    assert Mode.SAFE_STOP not in modes(drive.run(5).since(5))
    assert drive.last.mode is Mode.NOMINAL


@pytest.mark.parametrize("score", [0.84, 0.7])
def test_a_scene_of_middling_scores_is_missed_when_it_vanishes(score):
    drive = with_traffic({"lidar": Sensor(score=score)})
    drive.add_car(25, speed=10)
    drive.run(4).blind("lidar")
    assert Mode.NOMINAL not in modes(drive.run(5).since(4.5))


def test_a_source_that_comes_back_blind_from_an_outage_has_lost_the_scene():
    drive = with_traffic(policy__latch=False)
    drive.run(3).sensors["lidar"].silent = True
    drive.run(1).sensors["lidar"].silent = False
    drive.blind("lidar")
    assert Mode.NOMINAL not in modes(drive.run(8).since(8))


def test_two_front_radars_do_not_make_up_for_the_lidar_in_reverse():
    radars = {name: Sensor(view=60, settings=FRONT_RADAR) for name in ("left", "right")}
    drive = with_traffic({"lidar": Sensor()} | radars, speed=-2)
    drive.run(3).sensors["lidar"].silent = True
    assert drive.run(5).last.mode is Mode.SAFE_STOP
    assert drive.detail(Cause.PERCEPTION_LOST).source == "lidar"


def test_stamps_increase_when_the_lead_starts_late_on_another_clock():
    drive = with_traffic({"lidar": Sensor(silent=True, clock_offset=-1.7e9 + 100), "radar": Sensor()})
    drive.run(2).sensors["lidar"].silent = False
    assert stamps_increase(drive.run(2))


def test_stamps_increase_after_one_stamp_from_the_future():
    drive = with_traffic({"lidar": Sensor(), "radar": Sensor()})
    drive.run(2).sensors["lidar"].clock_offset = 37
    drive.run(0.1).sensors["lidar"].clock_offset = 0
    assert stamps_increase(drive.run(2))


@pytest.mark.parametrize(("step", "late"), [(-0.5, False), (-2, True), (-8, True), (-20, False)])
def test_stamps_that_fall_back_by_one_to_ten_seconds_are_late(step, late):
    drive = with_traffic()
    drive.run(2).sensors["lidar"].clock_offset = step
    assert drive.run(12).source("lidar").reason.startswith("late") is late
    assert drive.source("lidar").healthy is not late


def test_a_stream_of_nan_motion_is_defensive_and_not_a_standstill():
    drive = with_traffic()
    drive.ego_silent = True
    for _ in range(400):
        drive.send("/ego", twist(drive.now, 10, math.nan))
        drive.run(0.01)
    assert drive.last.mode is Mode.DEFENSIVE
    assert drive.last.speed_limit >= drive.config.policy.creep_speed


def test_a_broken_side_topic_does_not_hold_the_vehicle_after_a_reset():
    drive = with_traffic()
    drive.run(2).sensors["lidar"].silent = True
    drive.run(1).sensors["lidar"].silent = False
    for step in range(400):
        drive.send("/tf", b"\0\1\0\0\5\0\0\0")
        drive.run(0.01)
        if step == 150:
            assert drive.monitor.reset(drive.now)[0]
    assert drive.last.speed_limit > 1


def test_a_person_whose_place_keeps_turning_nan_is_slowed_for():
    frames = count(1)

    def spoil(rows):
        rows["x"][-1] = np.nan if next(frames) % 9 else rows["x"][-1]
        return rows

    drive = with_traffic()
    drive.add_pedestrian(8, speed=10)
    drive.run(2).sensors["lidar"].edit = spoil
    assert Mode.NOMINAL not in modes(drive.run(4).since(3.3))


@pytest.mark.parametrize("lag", [0.04, 0.15, 0.3])
def test_a_heartbeat_that_overtakes_the_detections_loses_none(lag):
    drive = Drive({"lidar": Sensor(lag=lag, mute_when_empty=True, settings={"heartbeat": "/alive"})})
    drive.sensors["lidar"].settings = {}
    for step in range(50):
        if step == 20:
            drive.add_car(30, speed=10)
        drive.run(0.005).send("/alive", b"")
        drive.run(0.095)
    assert sum(len(frame.rows) for _, frame in drive.frames) >= len(drive.sent) - 4
    assert drive.last.mode is Mode.NOMINAL


@pytest.mark.parametrize("rate", [1, 3, 100])
def test_very_slow_and_very_fast_sources_reach_nominal(rate):
    assert modes(with_traffic({"lidar": Sensor(rate=rate)}).run(8).since(2)) == {Mode.NOMINAL}


def test_one_box_with_no_size_costs_no_other_object():
    def flatten(rows):
        rows["length"][-1] = rows["width"][-1] = rows["height"][-1] = 0
        return rows

    drive = Drive({"lidar": Sensor()})
    drive.add_pedestrian(20, speed=10)
    drive.add_car(50, 20, speed=10)
    drive.run(2).sensors["lidar"].edit = flatten
    assert drive.run(2).labels == ["car", "pedestrian"]
    assert drive.source("lidar").healthy


def test_select_does_not_trust_a_narrow_source_for_being_sure():
    radar = Sensor(view=60, epistemic=0.02, settings=FRONT_RADAR)
    drive = with_traffic({"lidar": Sensor(epistemic=0.2), "radar": radar}, arbitration__method="select")
    drive.add_pedestrian(8, 6, speed=10, only=("lidar",))
    assert "pedestrian" in drive.run(4).labels


def test_tracks_do_not_pile_up_while_the_3d_source_is_broken():
    drive = Drive({"lidar": Sensor(), "camera": camera(rate=30)}).run(2)
    drive.sensors["lidar"].corrupt = lambda data: data[:20]
    for _ in range(25):
        drive.things.clear()
        drive.add_car(25, 5)
        drive.add_pedestrian(20, -4)
        drive.run(1)
    assert drive.monitor.scene.tracks < 20


@pytest.mark.parametrize(
    ("lead", "other"),
    [
        ("autoware_perception_msgs/msg/DetectedObjects", SOLID),
        (UNCERTAIN, "autoware_perception_msgs/msg/TrackedObjects"),
    ],
)
def test_a_source_of_another_type_and_frame_takes_over(lead, other):
    drive = with_traffic({"lidar": Sensor(type_name=lead), "tracker": Sensor(type_name=other, rate=13, frame="map")})
    drive.run(2).sensors["lidar"].silent = True
    assert np.sort(drive.run(1).rows["x"]) == pytest.approx([12, 22, 34, 45], abs=0.3)
    assert drive.frames[-1][1].frame == "base_link"
