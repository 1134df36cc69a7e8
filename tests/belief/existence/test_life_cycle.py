"""Objects that are missed, lost and accounted for."""

import math

import numpy as np
import pytest

from tests.story import Drive, Sensor, camera
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP
from uncertainty_monitor.stopping import stopping_distance

CREEP = 1.5


def street(speed=8.0, sensors=None, **parameters):
    drive = Drive(sensors or {"lidar": Sensor()}, speed=speed, **parameters)
    drive.park_cars()
    return drive.run(3)


def lose(drive, thing, after=1.5):
    drive.run(after)
    thing.missed = True
    return thing


def is_at_rest(drive):
    return lambda _: abs(drive.speed) < 0.1


@pytest.mark.parametrize("sources", [1, 2])
def test_objects_near_the_path_are_published_through_a_dropout_where_they_have_moved_to(sources):
    drive = Drive({name: Sensor() for name in ("lidar", "radar")[:sources]})
    drive.add_car(55, left=2.8)
    drive.add_car(20, speed=10)
    ids = drive.run(2.09).ids
    drive.blind(*drive.sensors)
    assert drive.run(0.4).ids == ids
    assert np.sort(drive.rows["x"]) == pytest.approx([20, 31], abs=0.5)
    assert len(drive.run(1).rows) == 0


@pytest.mark.parametrize(("kind", "ahead", "seconds"), [("pedestrian", 20, 0.45), ("car", 9, 0.45), ("car", 20, 1.0)])
def test_a_missed_object_is_a_hazard_sooner_if_it_is_a_person_in_line_or_close(kind, ahead, seconds):
    drive = street()
    lose(drive, getattr(drive, f"add_{kind}")(ahead, speed=8), after=2.05)
    assert drive.seconds_until(lambda status: status.mode is not NOMINAL) == pytest.approx(seconds + 0.05, abs=0.11)
    assert drive.codes == [Cause.LOST_OBJECT]


def test_a_short_miss_keeps_the_id_and_slows_nothing():
    drive = street()
    person = lose(drive, drive.add_pedestrian(35))
    before = max(drive.monitor.view.beliefs["id"][abs(drive.monitor.view.beliefs["y"]) < 1])
    assert "pedestrian" in drive.run(0.3).labels
    person.missed = False
    assert before in drive.run(0.5).ids
    assert {status.mode for status in drive.since(2)} == {NOMINAL}


def test_a_ghost_of_two_frames_is_not_lost():
    drive = street()
    lose(drive, drive.add_pedestrian(20), after=0.2)
    assert drive.modes_over(3) == {NOMINAL}


@pytest.mark.parametrize(
    "sensors",
    [{"lidar": Sensor()}, {"lidar": Sensor(), "camera": camera()}, {"camera": camera()}],
    ids=["lidar", "both", "camera"],
)
@pytest.mark.parametrize(("speed", "ahead"), [(3.0, 16), (8.0, 45), (8.0, 75)])
def test_the_vehicle_stops_short_of_a_person_whom_every_source_has_lost(sensors, speed, ahead):
    if "lidar" not in sensors:
        sensors = {"camera": camera(settings={"path_region": [0.45, 0.5, 0.55, 1.0]})}
    drive = street(speed, sensors, obeys=True)
    person = lose(drive, drive.add_pedestrian(ahead))
    assert drive.seconds_until(is_at_rest(drive), patience=20) < 20
    assert 0 < drive.gap_to(person) < 5
    assert (drive.last.mode, Cause.LOST_OBJECT in drive.codes) == (DEFENSIVE, True)


def test_the_limit_always_leaves_room_to_stop_short_of_a_lost_person():
    drive = street(obeys=True)
    person = lose(drive, drive.add_pedestrian(70))
    drive.seconds_until_cause(Cause.LOST_OBJECT)
    for _ in range(50):
        last = drive.run(0.1).last
        assert stopping_distance(last.speed_limit, 1.0, 2.5) <= last.clear_distance <= drive.gap_to(person)


def test_a_person_who_is_lost_behind_a_reversing_vehicle_is_stopped_for():
    drive = street(-2.0, obeys=True)
    person = lose(drive, drive.add_pedestrian(-12))
    assert drive.seconds_until(is_at_rest(drive)) < 10
    assert drive.pose[0] - 1.0 - person.x > 0.3


@pytest.mark.parametrize("seconds", [0.7, 3, 15])
def test_a_lost_person_who_is_found_ends_the_caution(seconds):
    drive = street(0.0)
    person = lose(drive, drive.add_pedestrian(7.5))
    assert Cause.LOST_OBJECT in drive.run(seconds).codes
    person.missed = False
    assert (drive.run(2).last.mode, drive.labels.count("pedestrian")) == (NOMINAL, 1)


def test_another_person_nearby_is_not_the_lost_one_found():
    drive = street(0.0)
    drive.add_pedestrian(7.5, 1.2)
    lose(drive, drive.add_pedestrian(7.5))
    assert Cause.LOST_OBJECT in drive.run(4).codes


def test_a_lost_person_who_has_been_passed_ends_the_caution():
    drive = street()
    lose(drive, drive.add_pedestrian(35, 1.6))
    assert Cause.LOST_OBJECT in drive.codes_over(2)
    assert (drive.run(2.5).last.mode, drive.last.clear_distance) == (NOMINAL, math.inf)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("left", "leftward", "slows"),
    [(6.5, -1.4, True), (0.5, 1.4, False), (4.4, 0, False)],
    ids=["towards", "away", "standing"],
)
def test_a_lost_person_matters_if_they_were_walking_towards_the_path(side, left, leftward, slows):
    drive = Drive({"lidar": Sensor()}, speed=8.0).run(3)
    lose(drive, drive.add_pedestrian(40, side * left, leftward=side * leftward))
    assert (Cause.LOST_OBJECT in drive.codes_over(3)) == slows


def test_a_lost_person_who_was_about_to_cross_is_waited_for_until_they_are_over():
    drive = street(0.0)
    lose(drive, drive.add_pedestrian(7.5, -4, leftward=1.0))
    assert Cause.LOST_OBJECT in drive.run(1.5).codes
    assert drive.run(6).last.mode is NOMINAL


def test_a_lost_car_that_was_going_our_way_is_taken_to_have_stopped():
    drive = street(obeys=True)
    car = lose(drive, drive.add_car(35, speed=8), after=2)
    car.speed, car.x = 0.0, car.x + 8**2 / (2 * 5)
    assert drive.seconds_until(is_at_rest(drive), patience=15) < 15
    assert drive.gap_to(car) > 0


def test_a_person_who_is_hidden_by_the_car_ahead_is_the_planners_business():
    drive = street(0.0, vehicle__min_path=15.0)
    person = drive.add_pedestrian(16)
    drive.run(2).add_car(9)
    lose(drive, person, after=0.5)
    assert drive.modes_over(6) == {NOMINAL}


def test_a_hidden_person_is_a_hazard_once_the_car_that_hid_them_has_gone():
    drive = street(0.0, vehicle__min_path=15.0)
    person = drive.add_pedestrian(16)
    car = drive.run(2).add_car(9)
    lose(drive, person, after=0.5)
    drive.run(3)
    car.leftward = 2.0
    assert Cause.LOST_OBJECT in drive.run(3).codes


def test_a_person_who_walks_behind_a_parked_car_towards_the_path_is_slowed_for():
    drive = Drive({"lidar": Sensor()}, speed=5.0).run(3)
    drive.add_car(24, 2.6)
    lose(drive, drive.add_pedestrian(28, 5.6, leftward=-1.2))
    assert drive.seconds_until(lambda status: status.mode is DEFENSIVE) < 2.5


def test_after_a_hold_at_rest_the_vehicle_creeps_past_and_then_drives_on():
    drive = street(3.0, obeys=True)
    person = lose(drive, drive.add_pedestrian(18))
    drive.seconds_until(is_at_rest(drive), patience=15)
    assert (Cause.HELD_AT_REST in drive.run(0.5).codes, drive.last.can_reset) == (True, True)
    assert drive.seconds_until(lambda status: status.speed_limit > 0.1) == pytest.approx(4.5, abs=0.3)
    while drive.gap_to(person) > 0 and drive.speed:
        assert drive.run(0.1).last.speed_limit <= CREEP
    assert (drive.run(6).last.mode, drive.speed) == (NOMINAL, 3)
    assert SAFE_STOP not in {status.mode for status in drive.statuses[20:]}


def test_creeping_past_one_lost_person_does_not_allow_it_for_the_next():
    drive = street(3.0, obeys=True)
    drive.add_pedestrian(18, 0.8)
    second = drive.add_pedestrian(40, -0.8)
    drive.run(1.5).things[-2].missed = second.missed = True
    drive.seconds_until(lambda _: drive.gap_to(second) < 10, patience=40)
    assert drive.seconds_until(is_at_rest(drive)) < 10
    assert drive.gap_to(second) > 0


def test_a_person_whom_only_the_camera_sees_holds_the_vehicle_until_reset():
    drive = street(3.0, {"lidar": Sensor(), "camera": camera()}, obeys=True)
    person = drive.add_pedestrian(20, only=("camera",))
    assert drive.run(25).speed < 0.1
    assert drive.gap_to(person) > 0
    assert (Cause.HELD_AT_REST in drive.codes, drive.last.can_reset, drive.reset()) == (True, True, True)
    assert 1 < drive.run(1).speed <= CREEP
