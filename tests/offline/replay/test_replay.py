import json
import struct
from dataclasses import replace
from itertools import dropwhile

import pytest
from rosbags.highlevel import AnyReader

from tests.offline.recordings import (
    CDR,
    CLEAR,
    SECOND,
    START,
    chatter,
    clock,
    contents,
    read,
    simulated,
    write_mcap,
)
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.replay.run import replay
from uncertainty_monitor.offline.simulate import LIDAR, RADAR

CONFIG = CLEAR.config()
LIDAR_ALONE = parse({"sources.lidar.topic": LIDAR.topic})


@pytest.fixture
def bag(tmp_path):
    return write_mcap(tmp_path / "drive.mcap", simulated())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def summary_of(tmp_path, out):
    def replayed(messages, config=CONFIG):
        assert not replay([write_mcap(tmp_path / "drive.mcap", messages)], config, out).failures
        return json.loads((out / "summary.json").read_text())["bags"][0]

    return replayed


def modes(summary):
    """From the first NOMINAL on, which is when the start-up is over."""
    return list(dropwhile(lambda mode: mode != "NOMINAL", (change["mode"] for change in summary["mode_changes"])))


def test_the_output_bag_holds_what_the_node_would_publish_and_nothing_after_the_end(bag, out):
    replay([bag], CONFIG, out)
    with AnyReader([out / "drive"]) as reader:
        assert set(reader.topics) == {"/uncertainty_monitor/status", "/uncertainty_monitor/objects", "/diagnostics"}
        logged = [(c.topic, time, reader.deserialize(raw, c.msgtype)) for c, time, raw in reader.messages()]
    statuses = [(time, message) for topic, time, message in logged if topic.endswith("status")]
    assert len(statuses) >= 20 * CLEAR.seconds
    assert all(time == message.header.stamp.sec * SECOND + message.header.stamp.nanosec for time, message in statuses)
    assert (statuses[0][1].ready, statuses[-1][1].mode) == (False, 0)
    assert logged[-1][1] <= read(bag)[-1][1]


def test_the_same_bag_gives_the_same_output(bag, out):
    replay([bag], CONFIG, out)
    first = contents(out)
    replay([bag], CONFIG, out)
    assert contents(out) == first


def test_each_stop_is_counted_and_then_reset(summary_of):
    def dark(arrival):
        return 2 <= (arrival - START) / SECOND % 8 < 3

    summary = summary_of([m for m in simulated(replace(CLEAR, seconds=16)) if m[0] == "/odom" or not dark(m[1])])
    assert summary["safe_stops"] == 2
    assert modes(summary)[-1] == "NOMINAL"
    assert all(change["causes"] for change in summary["mode_changes"] if change["mode"] != "NOMINAL")


def test_a_lone_source_that_dies_while_the_recording_goes_on_is_a_stop(summary_of):
    assert summary_of(simulated() + chatter(50), LIDAR_ALONE)["safe_stops"] == 1


def test_a_bag_cut_short_is_partial_and_its_end_is_no_fault(tmp_path, out):
    path = write_mcap(tmp_path / "drive.mcap", simulated(), chunk_size=20_000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    ((_, summary),) = replay([path], CONFIG, out).replayed
    assert summary["partial"]
    assert modes(summary) == ["NOMINAL"]


def test_a_slow_simulators_bag_is_judged_on_its_clock(summary_of):
    recorded = [("/odom", 0, simulated()[0][2])]
    for topic, time, data in simulated():
        wall = 2 * START + 10 * (time - START)
        recorded += [clock(wall, time), (topic, wall, data)]
    summary = summary_of(recorded)
    assert summary["duration"] == pytest.approx(CLEAR.seconds, abs=0.1)
    assert modes(summary) == ["NOMINAL"]


def test_a_clock_that_jumps_by_decades_is_not_ticked_through(summary_of):
    at_boot = CDR + struct.pack("<iI", 5, 0) + simulated()[0][2][12:]
    summary = summary_of([("/odom", 5 * SECOND, at_boot), *simulated(replace(CLEAR, seconds=5))])
    assert summary["duration"] < 60
    assert modes(summary)[-1] == "NOMINAL"


def test_relative_topics_are_in_the_root_namespace(summary_of):
    assert modes(summary_of(simulated(), parse({"sources.a.topic": "lidar/objects", "ego.topic": "odom"}))) == [
        "NOMINAL"
    ]


def test_a_broken_message_is_counted_against_its_source(summary_of):
    sources = summary_of([*simulated(), (RADAR.topic, START + 2 * SECOND, CDR + b"broken")])["sources"]
    assert (sources["lidar"]["invalid"], sources["radar"]["invalid"]) == (0, 1)


@pytest.mark.parametrize(
    ("parameters", "problem"),
    [
        ({"sources.a.topic": "/camera"}, "no messages on /camera. The bag's topics are: /lidar/objects (vision_msgs"),
        ({"sources.a.topic": "/odom"}, "nav_msgs/msg/Odometry"),
        ({"sources.a.topic": "/lidar/objects", "sources.b.topic": "lidar/objects"}, "lidar/objects"),
    ],
)
def test_topics_that_do_not_suit_give_an_error_and_no_report(bag, out, parameters, problem):
    (failure,) = replay([bag], parse(parameters), out).failures
    assert problem in failure
    assert not contents(out)


def test_an_older_layout_with_no_definition_is_not_decoded(tmp_path, out):
    header = struct.pack("<iII4s", 1, 0, 4, b"map")
    older = CDR + header + struct.pack("<I", 1) + header + b"\xff" * 64
    path = write_mcap(tmp_path / "foxy.mcap", [(LIDAR.topic, START + n, older) for n in range(9)], definitions=False)
    (failure,) = replay([path], LIDAR_ALONE, out).failures
    assert "older layout" in failure


def test_bags_with_one_stem_do_not_collide_and_a_bad_one_loses_none(bag, tmp_path, out):
    others = [write_mcap(tmp_path / name, simulated()) for name in ("again/drive.mcap", "drive-2.mcap")]
    replay([bag, tmp_path / "absent", *others], CONFIG, out, jobs=1)
    summary = json.loads((out / "summary.json").read_text())
    assert [entry["name"] for entry in summary["bags"]] == ["drive", "drive-3", "drive-2"]
    assert summary["failures"] == [f"{tmp_path / 'absent'}: there is no such bag"]
    assert {path.name for path in out.iterdir()} == {"drive", "drive-2", "drive-3", "summary.json", "report.html"}


def test_a_failed_or_interrupted_run_leaves_the_earlier_one(bag, out):
    def interrupt(*_):
        raise KeyboardInterrupt

    replay([bag], CONFIG, out)
    earlier = contents(out)
    assert replay([bag], parse({"sources.a.topic": "/absent"}), out).failures
    with pytest.raises(KeyboardInterrupt):
        replay([bag], LIDAR_ALONE, out, interrupt)
    assert contents(out) == earlier


@pytest.mark.parametrize("theirs", ["summary.json", "report.html", "drive/metadata.yaml", "drive/notes.txt"])
def test_what_is_not_a_replays_output_is_never_replaced(bag, out, theirs):
    replay([bag], CONFIG, out)
    (out / theirs).write_text("mine")
    before = contents(out)
    with pytest.raises(InputError, match="not just an earlier replay's output"):
        replay([bag], CONFIG, out)
    assert contents(out) == before


@pytest.mark.parametrize("theirs", ["summary.json", "drive/notes.txt"])
def test_what_is_edited_or_added_during_a_run_is_not_replaced(bag, out, theirs):
    replay([bag], CONFIG, out)
    with pytest.raises(InputError, match="has been edited"):
        replay([bag], CONFIG, out, lambda *_: (out / theirs).write_text("mine"))
    assert (out / theirs).read_text() == "mine"


@pytest.mark.parametrize("destination", ["out", "out/drive", "out/drive/inner"])
def test_an_input_is_never_written_over_or_into_even_if_it_is_a_replays_output(bag, out, tmp_path, destination):
    replay([bag], CONFIG, out)
    with pytest.raises(InputError, match="into or over the bag"):
        replay([out / "drive"], CONFIG, tmp_path / destination)
