import numpy as np
import pytest

from tests.story import Drive, Sensor
from uncertainty_monitor.detections import Label
from uncertainty_monitor.status import Mode


@pytest.mark.parametrize("names", [("lidar",), ("lidar", "radar")])
@pytest.mark.parametrize("copies", [2, 5])
def test_exact_duplicates_go_out_once_from_the_first_frame(names, copies):
    drive = Drive({name: Sensor(edit=lambda rows: np.tile(rows, copies)) for name in names})
    drive.add_traffic()
    drive.add_pedestrian(20, speed=10)
    assert {len(frame.rows) for _, frame in drive.run(3).frames} == {5}
    assert drive.last.mode is Mode.NOMINAL


@pytest.mark.parametrize("scores", [(0.5, 0.95), (0.95, 0.5)])
def test_a_repeated_box_counts_with_its_best_score(scores):
    def repeated(rows):
        rows = np.repeat(rows, 2)
        rows["score"] = scores
        return rows

    drive = Drive({"lidar": Sensor(edit=repeated)})
    drive.add_car(20, speed=10)
    assert drive.run(2).rows["score"] == pytest.approx([0.95], abs=0.03)


def test_a_rider_reported_as_both_cyclist_and_pedestrian_is_one_object():
    def doubled(rows):
        rows = np.repeat(rows, 2)
        rows["label"][1], rows["score"][1] = Label.BICYCLE, 0.85
        return rows

    drive = Drive({"lidar": Sensor(edit=doubled), "radar": Sensor()})
    drive.add_pedestrian(20, speed=10)
    assert drive.run(2).labels == ["pedestrian"]
    assert drive.last.mode is Mode.NOMINAL


def test_two_people_side_by_side_are_two_objects():
    drive = Drive()
    for left in (5, 5.45):
        drive.add_pedestrian(20, left, speed=10)
    assert drive.run(2).labels == ["pedestrian"] * 2
