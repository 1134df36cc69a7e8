"""What makes an object likelier or less likely, and what is published."""

from itertools import count

import numpy as np
import pytest

from tests.story import Drive, Sensor
from uncertainty_monitor.detections import Label
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode


def person_among_traffic(edit):
    drive = Drive({"lidar": Sensor()})
    drive.add_traffic()
    drive.run(2).add_pedestrian(-10, left=10, speed=10, scores={"lidar": 0.8})
    drive.sensors["lidar"].edit = edit
    return drive


def existence(drive):
    (score,) = drive.rows["score"][drive.rows["label"] == Label.PEDESTRIAN]
    return score


def test_an_object_that_flickers_is_less_likely_than_a_steady_one():
    frames = count()
    drive = person_among_traffic(lambda rows: rows[: 4 + next(frames) % 2])
    drive.run(2)
    scores = np.concatenate([frame.rows["score"][frame.rows["x"] < 0] for _, frame in drive.frames[-10:]])
    assert len(scores) >= 5
    assert scores.max() < 0.6


def test_agreement_makes_an_object_likelier_unless_the_sources_share_a_sensor():
    def combined(**settings):
        drive = Drive({name: Sensor(score=0.7, settings=settings) for name in ("first", "second")})
        drive.add_pedestrian(20, left=10, speed=10)
        return existence(drive.run(2))

    assert combined() > 0.9
    assert combined(sensor="lidar") == pytest.approx(0.7, abs=0.02)


def among_traffic(sensors, scores=(0.95,) * 4):
    drive = Drive(sensors)
    for car, score in zip(drive.add_traffic(), scores, strict=True):
        car.scores = dict.fromkeys(sensors, score)
    return drive.run(3)


@pytest.mark.parametrize("names", [("lidar",), ("lidar", "radar")])
@pytest.mark.parametrize("score", [0.4, 0.5, 0.6])
def test_a_detector_whose_scores_are_cut_at_035_and_run_low_does_not_read_as_doubtful(names, score):
    drive = among_traffic({name: Sensor() for name in names}, (0.38, 0.45, 0.55, 0.62))
    drive.add_car(20, speed=10, scores=dict.fromkeys(names, score))
    assert drive.modes_over(5) == {Mode.NOMINAL}
    assert len(drive.rows) == 5


def test_a_detector_whose_scores_run_low_does_not_read_as_doubtful_on_a_quiet_road():
    drive = Drive({"lidar": Sensor(reach=50)})
    for number in range(8):
        drive.add_car(60 + 70 * number, 6, scores={"lidar": (0.4, 0.5, 0.6, 0.45)[number % 4]})
    drive.run(55).add_car(20, speed=10, scores={"lidar": 0.5})
    assert drive.modes_over(5) == {Mode.NOMINAL}


def test_even_odds_on_the_path_are_doubtful_from_a_detector_that_is_usually_sure():
    drive = among_traffic({"lidar": Sensor()})
    drive.add_car(20, speed=10, scores={"lidar": 0.5})
    assert drive.run(1.5).codes == [Cause.DOUBTFUL_OBJECT]
    assert drive.detail(Cause.DOUBTFUL_OBJECT).object_id in drive.ids


@pytest.mark.parametrize(("left", "score", "published"), [(0, 0.7, True), (15, 0.7, False), (0, 0.2, False)])
def test_near_the_path_only_what_is_decisively_false_is_withheld(left, score, published):
    settings = {"field_of_view": 360, "range": 80, "classes": ["car", "pedestrian"]}
    drive = among_traffic({name: Sensor(settings=settings) for name in ("lidar", "radar")})
    drive.add_pedestrian(20, left, speed=10, only=("lidar",), scores={"lidar": score})
    assert ("pedestrian" in drive.run(2).labels) == published


def test_a_lone_sources_weakest_object_is_published():
    drive = among_traffic({"lidar": Sensor()})
    drive.add_pedestrian(20, 15, speed=10, scores={"lidar": 0.05})
    assert "pedestrian" in drive.run(2).labels


def test_a_second_sound_detector_that_misses_a_car_ahead_does_not_take_it_from_the_planner():
    drive = among_traffic({"first": Sensor(), "second": Sensor()}, (0.5, 0.6, 0.7, 0.8))
    drive.add_car(25, speed=10, only=("first",), scores={"first": 0.6})
    assert {len(frame.rows) for _, frame in drive.run(4).frames[-38:]} == {5}


@pytest.mark.parametrize("rate", [2, 30])
def test_an_objects_existence_does_not_depend_on_the_rate(rate):
    def settled(rate):
        drive = among_traffic({"lidar": Sensor(rate=rate)})
        drive.add_pedestrian(20, 10, speed=10, scores={"lidar": 0.7})
        return existence(drive.run(3))

    assert settled(rate) == pytest.approx(settled(10), abs=0.05)


def test_a_low_score_says_less_against_an_object_while_all_of_its_sources_scores_sag():
    def person_among(cars):
        drive = among_traffic({"lidar": Sensor()})
        for car in drive.things:
            car.scores = {"lidar": cars}
        drive.run(1).add_pedestrian(20, left=10, speed=10, scores={"lidar": 0.45})
        return existence(drive.run(1))

    assert person_among(cars=0.95) < 0.5
    assert person_among(cars=0.5) > 0.7
