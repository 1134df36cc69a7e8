import json
from dataclasses import replace
from pathlib import Path

import pytest
from mcap.reader import make_reader

from tests.offline.recordings import (
    CLEAR,
    SECOND,
    chatter,
    clock,
    contents,
    edit_json,
    layout_for,
    read,
    simulated,
    write_mcap,
)
from tests.wire.examples import FIRST_STATUS, STATUS, as_first_recorded
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.bags.writer import BagWriter
from uncertainty_monitor.offline.simulate import LIDAR, RADAR
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import NOMINAL, Status
from uncertainty_monitor.wire import layout_of

MINE = "mine --params params.yaml --out clips --jobs 1"


@pytest.fixture(scope="module")
def outage():
    """Twelve seconds, in the eighth of which both sources are silent, and a topic that the monitor does not read."""
    messages = simulated(replace(CLEAR, seconds=12))
    start = messages[0][1]
    kept = [m for m in messages if m[0] not in (LIDAR.topic, RADAR.topic) or (m[1] - start) // SECOND != 7]
    return sorted(kept + chatter(120, start), key=lambda message: message[1])


def index():
    return json.loads(Path("clips/index.json").read_text())


def test_a_stop_is_cut_out_within_the_budget_with_every_topic_and_it_replays(run, outage):
    write_mcap(Path("outage.mcap"), outage)
    assert run(MINE, "outage.mcap").status == 0
    (clip,) = index()["clips"]
    folder = Path("clips", clip["name"])
    assert clip["trigger"] == "safe_stop"
    assert Cause.PERCEPTION_LOST.text in json.loads((folder / "cause.json").read_text())["cause"]
    assert 2 < clip["seconds"] <= 12 / 5
    assert sorted(read(folder)) == sorted(m for m in outage if clip["start_ns"] <= m[1] <= clip["end_ns"])
    with next(folder.glob("*.mcap")).open("rb") as file:
        assert len(list(make_reader(file, validate_crcs=True).iter_messages())) == len(read(folder))
    assert run("replay --params params.yaml --out replayed", folder).status == 0


def test_a_recording_with_the_first_versions_status_is_mined_as_it_is_and_its_clip_replays(run, outage):
    first, topic = layout_of(STATUS, FIRST_STATUS), "/uncertainty_monitor/status"
    status = as_first_recorded(Status(1, NOMINAL, True, False, 0.0, 1.0, "lidar", (), ()))
    with BagWriter(Path("recorded")) as bag:
        channels = {name: bag.add_topic(name, layout_for(name)) for name in sorted({m[0] for m in outage})}
        statuses = bag.add_topic(topic, first)
        for name, time, data in outage:
            bag.write(channels[name], time, data)
            bag.write(statuses, time, status)
    assert run(MINE, "recorded").status == 0
    folder = Path("clips", index()["clips"][0]["name"])
    with Bag(folder) as clip:
        assert layout_of(STATUS, clip.topics[topic].definition) == first
        assert {data for _, _, data in clip.messages([topic])} == {status}
    assert run("replay --params params.yaml --out replayed", folder).status == 0


def test_an_uneventful_drive_gives_no_clips(run):
    assert run(MINE, "drive.mcap").status == 0
    assert index()["clips"] == []


def test_the_same_scene_is_kept_once_and_a_bad_bag_costs_only_itself(run, outage):
    bags = [write_mcap(Path(name), outage) for name in ("monday.mcap", "tuesday.mcap")]
    ran = run(MINE, "--budget", 1, *bags, "missing")
    assert (ran.status, len(index()["clips"])) == (2, 1)
    assert index()["near_duplicates"]
    assert "missing" in ran.err


def test_a_clip_comes_from_the_right_lap_of_a_clock_that_goes_back(run, outage):
    laps = [*simulated(replace(CLEAR, seconds=12)), *outage]
    timed = [
        each for n, (topic, time, data) in enumerate(laps, 1) for each in (clock(2 * n, time), (topic, 2 * n + 1, data))
    ]
    assert run(MINE, write_mcap(Path("looped.mcap"), timed)).status == 0
    (clip,) = [each for each in index()["clips"] if each["trigger"] == "safe_stop"]
    cut = [message for message in read(Path("clips", clip["name"])) if message[0] != "/clock"]
    assert sorted(cut) == sorted(m for m in outage if clip["start_ns"] <= m[1] <= clip["end_ns"])


def test_a_second_run_replaces_its_own_clips_and_nothing_else(run, outage):
    write_mcap(Path("outage.mcap"), outage)
    assert run(MINE, "outage.mcap").status == run(MINE, "outage.mcap").status == 0
    assert "holds clips of" in run(MINE, "drive.mcap").err
    Path("clips", index()["clips"][0]["name"], "labels.txt").write_text("mine")
    before = contents(Path("clips"))
    assert "has been edited" in run(MINE, "outage.mcap").err
    assert contents(Path("clips")) == before


@pytest.mark.parametrize(
    ("files", "older", "changes"),
    [
        ("*/cause.json", False, {"cause": "a cyclist"}),
        ("*/cause.json", True, {"score": 99}),
        ("index.json", False, {"reviewed": True}),
    ],
)
def test_a_second_run_replaces_nothing_once_a_file_is_edited(run, outage, files, older, changes):
    run(MINE, write_mcap(Path("outage.mcap"), outage))
    for path in Path("clips").rglob("*.json") if older else ():
        edit_json(path, "checksum")
    edit_json(next(Path("clips").glob(files)), **changes)
    before = contents(Path("clips"))
    ran = run(MINE, "outage.mcap")
    assert contents(Path("clips")) == before
    assert (ran.status, "has been edited" in ran.err) == (2, True)


def test_an_edited_clip_outlasts_a_run_that_no_longer_picks_it(run, outage):
    run(MINE, write_mcap(Path("outage.mcap"), outage))
    edit_json(cause := next(Path("clips").glob("*/cause.json")), label="a cyclist")
    assert run(MINE, "outage.mcap", "--budget", 0.01).status == 0
    assert index()["clips"] == []
    assert "a cyclist" in cause.read_text()


def test_clips_from_before_the_checksums_are_still_replaced(run, outage):
    run(MINE, write_mcap(Path("outage.mcap"), outage))
    first = contents(Path("clips"))
    for path in Path("clips").rglob("*.json"):
        edit_json(path, "checksum")
    assert run(MINE, "outage.mcap").status == 0
    assert contents(Path("clips")) == first


def test_a_bad_budget_or_recorder_parameter_gets_one_line(run):
    assert "--budget is 20" in run(MINE, "drive.mcap", "--budget", 20).err
    with Path("params.yaml").open("a", encoding="utf-8") as file:
        file.write("uncertainty_recorder:\n  ros__parameters:\n    triggers: {flickr: 1}\n")
    assert "Did you mean triggers.flicker?" in run(MINE, "drive.mcap").err
