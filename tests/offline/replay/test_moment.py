import math

import pytest

from tests.offline.report.pages import WatchedDrive
from tests.story import HEIGHT, WIDTH, Sensor, camera
from uncertainty_monitor.offline.replay.moment import FATES, MOST_OBJECTS, capture


def test_each_source_and_the_monitor_put_an_object_where_it_is_from_the_vehicle():
    drive = WatchedDrive({"lidar": Sensor(), "radar": Sensor(frame="radar", mount=(2.0, 1.0, 0.5))})
    drive.yaw_rate = 0.3
    drive.run(2).yaw_rate = drive.speed = drive.cruise = 0.0
    drive.run(0.5).add_car(20, 3)
    moment = capture(drive.run(1).monitor, drive.statuses[-1])
    assert drive.pose[2] > 0.5
    for boxes in (moment.beliefs, *(sight.boxes for sight in moment.frames)):
        assert boxes.rows[:, :2].tolist() == [pytest.approx([20, 3], abs=0.3)]


def test_a_lost_object_is_in_the_moment_though_no_source_has_it():
    drive = WatchedDrive()
    drive.add_traffic()
    car = drive.add_car(20, speed=drive.speed)
    drive.run(3).things.remove(car)
    (moment,) = [each.moment for each in drive.run(1.2).timeline.escalations]
    assert [(round(x), FATES[int(fate)]) for x, y, *_, fate in moment.beliefs.rows if abs(y) < 1] == [(20, "lost")]
    assert [sight.boxes.total for sight in moment.frames] == [4, 4]


def test_a_camera_alone_gives_its_image_with_the_path_in_it():
    drive = WatchedDrive({"camera": camera()})
    drive.add_car(15, speed=drive.speed)
    moment = capture(drive.run(2).monitor, drive.statuses[-1])
    ((boxes, picture),) = moment.frames
    assert picture[:3] == (WIDTH, HEIGHT, list(drive.config.sources["camera"].path_region))
    assert [boxes.rows[0, 0], picture.tracks.rows[0, 0]] == pytest.approx([WIDTH / 2] * 2, abs=10)


def test_of_a_crowd_the_nearest_are_kept_and_all_are_counted():
    drive = WatchedDrive({"lidar": Sensor(reach=500)}, speed=0.0)
    for place in range(MOST_OBJECTS + 10, 0, -1):
        drive.add_pedestrian(3 * place, 5)
    boxes = capture(drive.run(0.6).monitor, drive.statuses[-1]).frames[0].boxes
    assert (len(boxes.rows), boxes.total) == (MOST_OBJECTS, MOST_OBJECTS + 10)
    assert math.isclose(boxes.rows[:, 0].max(), 3 * MOST_OBJECTS, abs_tol=0.5)
