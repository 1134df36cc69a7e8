import math
import struct

import pytest

from tests.story import UNCERTAIN, Drive, Sensor, camera
from uncertainty_monitor.belief.health.predicted_failure import PredictedFailure
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP

MS = 10**6


def predict(drive, name, failure):
    drive.sensors[name].corrupt = lambda data: data[:-4] + struct.pack("<f", failure)


def lone_camera():
    return Drive({"front": camera(type_name=UNCERTAIN)}).run(2)


@pytest.mark.parametrize("failure", [0.85, 1.0, math.nan, 7.0])
def test_a_covered_lens_slows_a_camera_only_rig_at_once_and_then_stops_it(failure):
    drive = lone_camera()
    predict(drive, "front", failure)
    assert drive.seconds_until(lambda status: status.mode is DEFENSIVE) <= 0.3
    assert 1 < drive.seconds_until(lambda status: status.mode is SAFE_STOP) <= 2.1
    assert "covered lens" in drive.source("front").reason
    assert not drive.monitor.reset(drive.now)[0]
    predict(drive, "front", 0.0)
    assert drive.run(1).monitor.reset(drive.now)[0]
    assert drive.run(2).last.mode is NOMINAL


def test_one_bad_frame_and_a_mild_prediction_change_no_mode():
    drive = lone_camera()
    predict(drive, "front", 1.0)
    drive.run(0.1)
    predict(drive, "front", 0.7)
    assert {status.mode for status in drive.run(4).since(4.1)} == {NOMINAL}


def test_a_mild_prediction_does_not_end_the_uncertainty_about_a_scene_that_has_gone_from_sight():
    drive = Drive({"lidar": Sensor()})
    drive.add_traffic()
    drive.run(2).sensors["lidar"].epistemic = 0.9
    drive.run(0.6).things.clear()
    predict(drive, "lidar", 0.65)
    assert Cause.SCENE_UNCERTAIN in drive.run(1.2).codes


def test_beside_other_sources_an_impaired_one_loses_its_trust_and_then_its_vote():
    drive = Drive({"front": Sensor(), "lidar": Sensor(), "radar": Sensor()})
    drive.add_traffic()
    predict(drive.run(2), "front", 0.95)
    assert (drive.run(0.9).source("front").healthy, drive.last.trusted_source) == (True, "lidar")
    assert (drive.run(1).source("front").healthy, drive.last.mode) == (False, NOMINAL)


@pytest.mark.parametrize(
    ("failures", "uncertainty"),
    [
        ((1,), 0),
        ((0.8, 1), 0.5),
        ((1, 0.7), 0.25),
        ((0.1, 0.1), 0),
        ((1, -0.1), 1),
        ((1.5, 1.5), 1),
        ((1, math.nan), 1),
        ((1, 0), 0),
        ((1, 0, 1), 0),
    ],
)
def test_a_predicted_failure_takes_two_frames_and_is_even_odds_at_its_threshold(failures, uncertainty):
    predicted = PredictedFailure(0.8)
    assert [predicted.take(failure, 9000 * MS) for failure in failures][-1] == pytest.approx(uncertainty)


def test_a_failure_impairs_after_a_second_and_a_half_through_short_gaps_and_ends_after_a_probation():
    predicted, impaired = PredictedFailure(0.8), []
    story = [*((0.8, time) for time in range(0, 1500, 300)), (0, 1499), (0.8, 1500), (0, 1899), (0, 1900), (0.8, 1900)]
    for failure, time in story:
        predicted.take(failure, (9000 + time) * MS)
        impaired.append((predicted.impaired, predicted.active))
    assert impaired == [*[(False, True)] * 6, (True, True), (True, True), (False, False), (False, True)]


@pytest.mark.parametrize("period", [100, 500, 1000])
def test_a_lasting_failure_impairs_a_slow_source_too(period):
    predicted = PredictedFailure(0.8)
    for time in range(0, 2001, period):
        predicted.take(0.8, (9000 + time) * MS)
        assert predicted.impaired == (time >= 1500)


def test_one_clear_frame_before_an_outage_does_not_end_an_impairment():
    predicted = PredictedFailure(0.8)
    for failure, time in (*((0.9, time) for time in range(0, 1600, 100)), (0, 1600), (0.9, 5000)):
        predicted.take(failure, (9000 + time) * MS)
    assert predicted.impaired
