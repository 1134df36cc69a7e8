"""A stated covariance, in the filter and in the risk."""

import math

import numpy as np
import pytest

from tests.story import Drive, Sensor
from uncertainty_monitor.belief.records import TRACK, VEHICLE
from uncertainty_monitor.belief.tracking.kalman import correct, initiate
from uncertainty_monitor.config.constants import POSITION_NOISE, PROCESS_NOISE, VEHICLE_SPEED
from uncertainty_monitor.detections import DETECTION
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import NOMINAL

#: The time, the place along x, and the stated variance.
MEASUREMENTS = (0.1, 1.2, 0.5), (0.2, 1.9, math.nan), (0.5, 5.5, 4.0), (0.6, 6.0, 0.001), (1.6, 15.0, 1.0)


def test_the_filter_is_the_textbooks_with_the_stated_variance_where_that_is_larger():
    (track,), (row,) = np.zeros(1, TRACK), np.zeros(1, DETECTION)
    track["kind"], row["variance"] = VEHICLE, 2.0
    initiate(track, row, 0.0, 0.0)
    mean, covariance, last = np.zeros(2), np.diag([2.0, VEHICLE_SPEED**2]), 0.0
    for time, row["x"], row["variance"] in MEASUREMENTS:
        correct(track, row, time)
        step, last = time - last, time
        motion = np.array([[1, step], [0, 1]])
        noise = PROCESS_NOISE * np.array([[step**3 / 3, step**2 / 2], [step**2 / 2, step]])
        mean, covariance = motion @ mean, motion @ covariance @ motion.T + noise
        gain = covariance[0] / (covariance[0, 0] + np.fmax(row["variance"], POSITION_NOISE**2))
        mean, covariance = mean + gain * (row["x"] - mean[0]), covariance - np.outer(gain, covariance[0])
        state = track[["x", "vx", "position_variance", "covariance", "velocity_variance"]].item()
        assert state == pytest.approx((*mean, *covariance[np.triu_indices(2)]))


def test_a_source_that_states_a_wide_variance_does_not_drag_the_track():
    def error(variance):
        def shifted(rows):
            rows["y"] += 0.8
            return rows

        drive = Drive({"lidar": Sensor(), "radar": Sensor(variance=variance, edit=shifted)})
        drive.add_car(20, 5, speed=10)
        (place,) = drive.run(2).monitor.view.beliefs["y"]
        return abs(place - 5)

    assert error(4.0) < 0.1
    assert error(math.nan) > 0.3


def test_a_noisy_source_that_states_its_variance_keeps_one_id_for_one_person():
    drive = Drive({"lidar": Sensor(noise=0.7, variance=0.49)})
    drive.add_pedestrian(20, 12, speed=10)
    ids = drive.run(2).ids
    assert [drive.run(0.5).ids for _ in range(10)] == [ids] * 10


def beside_the_path(*variances, left=2.6):
    drive = Drive({f"s{number}": Sensor(variance=variance) for number, variance in enumerate(variances)})
    drive.add_car(20, left, speed=10)
    return drive.run(3)


def test_a_wider_stated_variance_raises_the_risk_until_it_ends_the_clear_distance():
    drives = [beside_the_path(variance) for variance in (0.01, 1, 4, 25)]
    assert np.diff([drive.last.risk for drive in drives]).min() > 0.05
    assert (drives[0].last.mode, drives[-1].codes) == (NOMINAL, [Cause.UNCERTAIN_PLACE])
    assert drives[-1].last.clear_distance == pytest.approx(20 - 2.1 - 3.5, abs=1.5)


def test_an_uncertain_place_is_no_cause_far_from_the_path_or_if_another_source_is_precise():
    assert (beside_the_path(25, left=20).last.mode, beside_the_path(25, 0.01).last.mode) == (NOMINAL, NOMINAL)
