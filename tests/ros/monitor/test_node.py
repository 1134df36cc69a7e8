import shutil
import signal
import sys
import time
from itertools import groupby
from pathlib import Path

import pytest

from tests.ros.rig import GIVE_UP, NODE, PATIENT, Drive, MonitorStatus, UncertainDetections, nanoseconds, said
from uncertainty_monitor.status import Mode


def modes(statuses):
    return [mode for mode, _ in groupby(status.mode for status in statuses)]


def test_stated_uncertainty_alone_moves_the_trust_then_slows_then_stops(rig):
    drive = Drive(rig)
    trusted = drive.until_mode(Mode.NOMINAL).trusted_source
    (other,) = set(drive.sources) - {trusted}
    assert drive.run(2).trusted_source == trusted

    drive.epistemic[trusted] = 0.8
    assert drive.run(3).trusted_source == other
    assert rig.status.mode == Mode.NOMINAL

    since = len(rig.statuses)
    drive.epistemic[other] = 0.8
    stop = drive.until_mode(Mode.SAFE_STOP)
    assert modes(rig.statuses[since - 1 :]) == [Mode.NOMINAL, Mode.DEFENSIVE, Mode.SAFE_STOP]
    assert stop.speed_limit == 0


def test_a_stop_is_logged_with_its_cause_and_holds_until_a_reset_finds_the_fault_gone(rig):
    drive = Drive(rig)
    drive.until_mode(Mode.NOMINAL)
    drive.instead = {"lidar": None, "stereo": None}
    drive.until_mode(Mode.SAFE_STOP)
    stop = next(status for status in rig.statuses if status.latched)
    refusal = rig.reset()
    assert not refusal.success
    assert refusal.message
    assert f"SAFE_STOP: {stop.causes[0]}" in rig.output()

    drive.instead = {}
    held = drive.run(5)
    assert (held.mode, held.latched) == (Mode.SAFE_STOP, True)
    assert rig.reset().success
    drive.until_mode(Mode.NOMINAL)
    assert modes(rig.statuses)[-3:] == [Mode.SAFE_STOP, Mode.DEFENSIVE, Mode.NOMINAL]


def test_a_broken_message_counts_against_its_source_and_objects_keep_coming(rig):
    objects = rig.listen(UncertainDetections, f"{NODE}/objects")
    drive = Drive(rig)
    drive.until_mode(Mode.NOMINAL)
    drive.feed_until(lambda: objects)

    drive.instead["lidar"] = b"\x00\x01\x00\x00" + b"\xff" * 40
    lidar, stereo = drive.run(2).sources
    assert (lidar.healthy, stereo.healthy) == (False, True)
    assert lidar.invalid > 0 == stereo.invalid
    last = drive.now
    drive.feed_until(lambda: nanoseconds(objects[-1].header.stamp) > last)
    assert objects[-1].label == ["car"] * 3
    assert "Traceback" not in rig.output()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_clean_exit_publishes_safe_stop_last(rig, number):
    Drive(rig).until_mode(Mode.NOMINAL)
    rig.until(lambda: rig.diagnosed == "NOMINAL")
    rig.monitor.send_signal(number)
    assert rig.monitor.wait(GIVE_UP) == 0

    def gravest():
        return max(entry.level for entry in rig.diagnostics[-1].status)

    rig.until(lambda: rig.status.mode == MonitorStatus.SAFE_STOP and gravest() == b"\x02")
    rig.spin(0.2)
    assert modes(rig.statuses)[-2:] == [Mode.NOMINAL, Mode.SAFE_STOP]
    assert "Traceback" not in rig.output()


def test_a_stall_is_blamed_on_the_monitor_and_not_on_its_sources(rig):
    drive = Drive(rig, *PATIENT, simulated=False)
    drive.until_mode(Mode.NOMINAL)
    since = len(rig.statuses)

    rig.monitor.send_signal(signal.SIGSTOP)
    try:
        drive.run(2.2)
    finally:
        rig.monitor.send_signal(signal.SIGCONT)
    resumed = time.time_ns()
    drive.until(lambda _: any("the monitor itself" in said(status) for status in rig.statuses[since:]))
    drive.until(lambda status: nanoseconds(status.header.stamp) > resumed + 300_000_000)
    assert all(source.healthy for status in rig.statuses[since:] for source in status.sources)
    assert not rig.status.latched


def test_the_node_stays_under_300_mb_and_loads_nothing_of_the_command_line(rig):
    Drive(rig, cars=1000, program=(sys.executable, "-X", "importtime", shutil.which("monitor_node"))).run(2)
    peak_kb = Path(f"/proc/{rig.monitor.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    assert int(peak_kb) * 1024 < 300e6
    imported = {line.rpartition("|")[2].strip() for line in rig.output().splitlines()}
    assert "numba" in imported
    assert not imported & {"jinja2", "plotly", "rich", "torch", "typer"}
