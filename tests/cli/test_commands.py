import subprocess
import sys

import pytest
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tests.offline.recordings import full_disk, only_drive, read, real
from uncertainty_monitor import __version__
from uncertainty_monitor.config.params import dump
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.wire import layout_of


def test_the_version_is_shown(run):
    assert run("--version") == (0, f"uncertainty-monitor {__version__}\n", "")


def test_help_loads_nothing_heavy():
    script = "import sys, uncertainty_monitor.cli; print(*{'numpy', 'pydantic', 'rclpy', 'rosbags'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_init_then_replay_needs_no_editing(run, tmp_path):
    assert "Source lidar: /lidar/objects" in run("init drive.mcap --out found.yaml").out
    ran = run("replay drive.mcap --params found.yaml --out out")
    assert (ran.status, ran.err) == (0, "")
    assert "0 safe stops" in ran.out
    assert only_drive(tmp_path / "out")["mode_changes"][-1]["mode"] == "NOMINAL"


def test_init_on_a_full_disk_says_where_and_leaves_nothing_in_its_way(run, tmp_path):
    run("init drive.mcap --out compiled.yaml")  # So that numba has no cache to write.
    before = set(tmp_path.iterdir())
    with full_disk():
        ran = run("init drive.mcap --out found.yaml")
    assert set(tmp_path.iterdir()) == before
    assert (ran.status, ran.err) == (1, f"error: {tmp_path}: File too large\n")


def test_init_fills_an_empty_file(run, tmp_path):
    (tmp_path / "found.yaml").touch()
    assert run("init drive.mcap --out found.yaml").status == 0
    assert "/lidar/objects" in (tmp_path / "found.yaml").read_text()


def test_the_real_autoware_bag_goes_through_init_and_replay_with_no_stop(run, tmp_path):
    bag = real("autoware_detected_objects.db3")
    assert run("init --out found.yaml", bag).status == run("replay --params found.yaml --out out", bag).status == 0
    drive = only_drive(tmp_path / "out")
    assert (drive["became_ready"], drive["safe_stops"]) == (True, 0)
    sent, published = shapes(bag), shapes(tmp_path / "out" / bag.stem)
    assert list(published) == list(sent)
    assert sum(bool(footprint) for frame in sent.values() for *_, footprint in frame) == 228
    assert all(frame <= published[stamp] for stamp, frame in sent.items())


def shapes(bag):
    """By stamp, each Autoware object's place and polygon, as rosbags decodes them."""
    name, store = "autoware_perception_msgs/msg/DetectedObjects", get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(layout_of(name).text, name))
    messages = [store.deserialize_cdr(data, name) for topic, _, data in read(bag) if topic.endswith("/objects")]
    return {
        (message.header.stamp.sec, message.header.stamp.nanosec): {
            (
                each.kinematics.pose_with_covariance.pose.position.x,
                tuple((point.x, point.y, point.z) for point in each.shape.footprint.points),
            )
            for each in message.objects
        }
        for message in messages
    }


@pytest.mark.parametrize(
    ("line", "status", "problem"),
    [
        ("init drive.mcap --out params.yaml", 2, "params.yaml exists already"),
        ("init absent --out new.yaml", 2, "absent: there is no such bag"),
        ("replay drive.mcap --params absent.yaml --out out", 2, "absent.yaml: No such file"),
        ("replay drive.mcap --params drive.mcap --out out", 2, "drive.mcap: is not UTF-8 text"),
        ("replay params.yaml --params params.yaml --out out", 2, "neither MCAP nor SQLite"),
        ("replay drive.mcap --params params.yaml --out params.yaml", 2, "params.yaml is a file"),
        ("replay drive.mcap --params params.yaml --out params.yaml/out", 1, "params.yaml/out: Not a directory"),
    ],
)
def test_bad_input_gets_one_line(run, line, status, problem):
    ran = run(line)
    assert (ran.status, ran.out, ran.err.count("\n")) == (status, "", 1)
    assert problem in ran.err


def test_one_bad_bag_fails_the_command_after_the_others_are_done(run, tmp_path):
    ran = run("replay absent drive.mcap --params params.yaml --out out")
    assert (ran.status, ran.err) == (2, "error: absent: there is no such bag\n")
    assert only_drive(tmp_path / "out")["name"] == "drive"


def test_names_are_neither_markup_nor_escape_sequences(run, tmp_path):
    bag = (tmp_path / "drive.mcap").rename(tmp_path / "[red]\x1b[2J.mcap")
    (tmp_path / "params.yaml").write_text(dump(parse({"sources.[/bold].topic": "/lidar/objects"})), "utf-8")
    ran = run("replay --params params.yaml --out out", bag)
    assert ran.status == 0
    assert "[red]\\x1b[2J" in ran.out


def test_the_demo_hands_over_to_the_radar_and_then_slows_and_stops_in_fog(run, tmp_path):
    assert "simulated" in run("demo --out demo").out
    assert run("demo --out demo").status == 0
    with AnyReader([tmp_path / "demo/simulated_drive"]) as reader:
        messages = reader.messages(reader.topics["/uncertainty_monitor/status"].connections)
        at = {(time - reader.start_time) // 10**9: reader.deserialize(raw, c.msgtype) for c, time, raw in messages}
    assert [at[second].trusted_source for second in (4, 8)] == ["lidar", "radar"]
    changes = [change for change in only_drive(tmp_path / "demo")["mode_changes"] if change["time"] > 3]
    assert [change["mode"] for change in changes if change["time"] < 16] == ["DEFENSIVE", "NOMINAL"]
    assert [change["mode"] for change in changes if change["time"] >= 16] == ["DEFENSIVE", "SAFE_STOP"]
    assert "This drive is simulated" in (tmp_path / "demo/report.html").read_text("utf-8")
