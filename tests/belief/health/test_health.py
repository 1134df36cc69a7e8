"""Sources that are silent, late, invalid or frozen, and clocks as users have them."""

from itertools import count

import numpy as np
import pytest

from tests.belief.health.faults import frozen
from tests.story import SECOND, SOLID, START, Drive, Sensor, camera, twist
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode


@pytest.fixture
def drive():
    drive = Drive()
    drive.add_traffic()
    return drive.run(2.08)


def unhealthy(name):
    return lambda status: any(source.name == name and not source.healthy for source in status.sources)


def setting(column, value, rows=slice(None)):
    def edit(detections):
        detections[column][rows] = value
        return detections

    return edit


def test_silence_shows_two_and_a_half_periods_after_the_last_message(drive):
    drive.sensors["radar"].silent = True
    assert drive.seconds_until(unhealthy("radar")) == pytest.approx(0.25 - 0.02)
    drive.monitor.explain_silence("/radar", "has no publisher")
    assert drive.run(0.1).source("radar").reason == "silent: /radar has no publisher"
    assert (drive.codes, drive.detail(Cause.SOURCE_UNHEALTHY).source) == (
        [Cause.NO_SECOND_OPINION, Cause.SOURCE_UNHEALTHY],
        "radar",
    )
    assert drive.last.mode is Mode.DEFENSIVE


def test_a_slow_source_is_given_its_own_periods():
    drive = Drive({"lidar": Sensor(rate=2)}).run(5.1)
    assert drive.last.mode is Mode.NOMINAL
    drive.sensors["lidar"].silent = True
    assert drive.seconds_until(lambda status: status.mode is Mode.SAFE_STOP) == pytest.approx(2.5 - 0.06)


def test_a_steady_lag_and_one_lost_frame_are_healthy():
    drive = Drive({"lidar": Sensor(lag=0.4)}).run(3.05)
    drive.sensors["lidar"].silent = True
    drive.run(0.1).sensors["lidar"].silent = False
    assert {status.mode for status in drive.run(2).since(3)} == {Mode.NOMINAL}
    assert drive.source("lidar").lag == pytest.approx(0.4)


def test_a_backlog_that_grows_slowly_never_becomes_usual(drive):
    for _ in range(300):
        drive.sensors["radar"].lag += 0.005
        drive.run(0.1)
    assert drive.source("radar").reason.startswith("late")


def test_stamps_that_turn_old_are_late(drive):
    drive.sensors["radar"].clock_offset = -2
    assert drive.run(5).source("radar").reason.startswith("late")


@pytest.mark.parametrize("offset", [37, -3600, -START / SECOND + 50])
@pytest.mark.parametrize("together", [False, True])
def test_another_clock_is_reported_and_does_no_harm(offset, together):
    drive = Drive({"lidar": Sensor(clock_offset=offset * together), "radar": Sensor(clock_offset=offset)})
    drive.add_traffic()
    assert drive.run(3).last.mode is Mode.NOMINAL
    assert drive.source("radar").lag == pytest.approx(0.04 - offset, abs=0.01)
    assert len(drive.rows) == 4
    assert ("lidar", drive.frames[-1][1].stamp) in drive.sent


def test_a_stamp_slightly_ahead_of_the_clock_is_fine_and_is_kept():
    drive = Drive({"lidar": Sensor(clock_offset=0.06), "radar": Sensor()})
    drive.add_traffic()
    assert drive.run(3).last.mode is Mode.NOMINAL
    assert drive.source("lidar").lag == pytest.approx(-0.02)
    assert len(drive.rows) == 4
    assert ("lidar", drive.frames[-1][1].stamp) in drive.sent


def test_stamps_that_were_never_set_are_replaced_by_arrival():
    drive = Drive({"lidar": Sensor(corrupt=lambda data: data[:4] + bytes(8) + data[12:])})
    assert drive.run(2).last.mode is Mode.NOMINAL
    assert drive.frames[-1][0] == drive.frames[-1][1].stamp


def test_a_stamp_that_stops_is_a_fault(drive):
    stamp = drive.frames[-1][1].data[4:12]
    drive.sensors["radar"].corrupt = lambda data: data[:4] + stamp + data[12:]
    assert "stamp does not advance" in drive.run(0.2).source("radar").reason
    assert not drive.run(20).source("radar").healthy


@pytest.mark.parametrize("step", [-3600, -0.6, 0.6, 3600])
def test_a_step_of_the_system_clock_blames_no_source(drive, step):
    drive.monitor.clock_stepped(step)
    for sensor in drive.sensors.values():
        sensor.clock_offset = step
    assert {status.mode for status in drive.run(2).since(2)} == {Mode.NOMINAL}


@pytest.mark.parametrize(
    ("edit", "words"),
    [(setting("x", np.nan), "NaN"), (setting("length", 0), "size of zero"), (setting("score", 87), "outside 0 to 1")],
)
def test_a_frame_of_defects_is_invalid_at_once(drive, edit, words):
    drive.sensors["radar"].edit = edit
    radar = drive.run(0.1).source("radar")
    assert (radar.healthy, radar.invalid) == (False, 4)
    assert words in radar.reason
    assert len(drive.rows) == 4


@pytest.mark.parametrize(("edit", "kept"), [(setting("x", np.nan, 0), 3), (setting("score", 87, 0), 4)])
def test_one_defect_is_counted_and_costs_no_sound_object(edit, kept):
    drive = Drive({"lidar": Sensor(type_name=SOLID)}).run(2.08)
    drive.add_traffic()
    drive.sensors["lidar"].edit = edit
    lidar = drive.run(0.1).source("lidar")
    assert (lidar.healthy, lidar.invalid, len(drive.rows)) == (True, 1, kept)
    assert 0 < drive.rows["score"].min() <= drive.rows["score"].max() <= 1


def test_one_broken_message_from_a_lone_source_latches_nothing():
    drive = Drive({"lidar": Sensor()}).run(2)
    drive.send("/lidar", b"\x00\x01\x00\x00junk")
    assert drive.last.mode is Mode.DEFENSIVE
    assert drive.run(2).last.mode is Mode.NOMINAL
    assert drive.source("lidar").invalid == 1


def test_a_lone_source_that_keeps_breaking_stops_the_vehicle():
    drive = Drive({"lidar": Sensor()}).run(2)
    for _ in range(10):
        drive.run(0.3).send("/lidar", b"")
    assert drive.last.mode is Mode.SAFE_STOP


@pytest.mark.parametrize("ego", [True, False])
def test_a_source_that_repeats_itself_is_frozen(ego):
    drive = Drive(ego=ego)
    drive.add_traffic()
    drive.run(2).sensors["radar"].edit = frozen()
    assert drive.seconds_until(unhealthy("radar")) < 0.7
    assert drive.source("radar").reason.startswith("frozen")


@pytest.mark.parametrize("ego", [True, False])
def test_a_noiseless_source_may_repeat_itself_at_rest(ego):
    drive = Drive({"lidar": Sensor(noise=0)}, speed=0.0, ego=ego)
    drive.add_traffic()
    assert drive.run(5).last.mode is Mode.NOMINAL


def test_impossible_motion_does_not_count_as_motion(drive):
    drive.ego_silent = True
    for _ in range(7):
        drive.run(0.1).send("/ego", twist(drive.now, 1e6))
    assert drive.run(0.05).codes == [Cause.EGO_STALE]
    assert "/ego sends malformed or impossible figures" in drive.causes


def test_the_monitors_own_stall_is_not_the_sensors_fault(drive):
    drive.stall(1.5)
    assert all(source.healthy for status in drive.run(0.1).since(2) for source in status.sources)
    assert drive.codes == [Cause.MONITOR_STALLED]
    assert drive.run(2).last.mode is Mode.NOMINAL


def test_no_clock_is_named_and_is_no_timeout():
    drive = Drive(start=False)
    drive.monitor.clock_stopped(1)
    assert (drive.last.mode, drive.last.ready) == (Mode.SAFE_STOP, False)
    assert Cause.NO_CLOCK in drive.codes
    assert drive.run(2).last.mode is Mode.NOMINAL


def test_a_paused_clock_is_reported_and_stops_nothing(drive):
    drive.monitor.clock_stopped(5)
    assert (drive.last.mode, drive.codes) == (Mode.NOMINAL, [Cause.CLOCK_STOPPED])
    assert drive.run(0.1).last.causes == ()


def test_a_clock_that_goes_back_starts_a_new_run(drive):
    drive.monitor.tick(START)
    assert not drive.last.ready
    assert Cause.NEW_RUN in drive.codes


def test_two_clocks_are_named(drive):
    for turn in range(4):
        drive.monitor.tick(START + turn + turn % 2 * 500 * SECOND)
    assert drive.last.mode is Mode.SAFE_STOP
    assert Cause.TWO_CLOCKS in drive.codes


@pytest.mark.parametrize("lag", [1.1, 1.9, 9.5])
@pytest.mark.parametrize("by", ["lag", "clock_offset"])
def test_data_that_has_been_too_old_from_the_start_is_late_and_the_vehicle_may_not_move(lag, by):
    drive = Drive({"lidar": Sensor(**{by: lag if by == "lag" else -lag})})
    drive.add_traffic()
    assert drive.modes_over(lag + 4) == {Mode.SAFE_STOP}
    assert drive.source("lidar").reason.startswith("late")


def dropping(sensor, kept):
    """Of every ten frames, only those with these numbers arrive."""
    numbers = count()

    def edit(rows):
        return rows if next(numbers) % 10 in kept else rows[:0]

    sensor.mute_when_empty, sensor.edit = True, edit
    return sensor


@pytest.mark.parametrize("beside", [{}, {"camera": camera(rate=20)}], ids=["alone", "beside a camera"])
@pytest.mark.parametrize(
    ("lidar", "share"),
    [
        (lambda: Sensor(burst=3), 1),
        (lambda: Sensor(burst=5), 1),
        (lambda: Sensor(burst=8), 1),
        (lambda: dropping(Sensor(), {0, 1, 3, 4, 5, 7, 8}), 0.7),
        (lambda: dropping(Sensor(), {0, 1, 2, 3, 4, 5, 6}), 0.7),
    ],
    ids=["bursts of 3", "bursts of 5", "bursts of 8", "single drops", "three drops in a row"],
)
def test_a_lidar_that_bursts_or_drops_frames_supplies_its_objects_and_latches_no_stop(lidar, share, beside):
    drive = Drive({"lidar": lidar()} | beside, speed=5.0)
    drive.add_traffic()
    drive.run(12)
    assert sum(len(frame.rows) == 4 for _, frame in drive.frames) >= 0.9 * share * 120
    assert not drive.last.latched
    assert Mode.SAFE_STOP not in drive.modes_over(5)
