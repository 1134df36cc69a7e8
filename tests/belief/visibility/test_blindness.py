"""Sources that have gone blind together, against objects that have left."""

import pytest

from tests.story import Drive, Sensor, camera
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import NOMINAL, SAFE_STOP

RIGS = pytest.mark.parametrize("sensor", [Sensor, camera])


def miss(things):
    for thing in things:
        thing.missed = True


@pytest.mark.parametrize("speed", [8.0, -3.0])
@pytest.mark.parametrize("behind", [0, 3])
def test_when_all_that_was_ahead_vanishes_the_vehicle_stops_whatever_stays_behind(speed, behind):
    drive, way = Drive({"lidar": Sensor()}, speed=speed), speed / abs(speed)
    ahead = [drive.add_car(way * place, left, speed=speed) for place, left in ((15, 4), (28, -4), (41, 4))]
    for number in range(behind):
        drive.add_car(-way * (12 + 15 * number), 4 * (number - 1), speed=speed)
    drive.run(3)
    miss(ahead)
    assert drive.seconds_until_cause(Cause.SCENE_VANISHED) < 0.4
    assert drive.last.clear_distance == 0
    assert drive.seconds_until_cause(Cause.BLINDNESS_LASTS) < 2.2


@RIGS
def test_the_caution_ends_only_when_the_objects_are_back(sensor):
    drive = Drive({"only": sensor()}, policy__latch=False)
    drive.add_traffic()
    drive.run(3).blind("only")
    assert NOMINAL not in drive.run(0.5).modes_over(20)
    drive.sensors["only"].edit = None
    assert drive.run(4).last.mode is NOMINAL


@RIGS
@pytest.mark.parametrize("speed", [0.0, 3.0])
@pytest.mark.parametrize(
    "places",
    [((30, 9), (31, 9.5)), ((30, 9), (34, -11)), [(30 + n, 9 + n % 2) for n in range(7)]],
    ids=["a pair", "two apart", "a group"],
)
def test_people_who_go_indoors_beside_the_road_change_nothing(sensor, speed, places):
    drive = Drive({"only": sensor()}, speed=speed)
    people = [drive.add_pedestrian(*place) for place in places]
    assert len(drive.run(3).rows) == len(people)
    miss(people)
    assert drive.modes_over(6) == {NOMINAL}


def test_people_all_over_a_square_do_not_leave_at_once():
    drive = Drive({"lidar": Sensor()}, speed=2.0)
    people = [drive.add_pedestrian(ahead, left) for ahead in (15, 22, 29, 36) for left in (-8, 7)]
    drive.run(3)
    miss(people)
    assert drive.run(3).last.mode is SAFE_STOP


@RIGS
def test_the_only_car_may_go_out_of_sight_beside_the_road(sensor):
    drive = Drive({"only": sensor()}, speed=3.0)
    drive.add_car(40, 9)
    miss(drive.run(3).things)
    assert drive.modes_over(5) == {NOMINAL}


@pytest.mark.parametrize("settings", [{}, {"range": 60}])
def test_cars_that_pull_away_out_of_range_together_leave_an_empty_road(settings):
    drive = Drive({"lidar": Sensor(reach=60, settings=settings)})
    for left in (-4, 0, 4):
        drive.add_car(40, left, speed=16)
    assert drive.run(2).modes_over(6) == {NOMINAL}
    assert len(drive.rows) == 0


@pytest.mark.parametrize("sensor", [Sensor(view=100), Sensor(view=100, settings={"field_of_view": 100}), camera()])
def test_passing_the_last_parked_cars_leaves_an_empty_road(sensor):
    drive = Drive({"only": sensor})
    for ahead in (40, 47, 54):
        for left in (-5, 5):
            drive.add_car(ahead, left)
    assert drive.run(2).modes_over(7) == {NOMINAL}
    assert len(drive.rows) == 0
