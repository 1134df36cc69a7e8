import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.offline.recordings import contents

REPLAY = "replay drive.mcap --params params.yaml --out out --jobs 1"


def test_a_broken_expectation_exits_1_and_one_that_cannot_be_checked_exits_2(run):
    Path("expect.yaml").write_text("max_safe_stops: 0")
    assert run(f"{REPLAY} --expect expect.yaml").status == 0
    ran = run(f"{REPLAY} --expect expect.yaml --inject lidar:silent@1.5 --inject radar:nan@1.5")
    assert (ran.status, ran.err) == (1, "error: drive: max_safe_stops 0 broken: counted 1\n")
    assert "injected: lidar:silent@1.5 radar:nan@1.5" in ran.out
    assert 'failures="1"' in Path("out/junit.xml").read_text()
    Path("expect.yaml").write_text("stays: [{mode: NOMINAL, from: 50, to: 60}]")
    assert run(f"{REPLAY} --expect expect.yaml").status == 2


def test_an_earlier_runs_verdicts_never_stand_for_a_later_one(run):
    Path("expect.yaml").write_text("max_safe_stops: 0")
    run(f"{REPLAY} --expect expect.yaml")
    assert run(f"{REPLAY} --expect expect.yaml --inject lidar:nan@99").status == 2
    assert 'errors="1"' in Path("out/junit.xml").read_text()
    run(REPLAY)
    assert not Path("out/junit.xml").exists()


@pytest.mark.parametrize("name", ["summary.json", "report.html", "junit.xml", "drive/metadata.yaml"])
def test_edited_output_is_never_replaced(run, name):
    Path("expect.yaml").write_text("max_safe_stops: 0")
    run(f"{REPLAY} --expect expect.yaml")
    path = Path("out", name)
    path.write_text(path.read_text().replace("drive", "monday"))
    before = contents(Path("out"))
    assert f"{path} has been edited" in run(f"{REPLAY} --expect expect.yaml").err
    run(REPLAY)
    assert contents(Path("out"))[Path(name)] == before[Path(name)]


def test_output_that_is_only_formatted_anew_is_replaced(run):
    run(REPLAY)
    first, summary, report = contents(Path("out")), Path("out/summary.json"), Path("out/report.html")
    summary.write_text(json.dumps(json.loads(summary.read_text()), indent=4))
    report.write_bytes(report.read_bytes().replace(b"\n", b"\r\n"))
    assert run(REPLAY).status == 0
    assert contents(Path("out")) == first


def test_the_demo_replaces_no_replay_of_other_drives(run):
    run(REPLAY)
    before = contents(Path("out"))
    assert "is not the demo's" in run("demo --out out").err
    assert contents(Path("out")) == before


def test_another_tools_junit_is_left_alone(run):
    Path("out").mkdir()
    Path("out/junit.xml").write_text("mine")
    Path("expect.yaml").write_text("max_safe_stops: 0")
    assert (run(f"{REPLAY} --expect expect.yaml").status, run(REPLAY).status) == (2, 0)
    assert Path("out/junit.xml").read_text() == "mine"


def test_compare_runs_both_files_and_writes_the_firsts_bags(run):
    run(REPLAY)
    alone = contents(Path("out/drive"))
    Path("lidar.yaml").write_text("uncertainty_monitor: {ros__parameters: {sources.lidar.topic: /lidar/objects}}")
    ran = run(f"{REPLAY} --compare lidar.yaml")
    assert (ran.status, contents(Path("out/drive"))) == (0, alone)
    assert "drive, with lidar.yaml" in ran.out
    assert list(json.loads(Path("out/summary.json").read_text())["compared"]["bags"][0]["sources"]) == ["lidar"]
    assert "lidar.yaml" in Path("out/report.html").read_text()


def test_a_bag_that_fails_only_the_second_file_keeps_its_replay(run):
    Path("other.yaml").write_text("uncertainty_monitor: {ros__parameters: {sources.a.topic: /absent}}")
    ran = run(f"{REPLAY} --compare other.yaml")
    assert ran.status == 2
    assert ran.err.startswith("error: with other.yaml: drive.mcap: no messages on /absent")
    assert Path("out/drive").is_dir()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_a_killed_replay_leaves_no_hidden_folder_for_good(run, ending):
    script = f"""
import os
from uncertainty_monitor import cli
from uncertainty_monitor.offline.replay import job
job._compile_once = lambda: None
job.drive = lambda *_, **__: os.kill(os.getpid(), {ending.value})
cli.main()
"""
    status = subprocess.run([sys.executable, "-c", script, *REPLAY.split()], check=False).returncode
    assert status == (-ending if ending == signal.SIGKILL else 128 + ending)
    if ending == signal.SIGKILL:
        assert run(REPLAY).status == 0
    assert list(Path("out").glob(".*")) == []
