import re
from pathlib import Path

import numpy as np
import pytest

from tests.story import OPTICAL, SECOND, SOLID, START, UNCERTAIN, Drive, Sensor, camera, transforms, twist
from tests.wire.examples import encode, layout, vision
from uncertainty_monitor.belief.frames import TfBuffer
from uncertainty_monitor.config import limits, params
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.detections import DETECTION, Label
from uncertainty_monitor.errors import InputError, LimitError
from uncertainty_monitor.motion import Transform
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.wire import ObjectReader, ObjectWriter, layout_of


def field_of(count, spacing=3.0, size=1.0):
    rows = np.zeros(count, DETECTION)
    rows["x"], rows["y"] = np.divmod(np.arange(count), 70)
    rows["x"], rows["y"] = 20 + spacing * rows["x"], 20 + spacing * rows["y"]
    rows["length"] = rows["width"] = rows["height"] = size
    rows["score"], rows["label"], rows["source"] = 0.95, Label.CAR, -1
    return rows


def reason_for(edit, sensor=Sensor, **settings):
    drive = Drive({"lidar": Sensor(), "other": sensor(edit=edit, **settings)}, speed=0.0).run(0.7)
    assert drive.source("lidar").healthy
    assert (drive.source("other").invalid > 0) != drive.source("other").healthy
    return drive.source("other").reason


def test_the_page_gives_every_limit():
    page = (Path(__file__).parents[2] / "docs/reference/limits.md").read_text("utf-8")
    cells = re.findall(r"^\|[^|]+\| (\d[^|]*) \|", page, re.MULTILINE)
    stated = re.findall(r"(\d[\d,]*)( MB)?", " ".join(cells))
    figures = [int(figure.replace(",", "")) * (limits.MEGABYTE if unit else 1) for figure, unit in stated]
    assert sorted(figures) == sorted(value for name, value in vars(limits).items() if name.startswith("MAX_"))


@pytest.mark.parametrize("type_name", [SOLID, UNCERTAIN, "autoware_perception_msgs/msg/DetectedObjects"])
def test_one_object_too_many_refuses_the_message(type_name):
    writer, reader = ObjectWriter(layout_of(type_name)), ObjectReader(layout_of(type_name))
    with pytest.raises(LimitError, match="more than 5,000 objects"):
        reader.read(writer.write(START, "map", False, field_of(limits.MAX_OBJECTS + 1)))
    assert len(reader.read(writer.write(START, "map", False, field_of(limits.MAX_OBJECTS))).rows) == limits.MAX_OBJECTS


@pytest.mark.parametrize(
    ("message", "limit", "reason"),
    [
        (lambda count: vision(*[("car", 0.5)] * count), limits.MAX_HYPOTHESES, "more than 2,000 hypotheses"),
        (lambda count: vision(("c" * count, 0.5)), limits.MAX_TEXT, "string of more than 1,000 bytes"),
    ],
)
def test_hypotheses_and_strings_are_read_up_to_their_limit(message, limit, reason):
    reader = ObjectReader(layout(SOLID))
    assert len(reader.read(encode(message(limit))).rows) == 1
    with pytest.raises(LimitError, match=reason):
        reader.read(encode(message(limit + 1)))


def test_a_huge_message_counts_against_its_source():
    drive = Drive().run(1)
    drive.send("/radar", drive.message("radar").ljust(limits.MAX_MESSAGE_BYTES + 1))
    assert drive.source("radar").invalid == 1
    assert "more than 64 MB" in drive.source("radar").reason


def test_a_huge_message_of_motion_is_named_in_the_status():
    drive = Drive().run(1)
    drive.send("/ego", twist(drive.now, 0.0).ljust(limits.MAX_OTHER_BYTES + 1))
    assert Cause.PAST_A_LIMIT in drive.run(0.1).codes
    assert "/ego" in drive.causes
    assert not drive.run(2).causes


@pytest.mark.parametrize("sensor", [Sensor, camera])
def test_a_crowd_in_one_spot_is_refused_from_its_limit(sensor):
    assert not reason_for(lambda _: field_of(limits.MAX_CROWD, spacing=0.01), sensor)
    assert "more than 200 objects in one spot" in reason_for(lambda _: field_of(2000, spacing=0.01), sensor)


def test_two_thousand_boxes_across_an_image_are_no_crowd():
    assert not reason_for(lambda _: field_of(2000, spacing=10.0, size=60.0), camera)


def test_a_flood_stays_refused_until_it_ebbs():
    drive = Drive({"lidar": Sensor(), "radar": Sensor(rate=1100.0)}).run(2.7)
    assert {status.sources[1].reason for status in drive.since(1.5)} == {
        "invalid: it sends more than 1,000 messages a second"
    }
    drive.sensors["radar"].silent = True
    for _ in range(25):
        drive.run(0.1).send("/radar", drive.message("radar"))
    assert drive.run(0.05).source("radar").healthy


def test_what_comes_during_a_long_pause_of_the_clock_is_no_flood():
    drive = Drive().run(1.2)
    data = drive.message("radar")
    for number in range(limits.MAX_RATE + 100):  # 110 s of a source on a wall timer.
        drive.send("/radar", data)
        drive.monitor.clock_stopped(number / 10)
    assert drive.run(1).source("radar").invalid == 0
    assert drive.source("radar").healthy


def test_a_source_cannot_name_frames_without_end():
    drive = Drive().run(1)
    for number in range(limits.MAX_SOURCE_FRAMES):
        assert drive.source("radar").invalid == 0
        drive.sensors["radar"].frame = f"frame_{number}"
        drive.run(0.1)
    assert drive.run(0.1).source("radar").reason == "invalid: its headers have named more than 64 frames"


@pytest.mark.parametrize("names", [("radar",), ("lidar", "radar")])
def test_only_the_source_that_fills_the_tracks_is_refused_and_it_recovers(names):
    def never_the_same(_):
        rows = field_of(4000)
        rows["y"] += (drive.now - START) // 10**4
        return rows

    drive = Drive({name: Sensor(rate=50.0) for name in names}).run(1)
    drive.sensors["radar"].edit = never_the_same
    assert "more than 20,000 tracks" in drive.run(0.25).source("radar").reason
    assert drive.monitor.scene.tracks <= limits.MAX_TRACKS + 4000
    drive.sensors["radar"].edit = None
    assert all(source.healthy for source in drive.run(2).last.sources)
    assert all(source.invalid == 0 for source in drive.last.sources if source.name != "radar")


def test_eight_sources_of_two_thousand_objects_at_100_hz_are_within_the_limits():
    def creeping(_):
        rows["x"] += 0.001
        return rows

    rows = field_of(2000)
    drive = Drive({f"s{number}": Sensor(rate=100.0, edit=creeping) for number in range(8)}, speed=0.0).run(0.55)
    assert [(source.healthy, source.invalid) for source in drive.last.sources] == [(True, 0)] * 8
    assert len(drive.rows) == 2000


def link(parent, child, x=0.0, stamp=START):
    return Transform(stamp, parent, child, (x, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0))


def test_a_frame_too_many_is_refused_while_known_ones_are_updated_and_stale_ones_make_room():
    frames = TfBuffer()
    frames.add_all([link("map", f"f{number}") for number in range(limits.MAX_TF_FRAMES)], START, static=False)
    with pytest.raises(LimitError, match="more than 5,000 frames"):
        frames.add_all([link("map", "new"), link("map", "f0", 2.0, START + 1)], START + 1, static=False)
    assert frames.lookup("map", "f0", 0)[0][0, 3] == 2.0
    frames.add_all([link("map", "new")], START + 3 * SECOND, static=False)
    assert frames.root("new") == "map"


@pytest.mark.parametrize(("depth", "joined"), [(limits.MAX_TF_DEPTH, True), (limits.MAX_TF_DEPTH + 1, False)])
def test_a_frame_too_deep_is_reported_as_having_no_transform(depth, joined):
    drive = Drive({"lidar": Sensor(), "radar": Sensor(frame=f"f{depth}")}, tf=False)
    for number in range(depth):
        parent = f"f{number}" if number else "base_link"
        drive.send("/tf_static", transforms(0, parent, f"f{number + 1}", (0, 0, 0), OPTICAL))
    assert (Cause.NO_TRANSFORM not in drive.run(1).codes) == joined


def test_one_source_too_many_is_refused():
    with pytest.raises(InputError, match="there are 17 sources, and the monitor takes 16 at most"):
        parse({f"sources.s{number}.topic": f"/s{number}" for number in range(limits.MAX_SOURCES + 1)})


def test_a_huge_parameter_file_is_refused_unparsed(tmp_path):
    (path := tmp_path / "drive.db3").write_bytes(b"[" * (limits.MAX_YAML_BYTES + 1))
    with pytest.raises(InputError, match="larger than the limit of 1 MB"):
        params.load(path)
