import signal
import sys
import time

from tests.ros.rig import FRAME, GIVE_UP, PATIENT, SECOND, START, Drive, nanoseconds, said
from uncertainty_monitor.status import Mode

#: The node, with a system clock that SIGUSR1 sets back by an hour.
STEPPED = """
import signal, time
from uncertainty_monitor.ros.monitor.node import main
real = time.time_ns
signal.signal(signal.SIGUSR1, lambda *_: setattr(time, "time_ns", lambda: real() - 3600 * 10**9))
main()
"""
#: The node, which tells at its end how many objects a full collection would skip, and how many it would visit.
COLLECTED = """
import gc
from uncertainty_monitor.ros.monitor.node import main
main()
print(gc.get_freeze_count(), len(gc.get_objects()))
"""


def test_without_a_clock_the_status_says_so_and_the_first_real_time_is_no_timeout(rig):
    drive = Drive(rig)
    drive.set_clock(0)
    rig.until(lambda: len(rig.statuses) > 5 and "/clock" in said(rig.status))
    assert (rig.status.mode, rig.status.ready) == (Mode.SAFE_STOP, False)

    drive.now = 1_800_000_000 * SECOND
    drive.until_mode(Mode.NOMINAL)
    assert not any(status.latched for status in rig.statuses)


def test_a_pause_is_reported_and_stops_nothing(rig):
    drive = Drive(rig)
    drive.until_mode(Mode.NOMINAL)
    since = len(rig.statuses)
    rig.until(lambda: sum("/clock has stood still" in said(status) for status in rig.statuses[since:]) > 20)

    assert drive.run(1).mode == Mode.NOMINAL
    assert all(status.mode != Mode.SAFE_STOP for status in rig.statuses[since:])


def test_a_bag_that_loops_starts_a_new_run_and_clocks_that_alternate_are_named(rig):
    drive = Drive(rig)
    drive.until_mode(Mode.NOMINAL)
    drive.run(2)
    drive.now = START
    assert not drive.until(lambda status: not status.ready).latched
    drive.until_mode(Mode.NOMINAL)

    for _ in range(10):
        drive.set_clock(drive.now + 500 * SECOND)
        drive.set_clock(drive.now - 500 * SECOND + FRAME)
    rig.until(lambda: any("two programs" in said(status) for status in rig.statuses))
    assert rig.status.mode == Mode.SAFE_STOP


def test_a_leap_of_decades_is_not_ticked_through(rig):
    drive = Drive(rig)
    drive.until_mode(Mode.NOMINAL)
    before = drive.now
    drive.now += 1_800_000_000 * SECOND
    drive.step()
    assert not [status for status in rig.statuses if before < nanoseconds(status.header.stamp) < drive.now]


def test_a_step_of_the_system_clock_shows_in_the_headers_faults_no_source_and_delays_no_stop(rig):
    drive = Drive(rig, *PATIENT, simulated=False, program=(sys.executable, "-c", STEPPED))
    drive.until_mode(Mode.NOMINAL)
    rig.monitor.send_signal(signal.SIGUSR1)
    rig.until(lambda: rig.status.header.stamp.sec < time.time() - 3000)
    since = len(rig.statuses)
    drive.offset = -3600 * SECOND
    drive.run(1.5)
    assert all(source.healthy for status in rig.statuses[since:] for source in status.sources)

    rig.until(lambda: rig.status.latched and rig.diagnostics[-1].header.stamp.sec < time.time() - 3000)
    assert rig.status.mode == Mode.SAFE_STOP
    assert 0 <= nanoseconds(rig.status.header.stamp) - nanoseconds(rig.status.details[0].since) + SECOND < 600 * SECOND


def test_a_node_that_is_paused_again_and_again_still_stops_for_dead_perception(rig):
    drive = Drive(rig, *PATIENT, "sources.lidar.stop_timeout:=1", "sources.stereo.stop_timeout:=1", simulated=False)
    drive.until_mode(Mode.NOMINAL)
    for _ in range(20):
        rig.monitor.send_signal(signal.SIGSTOP)
        rig.spin(0.3)
        rig.monitor.send_signal(signal.SIGCONT)
        rig.spin(0.1)
        if rig.status.latched:
            break
    assert (rig.status.latched, [source.healthy for source in rig.status.sources]) == (True, [False, False])


def test_stamps_from_an_old_bag_without_simulated_time_are_reported_as_an_offset(rig):
    drive = Drive(rig, *PATIENT, simulated=False)
    drive.offset = -86400 * SECOND
    status = drive.until(lambda status: all(source.healthy for source in status.sources))
    assert [round(source.lag, -2) for source in status.sources] == [86400, 86400]


def test_what_was_imported_is_kept_from_the_garbage_collector(rig):
    rig.start("sources.lidar.topic:=/lidar", program=(sys.executable, "-c", COLLECTED))
    rig.monitor.terminate()
    rig.monitor.wait(GIVE_UP)
    frozen, collectable = map(int, rig.output().split()[-2:])
    assert frozen > 10 * collectable
