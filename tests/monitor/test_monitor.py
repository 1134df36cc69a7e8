"""What a user of Monitor sees of unlike sources, frames, pacing and arbitration."""

import math
from itertools import pairwise

import numpy as np
import pytest

from tests.story import FLAT, SECOND, SOLID, Drive, Sensor, camera
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode
from uncertainty_monitor.wire import layout_of


def unlike_sources(**radar_settings):
    return {
        "lidar": Sensor(rate=10, lag=0.08),
        "radar": Sensor(
            rate=13, phase=0.017, lag=0.02, view=90, frame="radar", mount=(3.5, 0, 0), settings=radar_settings
        ),
        "camera": camera(rate=30, phase=0.009, lag=0.05),
    }


def park_cars(drive):
    for place in range(-150, 150, 11):
        drive.add_car(place, left=4.5 if place % 2 else -4.5)


@pytest.mark.parametrize("speed", [8.0, -3.0])
@pytest.mark.parametrize("radar", [{}, {"field_of_view": 90, "range": 80}])
def test_unlike_sources_give_each_object_once_for_each_lidar_frame(speed, radar):
    drive = Drive(unlike_sources(**radar), speed=speed)
    park_cars(drive)
    drive.run(8)
    assert {status.mode for status in drive.since(6)} == {Mode.NOMINAL}
    stamps = [frame.stamp for _, frame in drive.frames[10:]]
    assert set(np.diff(stamps)) == {SECOND // 10}
    for sent, frame in drive.frames[10:]:
        assert sent - frame.stamp == 0.08 * SECOND
        driven = speed * (frame.stamp - drive.statuses[0].stamp) / SECOND
        truth = np.array([thing.x - driven for thing in drive.things if abs(thing.x - driven) < 60])
        found = np.sort(frame.rows["x"][np.abs(frame.rows["x"]) < 70])
        assert np.abs(truth[:, None] - found).min(axis=1).max() < 0.5
        assert np.diff(found).min() > 10


@pytest.mark.parametrize("speed", [8.0, -3.0])
@pytest.mark.parametrize("radar", [{}, {"field_of_view": 90}])
def test_a_front_radar_vetoes_nothing_behind_the_vehicle(speed, radar):
    drive = Drive(unlike_sources(**radar), speed=speed)
    drive.add_traffic()
    drive.run(2).add_car(-20, speed=speed, scores={"lidar": 0.6})
    drive.run(0.1)
    first = len(drive.frames)
    assert all((frame.rows["x"] < -15).any() for _, frame in drive.run(3).frames[first:])


def test_sources_that_could_see_it_veto_a_weak_ghost():
    drive = Drive(unlike_sources(field_of_view=90, range=80))
    drive.add_traffic()
    drive.run(2).add_car(25, speed=10, only=("lidar",), scores={"lidar": 0.6})
    assert len(drive.run(1).rows) == 4


def test_a_source_says_nothing_of_classes_that_it_does_not_look_for():
    drive = Drive(
        {"lidar": Sensor(), "radar": Sensor(settings={"classes": ["car"], "field_of_view": 360, "range": 80})}
    )
    drive.add_pedestrian(60, left=9, only=("lidar",), scores={"lidar": 0.6})
    assert drive.run(2).labels == ["pedestrian"]


def test_a_source_cannot_veto_what_is_hidden_from_it():
    drive = Drive({"lidar": Sensor(settings={"field_of_view": 360, "range": 80}), "radar": Sensor()})
    drive.add_car(15, speed=10)
    drive.run(1).add_car(30, speed=10, only=("radar",), scores={"radar": 0.6})
    assert len(drive.run(2).rows) == 2


def test_objects_keep_their_ids_through_a_turn():
    drive = Drive(speed=8)
    drive.yaw_rate = 0.5
    for ahead, left in ((20, -10), (-15, 30), (30, 40)):
        drive.add_pedestrian(ahead, left)
    ids = drive.run(1).ids
    assert len(ids) == 3
    assert drive.run(4).ids == ids


def test_a_source_in_the_map_frame_is_compared_through_tf():
    drive = Drive({"lidar": Sensor(), "tracker": Sensor(frame="map", lag=0.06)})
    drive.add_traffic()
    assert len(drive.run(3).rows) == 4
    assert drive.last.mode is Mode.NOMINAL
    drive.tf_silent = True
    assert drive.seconds_until(lambda status: status.mode is Mode.DEFENSIVE) < 0.8
    assert drive.run(0.2).detail(Cause.TRANSFORM_STALE).source == "tracker"


def test_sources_with_no_transform_are_named_and_never_merged():
    drive = Drive({"lidar": Sensor(), "radar": Sensor(frame="radar", mount=(3, 0, math.pi / 2))}, tf=False)
    drive.add_traffic()
    drive.run(3)
    assert drive.detail(Cause.NO_TRANSFORM).source == "radar"
    assert np.sort(drive.rows["x"]) == pytest.approx([12, 22, 34, 45], abs=0.2)
    assert drive.source("radar").healthy


@pytest.mark.parametrize("sensor", [Sensor(), camera(), camera(settings={"camera_info": ""})])
def test_a_lone_camera_or_a_source_in_the_vehicles_frame_needs_neither_tf_nor_ego(sensor):
    drive = Drive({"only": sensor}, ego=False, tf=False)
    drive.add_traffic()
    assert drive.run(2).last.mode is Mode.NOMINAL
    assert len(drive.rows) == 4


def test_the_objects_are_3d_although_the_camera_comes_first_by_name():
    drive = Drive({"camera": camera(lag=0.01), "lidar": Sensor(type_name=SOLID)})
    drive.add_traffic()
    assert not any(frame.in_image for _, frame in drive.run(1).frames)


def test_a_camera_cannot_stand_in_for_the_only_3d_source():
    drive = Drive({"camera": camera(), "lidar": Sensor()})
    drive.add_traffic()
    drive.run(2).sensors["lidar"].silent = True
    assert drive.run(0.6).last.mode is Mode.SAFE_STOP


def test_the_objects_wait_for_a_source_with_the_same_stamp_but_not_for_long():
    drive = Drive().run(2.08)
    assert {sent - frame.stamp for sent, frame in drive.frames[5:]} == {0.06 * SECOND}
    drive.sensors["radar"].silent = True
    assert [sent - frame.stamp for sent, frame in drive.run(0.4).frames[-4:]] == [110e6, 110e6, 40e6, 40e6]


def test_a_much_slower_source_is_not_waited_for():
    drive = Drive({"lidar": Sensor(), "radar": Sensor(lag=0.4)})
    drive.add_traffic()
    assert {sent - frame.stamp for sent, frame in drive.run(3).frames} == {0.04 * SECOND}
    assert len(drive.rows) == 4
    assert drive.last.mode is Mode.NOMINAL


@pytest.mark.parametrize("radar", [Sensor(lag=0.06), Sensor(rate=13, phase=0.017)])
def test_a_handover_loses_no_frame_and_no_id(radar):
    drive = Drive({"lidar": Sensor(), "radar": radar})
    drive.add_traffic()
    ids, last = drive.run(2.08).ids, drive.frames[-1][1].stamp
    drive.sensors["lidar"].silent = True
    drive.run(2)
    stamps = [frame.stamp for _, frame in drive.frames]
    assert {stamp for name, stamp in drive.sent if name == "radar" and last < stamp <= stamps[-1]} <= set(stamps)
    assert (drive.ids, drive.last.trusted_source) == (ids, "radar")
    drive.sensors["lidar"].silent = False
    assert drive.run(2).ids == ids
    assert all(a.stamp < b.stamp for (_, a), (_, b) in pairwise(drive.frames))


def test_the_objects_stay_in_the_leads_frame_and_type_when_it_fails():
    drive = Drive({"lidar": Sensor(type_name=SOLID), "radar": Sensor(frame="radar", mount=(3, 1, 0.5))})
    drive.add_car(20, left=5, speed=10)
    drive.run(2).sensors["lidar"].silent = True
    (row,) = drive.run(1).rows
    assert drive.frames[-1][1].frame == "base_link"
    assert (row["x"], row["y"], row["yaw"]) == pytest.approx((20, 5, 0), abs=0.15)


def test_each_object_takes_the_geometry_of_the_least_uncertain_source():
    def lengthen(rows):
        rows["length"] = 5
        return rows

    drive = Drive({"lidar": Sensor(variance=0.2), "radar": Sensor(variance=0.01, edit=lengthen)})
    drive.add_car(20, speed=10)
    assert drive.run(1).rows["length"] == pytest.approx([5])
    drive.sensors["radar"].variance = 1.0
    assert drive.run(1).rows["length"] == pytest.approx([4.2])


def test_uncertainty_alone_moves_the_trust_and_then_stops_the_vehicle():
    drive = Drive({"lidar": Sensor(epistemic=0.05), "radar": Sensor(epistemic=0.05)})
    drive.add_traffic()
    assert drive.run(2).last.trusted_source == "lidar"
    drive.sensors["lidar"].epistemic = 0.7
    assert drive.run(2).last.trusted_source == "radar"
    assert {status.mode for status in drive.since(2)} == {Mode.NOMINAL}
    drive.sensors["radar"].epistemic = 0.7
    assert drive.run(0.3).last.mode is Mode.DEFENSIVE
    assert drive.run(2.5).last.mode is Mode.SAFE_STOP


def test_a_brief_or_slight_lead_does_not_move_the_trust():
    drive = Drive({"lidar": Sensor(epistemic=0.1), "radar": Sensor(epistemic=0.1)})
    drive.add_traffic()
    drive.run(1)
    for epistemic, seconds in ((0.9, 0.3), (0.1, 0.3), (0.9, 0.3), (0.15, 3)):
        drive.sensors["lidar"].epistemic = epistemic
        drive.run(seconds)
    assert {status.trusted_source for status in drive.since(4)} == {"lidar"}


def test_select_passes_on_the_trusted_sources_bytes():
    drive = Drive(arbitration__method="select")
    drive.add_traffic()
    frame = drive.run(2).frames[-1][1]
    assert frame.data == drive.sent["lidar", frame.stamp]
    drive.sensors["lidar"].epistemic = 0.8
    frame = drive.run(2).frames[-1][1]
    assert frame.data == drive.sent["radar", frame.stamp]


def test_select_slows_down_for_an_object_that_the_trusted_source_lacks():
    drive = Drive(arbitration__method="select")
    drive.add_traffic()
    drive.run(2).add_pedestrian(25, speed=10, only=("radar",))
    assert drive.run(0.5).last.mode is Mode.DEFENSIVE
    assert drive.codes == [Cause.WITHHELD_OBJECT]


def test_select_refuses_sources_of_two_types():
    with pytest.raises(InputError, match="needs sources of one type"):
        Drive({"lidar": Sensor(), "radar": Sensor(type_name=SOLID)}, arbitration__method="select")


def test_a_topic_of_the_wrong_type_is_refused():
    with pytest.raises(InputError, match=r"/lidar has type sensor_msgs/msg/CameraInfo"):
        Drive({"lidar": Sensor(type_name=FLAT)}).monitor.connect("/lidar", layout_of("sensor_msgs/msg/CameraInfo"))


def test_a_heartbeat_keeps_a_mute_detector_healthy_only_while_it_beats():
    sensor = Sensor(mute_when_empty=True, settings={"heartbeat": "/alive"})
    drive = Drive({"lidar": sensor})
    assert drive.run(2).last.mode is Mode.NOMINAL
    drive.add_car(100, left=6)
    sensor.reach = 30
    assert {status.mode for status in drive.run(16).since(16)} == {Mode.NOMINAL}
    assert any(len(frame.rows) for _, frame in drive.frames)
    assert len(drive.rows) == 0
    sensor.settings = {}
    assert drive.run(0.7).last.mode is Mode.SAFE_STOP
