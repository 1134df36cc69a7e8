"""The rules for a source's timing and validity, each at its threshold."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from uncertainty_monitor.belief.health.delivery import DeliveryFault
from uncertainty_monitor.belief.records import ContentFault
from uncertainty_monitor.belief.source import Source
from uncertainty_monitor.belief.timing import Clocks
from uncertainty_monitor.clock import FOREVER
from uncertainty_monitor.config import schema
from uncertainty_monitor.detections import DETECTION, Defect, Detections

MS = 10**6
SOUND, NAN, FLAT = Defect.NONE, Defect.NOT_FINITE, Defect.ZERO_SIZE


class Lidar:
    """A source that is fed by hand. Times are in milliseconds."""

    def __init__(self, frames=5, **settings):
        self.source = Source(0, "lidar", schema.SourceSettings(topic="/lidar", **settings), Clocks())
        self.delivery, self.stream, self.now = self.source.delivery, self.source.stream, 100_000
        for _ in range(frames):
            self.send()

    def send(self, defects=(SOUND,), *, after=100, age=0, digest=None, driven=None, stale=False):
        self.now += after
        rows = np.zeros(len(defects), DETECTION)
        rows["defect"], self.stream.age, now = defects, age * MS, self.now * MS
        frame = Detections(now, "", False, rows, np.count_nonzero(defects), digest or now, b"")
        ego = SimpleNamespace(distance=driven or 0.0, fresh_until=0 if driven is None else FOREVER)
        self.delivery.take(frame, None if stale else now, now, ego)
        self.source.update_health()
        return self.delivery.fault

    def left(self, moment):
        return moment / MS - self.now


def test_a_source_starts_silent_and_is_healthy_after_its_probation():
    lidar = Lidar(frames=0)
    source = lidar.source
    assert source.status() == ("lidar", False, 0, "silent: /lidar has sent nothing", 0, 0)
    assert not any((source.delivering, source.voting, source.has_been_healthy, lidar.delivery.has_failed))
    assert lidar.delivery.silent_at == FOREVER
    assert [lidar.send(), lidar.send(after=399), source.delivering] == [
        DeliveryFault.PROBATION,
        DeliveryFault.PROBATION,
        True,
    ]
    assert source.reason == "on probation: sound for less than 0.4 s"
    assert [lidar.send(after=1), source.delivering, source.status()] == [None, True, ("lidar", True, 1, "", 0, 0)]


def test_one_malformed_message_is_counted_and_costs_a_whole_probation():
    lidar = Lidar()
    lidar.now += 100
    lidar.delivery.reject("cut short", lidar.now * MS)
    lidar.source.update_health()
    assert lidar.source.status() == ("lidar", False, 0, "invalid: cut short", 0, 1)
    assert (lidar.delivery.has_failed, lidar.source.has_been_healthy, lidar.source.delivering) == (True, True, False)
    assert (lidar.left(lidar.delivery.silent_at), lidar.left(lidar.delivery.stop_at)) == (250, 400)
    assert [lidar.send() for _ in range(5)] == [*[DeliveryFault.PROBATION] * 4, None]


@pytest.mark.parametrize(
    ("period", "settings", "silent", "stop"),
    [(20, {}, 250, 500), (400, {}, 1000, 2000), (400, {"timeout": 0.1, "stop_timeout": 0.3}, 100, 300)],
)
def test_silence_is_borne_for_some_periods_or_as_configured(period, settings, silent, stop):
    lidar = Lidar(**settings)
    lidar.stream.period = period * MS
    lidar.send()
    assert (lidar.left(lidar.delivery.silent_at), lidar.left(lidar.delivery.stop_at)) == (silent, stop)


def test_what_the_transport_knows_explains_a_silence_and_no_other_fault():
    lidar = Lidar()
    lidar.delivery.fall_silent()
    assert (lidar.delivery.reason, lidar.delivery.silent_at) == ("silent: /lidar has stopped", FOREVER)
    lidar.delivery.explain_silence("has no publisher")
    assert lidar.delivery.reason == "silent: /lidar has no publisher"
    lidar.send(age=2000)
    lidar.delivery.explain_silence("has the wrong QoS")
    assert lidar.delivery.reason.startswith("late: its data is 2.0 s old")
    lidar.delivery.fall_silent()
    assert lidar.delivery.reason == "silent: /lidar has the wrong QoS"


@pytest.mark.parametrize(
    ("age", "stale", "fault"),
    [
        (1000, False, None),
        (1001, False, DeliveryFault.LATE),
        (999, True, DeliveryFault.FROZEN),
        (1000, True, DeliveryFault.LATE),
    ],
)
def test_a_frame_must_be_new_and_within_the_lag(age, stale, fault):
    assert Lidar().send(age=age, stale=stale) is fault


def test_the_monitors_stall_is_excused_in_full_but_only_for_half_a_second_after_it():
    lidar = Lidar()
    lidar.delivery.allow_for_stall(2000 * MS, lidar.now * MS)
    assert (lidar.left(lidar.delivery.silent_at), lidar.left(lidar.delivery.stop_at)) == (2250, 2250)
    assert [lidar.send(after=2499, age=3000), lidar.send(after=1, age=3000)] == [None, DeliveryFault.LATE]


@pytest.mark.parametrize(
    ("defects", "reason"),
    [
        ((NAN,), "invalid: 1 of 1 detections have NaN or infinity"),
        ((FLAT, NAN), "invalid: 2 of 2 detections have NaN or infinity"),
        ((FLAT,) * 3, "invalid: 3 of 3 detections have a size of zero"),
        ((FLAT,) * 2, ""),
        ((NAN, NAN, NAN, SOUND), ""),
    ],
)
def test_a_frame_is_spoilt_only_if_nothing_in_it_is_sound_or_can_be_mended(defects, reason):
    lidar = Lidar()
    lidar.send(defects)
    assert (lidar.delivery.reason, lidar.delivery.invalid) == (reason, np.count_nonzero(defects))


def test_frames_with_nan_are_counted_only_in_a_row():
    lidar, counts = Lidar(frames=0), []
    for defect in (NAN, NAN, FLAT, NAN, SOUND, NAN):
        lidar.send((SOUND, defect))
        counts.append(lidar.delivery.frames_with_nan)
    assert counts == [1, 2, 0, 1, 0, 1]


def test_heartbeats_count_as_sound_and_empty_frames():
    lidar = Lidar(frames=0)
    lidar.send((SOUND, NAN))
    lidar.now += 400
    lidar.delivery.take_heartbeat(lidar.now * MS)
    assert (lidar.delivery.fault, lidar.delivery.frames_with_nan) == (None, 0)
    assert (lidar.left(lidar.delivery.silent_at), lidar.left(lidar.delivery.stop_at)) == (250, 500)


@pytest.mark.parametrize(
    ("rows", "after", "driven", "fault"),
    [(1, 400, 0.6, DeliveryFault.FROZEN), (1, 399, 9, None), (1, 9000, 0.5, None), (0, 9000, 9, None)],
)
@pytest.mark.parametrize("distance", [0, 70])
def test_objects_that_repeat_exactly_are_frozen_once_the_vehicle_has_moved(distance, rows, after, driven, fault):
    lidar = Lidar()
    lidar.send((SOUND,) * rows, digest=7, driven=distance)
    assert lidar.send((SOUND,) * rows, digest=7, driven=distance + driven, after=after) is fault


@pytest.mark.parametrize(
    ("frames", "gap", "frozen"), [(4, 100, True), (3, 100, False), (9, 199, True), (9, 200, False)]
)
def test_with_no_odometry_only_a_source_that_used_to_change_in_every_frame_can_freeze(frames, gap, frozen):
    lidar = Lidar(frames)
    lidar.send(digest=7, after=gap)
    assert (lidar.send(digest=7, after=400) is DeliveryFault.FROZEN) == frozen


def test_trust_is_certainty_times_reliability_and_an_empty_frame_does_not_restore_it():
    source, trusts = Lidar().source, []
    for uncertainty in (0.2, math.nan, 0.0):
        assert not source.take_checks(uncertainty, 0.5, ContentFault.NONE, False)
        trusts.append(source.trust)
    assert trusts == [0.4, 0.4, 0.5]


def test_a_fault_of_content_ends_the_trust_and_a_fault_of_delivery_is_named_before_it():
    lidar = Lidar()
    assert [lidar.source.take_checks(0.0, 1.0, ContentFault.BLIND, False) for _ in range(2)] == [True, False]
    lidar.source.update_health()
    assert (lidar.source.healthy, lidar.source.trust, lidar.source.reason[:5]) == (False, 0, "blind")
    lidar.delivery.fall_silent()
    assert lidar.source.reason.startswith("silent")


def test_the_lag_in_the_status_includes_the_clocks_offset():
    lidar = Lidar()
    lidar.stream.lag, lidar.stream.offset = 250 * MS, 3000 * MS
    assert lidar.source.status().lag == 3.25


def test_odometry_that_starts_while_a_source_repeats_itself_counts_from_zero():
    lidar = Lidar()
    lidar.send(digest=7)
    assert lidar.send(digest=7, after=400, driven=0.6) is DeliveryFault.FROZEN
