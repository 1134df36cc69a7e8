"""How far along the path the sources see, and the speed that this allows."""

import math

import pytest

from tests.story import Drive, Sensor, camera
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP
from uncertainty_monitor.stopping import stopping_distance

CREEP = 1.5


def stated(reach=80.0, view=360.0, **details):
    settings = {"range": reach, "field_of_view": view} | details.pop("settings", {})
    return Sensor(reach=reach, view=view, settings=settings, **details)


def front_and_rear(speed):
    sensors = {"front": stated(view=120), "rear": stated(view=120, frame="rear", mount=(-1, 0, math.pi))}
    return Drive(sensors, speed=speed).run(3)


def test_a_source_with_no_stated_range_is_taken_on_trust():
    last = Drive({"lidar": Sensor()}, speed=14.0).run(3).last
    assert (last.mode, last.clear_distance, last.speed_limit) == (NOMINAL, math.inf, math.inf)


@pytest.mark.parametrize(("speed", "bumper"), [(4.0, 3.5), (-4.0, 1.0)])
@pytest.mark.parametrize("mount", [0.0, 2.0])
@pytest.mark.parametrize("reach", [30, 150])
def test_the_clear_distance_is_the_range_from_the_bumper_less_what_is_driven_as_the_data_ages(
    speed, bumper, mount, reach
):
    drive = Drive({"lidar": stated(reach, frame="lidar", mount=(mount, 0, 0), lag=0.3)}, speed=speed).run(3)
    expected = reach + mount * math.copysign(1, speed) - bumper - 4 * 0.4
    assert (drive.last.mode, drive.last.clear_distance) == (NOMINAL, pytest.approx(expected, abs=0.2))


@pytest.mark.parametrize("reach", [15, 25, 40])
def test_the_vehicle_settles_at_the_speed_that_can_stop_within_a_short_range(reach):
    drive = Drive({"lidar": stated(reach)}, speed=14.0, obeys=True)
    assert drive.run(5).modes_over(15) == {DEFENSIVE}
    assert (drive.codes, drive.detail(Cause.SHORT_SIGHT).source) == ([Cause.SHORT_SIGHT], "lidar")
    assert stopping_distance(drive.speed, 1.0, 2.5) == pytest.approx(drive.last.clear_distance, abs=0.1)


def test_a_vehicle_that_moves_off_never_outdrives_a_short_range():
    drive = Drive({"lidar": stated(15)}, speed=0.0, obeys=True).run(3)
    drive.cruise = 14.0
    fastest = max(drive.run(0.02).speed for _ in range(500))
    assert 8 < stopping_distance(fastest, 1.0, 2.5) < 15 - 3.5


def test_the_longest_range_among_the_sources_counts_until_that_source_is_lost():
    drive = Drive({"far": stated(100), "near": stated(20), "other": stated(20)}).run(3)
    assert drive.last.mode is NOMINAL
    drive.sensors["far"].silent = True
    assert Cause.SHORT_SIGHT in drive.run(0.5).codes
    assert drive.last.clear_distance == pytest.approx(20 - 3.5 - 1.4, abs=0.2)


@pytest.mark.parametrize(("yaw_rate", "mode"), [(0.0, NOMINAL), (0.25, DEFENSIVE), (-0.25, DEFENSIVE)])
def test_sight_ends_where_a_bend_leaves_a_narrow_view(yaw_rate, mode):
    drive = Drive({"lidar": stated(view=30)})
    drive.yaw_rate = yaw_rate
    assert drive.run(3).last.mode is mode
    assert drive.last.clear_distance == pytest.approx((40 * math.pi / 6 if yaw_rate else 80) - 3.5 - 1.4, abs=0.5)


def test_reversing_where_no_source_has_ever_looked_is_a_creep():
    drive = Drive({"lidar": stated(view=120)}, speed=4.0, obeys=True).run(3)
    drive.cruise = -4.0
    assert SAFE_STOP not in drive.modes_over(6)
    assert (drive.codes, drive.speed, drive.last.clear_distance) == ([Cause.PATH_UNSEEN], -CREEP, 0)
    drive.cruise = 4.0
    assert drive.run(5).last.mode is NOMINAL


@pytest.mark.parametrize(
    ("speed", "lost", "mode"),
    [(5, "front", SAFE_STOP), (5, "rear", DEFENSIVE), (-3, "rear", SAFE_STOP), (-3, "front", DEFENSIVE)],
)
def test_losing_the_only_source_that_looks_the_way_of_travel_is_a_stop_whatever_else_lives(speed, lost, mode):
    drive = front_and_rear(speed)
    assert drive.last.mode is NOMINAL
    drive.sensors[lost].silent = True
    assert drive.run(0.6).last.mode is mode
    assert drive.detail(Cause.PERCEPTION_LOST if mode is SAFE_STOP else Cause.NO_SECOND_OPINION).source == lost


def test_reversing_towards_a_source_that_was_lost_earlier_is_a_stop():
    drive = front_and_rear(2.0)
    drive.sensors["rear"].silent = True
    drive.run(3).speed = -1.0
    assert drive.run(0.3).last.mode is SAFE_STOP


def test_an_unset_view_is_no_longer_trusted_once_the_source_that_had_shown_the_road_ahead_is_lost():
    drive = Drive({"front": Sensor(view=120), "rear": Sensor(view=120, facing=180)})
    drive.park_cars()
    assert drive.run(4).last.mode is NOMINAL
    drive.sensors["front"].silent = True
    assert drive.run(0.6).last.mode is SAFE_STOP


def test_an_unset_range_is_no_longer_trusted_once_a_source_that_had_seen_farther_is_lost():
    drive = Drive({"far": Sensor(), "near": Sensor(reach=20)})
    drive.park_cars()
    drive.run(4).sensors["far"].silent = True
    assert Cause.SHORT_SIGHT in drive.run(0.5).codes
    assert 10 < drive.last.clear_distance < 20 - 3.5
    drive.sensors["far"].silent = False
    assert drive.run(3).last.clear_distance == math.inf


def test_an_unset_range_stays_trusted_when_its_like_is_lost():
    drive = Drive()
    drive.park_cars()
    drive.run(4).sensors["lidar"].silent = True
    assert drive.run(3).codes == [Cause.NO_SECOND_OPINION, Cause.SOURCE_UNHEALTHY]
    assert drive.last.speed_limit == pytest.approx(6)


def test_sight_is_the_shorter_of_that_for_vehicles_and_that_for_people():
    sensors = {
        "cars": stated(100, settings={"classes": ["car"]}),
        "people": stated(25, settings={"classes": ["pedestrian"]}),
    }
    drive = Drive(sensors).run(3)
    assert drive.last.clear_distance == pytest.approx(25 - 3.5 - 1.4, abs=0.2)
    assert drive.detail(Cause.SHORT_SIGHT).source == "people"


def test_a_source_that_looks_only_for_cars_does_not_let_the_vehicle_drive_on_when_the_lidar_is_lost():
    drive = Drive({"lidar": stated(), "radar": stated(settings={"classes": ["car"]})}).run(3)
    drive.sensors["lidar"].silent = True
    assert drive.run(1).last.speed_limit <= CREEP
    assert drive.last.clear_distance == 0


def test_a_rig_that_looks_only_for_people_has_sight():
    assert Drive({"lidar": stated(settings={"classes": ["pedestrian"]})}).run(3).last.mode is NOMINAL


def test_a_camera_beside_a_3d_source_adds_no_sight():
    drive = Drive({"lidar": stated(20), "camera": camera(settings={"range": 100})}).run(3)
    assert drive.detail(Cause.SHORT_SIGHT).source == "lidar"


def test_a_3d_source_that_no_transform_places_supplies_objects_and_allows_a_creep():
    drive = Drive({"lidar": Sensor(frame="velodyne")}, tf=False)
    drive.add_traffic()
    assert drive.run(3).codes == [Cause.NO_TRANSFORM, Cause.PATH_UNSEEN]
    assert (drive.last.mode, drive.last.speed_limit, len(drive.rows)) == (DEFENSIVE, CREEP, 4)


@pytest.mark.parametrize(("speed", "codes"), [(3.0, []), (13.0, [Cause.LOW_RATE])])
def test_a_source_is_held_to_the_rate_that_the_speed_needs(speed, codes):
    drive = Drive({"lidar": Sensor(rate=0.5)}, speed=speed, obeys=True)
    assert drive.run(30).codes == codes
    assert drive.speed == pytest.approx(min(speed, 14 / 2.04), abs=0.1)


def test_a_fast_source_that_covers_the_path_makes_up_for_a_slow_one():
    assert Drive({"lidar": Sensor(), "mapper": Sensor(rate=0.5)}, speed=13.0).run(20).last.mode is NOMINAL


def test_a_vehicle_speeds_up_only_as_far_as_a_low_rate_allows():
    drive = Drive({"lidar": Sensor(rate=0.5)}, speed=3.0, obeys=True).run(15)
    drive.cruise = 13.0
    assert drive.run(20).codes == [Cause.LOW_RATE]
    assert drive.speed == pytest.approx(14 / 2.04, abs=0.1)
