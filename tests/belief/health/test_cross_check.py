"""A source whose messages are sound but whose content is wrong is named for what it suffers from, and no other is."""

import numpy as np
import pytest

from tests.belief.health.faults import (
    blamed,
    blind,
    drifting,
    flickering,
    ghosting,
    moved,
    short_sighted,
)
from tests.story import Drive, Sensor, camera
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode

ALL_ROUND = {"field_of_view": 360, "range": 80}


def busy_drive(sources):
    drive = Drive({name: Sensor() for name in ("lidar", "radar", "stereo")[:sources]})
    for ahead, left in ((10, 4.5), (24, -4.5), (36, 4.5), (48, -4.5), (-20, 4.5), (-35, -4.5)):
        drive.add_car(ahead, left, speed=drive.speed)
    return drive.run(2)


@pytest.mark.parametrize("sources", [2, 3])
@pytest.mark.parametrize(
    ("edit", "word", "seconds"),
    [
        (blind, "blind", 1),
        (short_sighted, "short-sighted", 1),
        (flickering(together=False), "flickering", 1.2),
        (flickering(together=True), "flickering", 1.2),
        (moved(1.5j), "offset", 1),
        (moved(1.5), "offset", 1),
        (moved(3j), "offset", 1),
        (moved(3), "offset", 1),
        (moved(degrees=3), "offset", 1),
        (drifting, "drifting", 5),
    ],
    ids=["blind", "short", "flicker", "blink", "1.5 left", "1.5 ahead", "3 left", "3 ahead", "turned", "drift"],
)
def test_a_fault_is_named_promptly_and_held_against_no_other_source(sources, edit, word, seconds):
    drive = busy_drive(sources)
    drive.sensors["lidar"].edit = edit
    assert drive.seconds_until(lambda status: blamed([status]), patience=5) <= seconds
    assert drive.source("lidar").reason.startswith(word)
    assert drive.run(3).source("lidar").reason.startswith(word)
    assert blamed(drive.statuses[20:]) == {"lidar"}
    assert len(drive.rows) == 6


def test_a_source_that_two_others_contradict_is_ghosting():
    drive = busy_drive(3)
    drive.sensors["lidar"].edit = ghosting
    assert drive.seconds_until(lambda status: blamed([status])) <= 1
    assert drive.run(3).source("lidar").reason.startswith("ghosting")
    assert blamed(drive.statuses[20:]) == {"lidar"}
    assert len(drive.rows) == 6


def test_two_sources_that_disagree_with_nothing_to_tell_them_apart_are_both_kept_and_the_vehicle_slows():
    drive = busy_drive(2)
    drive.sensors["lidar"].edit = ghosting
    drive.run(1)
    for _ in range(8):
        assert (len(drive.run(0.5).rows), drive.last.mode) == (9, Mode.DEFENSIVE)
    assert not blamed(drive.since(5))
    assert Cause.SOURCES_DISAGREE in drive.codes
    drive.sensors["lidar"].edit = None
    assert Cause.SOURCES_DISAGREE not in drive.run(5).codes


@pytest.mark.parametrize("shift", [2.5j, 8, 12j])
def test_two_sources_that_have_placed_everything_apart_from_the_start_slow_the_vehicle_and_do_not_stop_it(shift):
    drive = Drive({"lidar": Sensor(settings=ALL_ROUND), "radar": Sensor(edit=moved(shift), settings=ALL_ROUND)})
    for ahead, left in ((14, 5), (33, -7), (52, 5), (-18, -7), (-37, 5)):
        drive.add_car(ahead, left, speed=10)
    assert drive.run(3).modes_over(8) == {Mode.DEFENSIVE}
    assert Cause.SOURCES_DISAGREE in drive.codes
    assert not blamed(drive.since(8))
    assert all(
        np.hypot(drive.rows["x"] + drive.pose[0] - car.x, drive.rows["y"] - car.y).min() < 0.5 for car in drive.things
    )


def test_of_two_sources_the_one_that_loses_what_it_had_detected_is_blamed():
    drive = busy_drive(2)
    ids = drive.ids
    drive.sensors["lidar"].edit = lambda rows: rows[3:4]
    assert drive.run(2).ids == ids
    assert blamed(drive.since(2)) == {"lidar"}
    assert (drive.last.trusted_source, drive.last.mode) == ("radar", Mode.DEFENSIVE)


@pytest.mark.parametrize("sources", [1, 2, 3])
def test_scores_that_all_drift_together_disqualify_no_source(sources):
    drive = busy_drive(sources)
    for sensor in drive.sensors.values():
        sensor.edit = drifting
    assert not blamed(drive.run(6).since(6))
    assert drive.last.mode is not Mode.NOMINAL


def test_a_drifting_source_gets_its_vote_back_when_it_is_the_last():
    drive = busy_drive(2)
    drive.sensors["lidar"].score = 0.6
    assert drive.run(7).source("lidar").reason.startswith("drifting")
    drive.sensors["radar"].silent = True
    assert blamed(drive.run(1.5).since(1.1)) == {"radar"}
    assert len(drive.rows) == 6


@pytest.mark.parametrize("edit", [blind, short_sighted, moved(3j), ghosting, drifting])
def test_a_vote_is_earned_back_gradually(edit):
    drive = busy_drive(3)
    drive.sensors["lidar"].edit = edit
    drive.run(5).sensors["lidar"].edit = None
    assert 0.3 < drive.seconds_until(lambda status: not blamed([status])) < 5
    trust = [drive.run(0.2).source("lidar").trust for _ in range(15)]
    assert trust == pytest.approx(sorted(trust), abs=0.01)
    assert trust[-1] > 0.95


def test_an_empty_road_clears_a_blind_source_within_five_seconds_while_another_source_watches():
    drive = busy_drive(3)
    drive.blind("lidar")
    drive.run(2).things.clear()
    assert 1 < drive.seconds_until(lambda status: not blamed([status])) <= 5


@pytest.mark.parametrize("other", [Sensor, camera], ids=["radar", "camera"])
def test_a_blind_source_stays_failed_while_another_sees_objects(other):
    drive = Drive({"lidar": Sensor(), "other": other()})
    drive.add_traffic()
    drive.run(3).blind("lidar")
    assert not any(status.sources[0].healthy for status in drive.run(14).since(12))


def rig_with_twins():
    return {
        "first": Sensor(settings=ALL_ROUND | {"sensor": "lidar"}),
        "second": Sensor(settings=ALL_ROUND | {"sensor": "lidar"}),
        "radar": Sensor(settings=ALL_ROUND),
    }


def test_two_sources_on_one_sensor_do_not_outvote_what_a_third_is_sure_of():
    drive = Drive(rig_with_twins())
    drive.add_traffic()
    drive.run(2)
    for ahead, left in ((20, 0), (-20, 5), (-15, -8)):
        drive.add_car(ahead, left, speed=10, only=("radar",))
    assert (len(drive.run(3).rows), drive.last.mode) == (7, Mode.DEFENSIVE)
    assert not blamed(drive.since(3))


@pytest.mark.parametrize("edit", [blind, moved(1.5j), moved(3j), ghosting])
def test_two_sources_that_fail_with_their_sensor_do_not_put_the_blame_on_a_third(edit):
    drive = Drive(rig_with_twins())
    drive.add_traffic()
    drive.run(2).sensors["first"].edit = drive.sensors["second"].edit = edit
    assert "radar" not in blamed(drive.run(4).since(4))


def radar_returns(rows):
    """Points on the near side of each vehicle."""
    rows = rows[rows["length"] > 1]
    nearer = 1 - 1 / np.hypot(rows["x"], rows["y"])
    rows["x"], rows["y"] = rows["x"] * nearer, rows["y"] * nearer
    rows["length"] = rows["width"] = rows["height"] = 0.3
    return rows


@pytest.mark.parametrize("third", [None, Sensor(), camera()], ids=["of two", "of three", "with a camera"])
@pytest.mark.parametrize(
    "unlike",
    [
        Sensor(edit=radar_returns, noise=0.15),
        Sensor(edit=radar_returns, noise=0.15, rate=13, phase=0.017, view=90),
        Sensor(reach=25),
        Sensor(reach=150),
        Sensor(noise=0.5),
    ],
    ids=["radar", "front radar", "near", "far", "noisy"],
)
def test_a_sound_but_unlike_source_is_never_blamed(unlike, third):
    drive = Drive({"lidar": Sensor(), "other": unlike} | ({"third": third} if third else {}))
    for place in range(-40, 400, 17):
        drive.add_car(place, left=4.5 if place % 2 else -4.5)
        drive.add_pedestrian(place + 8, left=-7 if place % 2 else 7)
    assert not blamed(drive.run(20).since(19))
    assert np.mean([status.mode is Mode.NOMINAL for status in drive.since(19)]) > 0.9


def test_a_source_that_reports_only_clutter_does_not_vouch_for_a_foggy_scene():
    def dim(rows):
        rows["score"] *= 0.45
        return rows

    drive = Drive({"lidar": Sensor(), "radar": Sensor(), "stereo": Sensor(settings={"classes": ["pedestrian"]})})
    for car in drive.add_traffic():
        car.only = ("lidar", "radar")
    drive.add_pedestrian(30, 20, speed=10, only=("stereo",), scores={"stereo": 0.1})
    drive.run(3).sensors["lidar"].edit = drive.sensors["radar"].edit = dim
    assert drive.run(3).last.mode is Mode.SAFE_STOP
