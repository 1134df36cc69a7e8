import json
import math
from dataclasses import replace

import numpy as np
import pytest

from tests.offline.recordings import CLEAR, SECOND, START, chatter, simulated, write_mcap
from tests.wire.examples import FEATURED, OBJECT_TYPES, VISION_2D, VISION_3D, decode, layout, rows
from uncertainty_monitor.belief.frames import TfBuffer
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.detections import Defect, Label
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.motion import Transform
from uncertainty_monitor.offline.inject import injection
from uncertainty_monitor.offline.inject.faults import FaultInjector
from uncertainty_monitor.offline.inject.injection import Injection
from uncertainty_monitor.offline.replay.run import replay
from uncertainty_monitor.wire import ObjectReader, ObjectWriter

CONFIG = CLEAR.config()
CAR = {"score": 0.8, "label": Label.CAR, "source": -1}


class Source:
    """Sends a near car and a far one, through a fault."""

    def __init__(self, type_name, frame="base_link", frames=None):
        self.type_name, self.frame, self.in_image = type_name, frame, type_name in (VISION_2D, FEATURED)
        self.injector = FaultInjector("lidar", CONFIG, layout(type_name), frames or TfBuffer())

    def send(self, kind, seconds=0, x=10):
        near, far = ((300, 120), (400, 20)) if self.in_image else ((x, 2), (x + 30, 2))
        cars = rows(
            *(CAR | {"x": x + seconds, "y": 200 * self.in_image, "length": 4, "width": w} for x, w in (near, far))
        )
        now = START + seconds * SECOND
        data = ObjectWriter(layout(self.type_name)).write(now, self.frame, self.in_image, cars)
        data = self.injector.apply(data, now, [Injection(kind, "lidar", 0, 9)] if kind else [])
        if data is None:
            return None
        decode(data, self.type_name)
        return ObjectReader(layout(self.type_name)).read(data)


@pytest.mark.parametrize("type_name", OBJECT_TYPES)
def test_every_fault_alters_every_message_family(type_name):
    source = Source(type_name)
    clean = source.send("").rows
    assert source.send("silent") is None
    assert len(source.send("blind").rows) == 0
    assert list(source.send("nan").rows["defect"]) == [Defect.NOT_FINITE] * 2
    assert list(source.send("short_sighted").rows["x"]) == [clean["x"][0]]
    assert source.send("doubtful").rows["score"] == pytest.approx(0.4 * clean["score"])
    moved = source.send("offset").rows
    assert np.hypot(moved["x"] - clean["x"], moved["y"] - clean["y"]) == pytest.approx(100 if source.in_image else 3)
    haunted = source.send("ghosts")
    assert (len(haunted.rows), haunted.defects, set(haunted.rows["label"])) == (6, 0, {Label.CAR})
    first, later = source.send("frozen"), source.send("frozen", 1)
    assert (later.digest, later.stamp) == (first.digest, START + SECOND)
    assert [frame and frame.stamp for frame in (source.send("late", s) for s in range(3))] == [None, None, START]


def test_in_the_map_frame_faults_are_placed_about_the_vehicle():
    with pytest.raises(InputError, match="must join its frame map to base_link"):
        Source(VISION_3D, "map").send("ghosts")
    frames = TfBuffer()
    frames.add(Transform(START, "map", "base_link", (5000, 0, 0), (0, 0, 0, 1)), START, static=False)
    source = Source(VISION_3D, "map", frames)
    assert list(source.send("short_sighted", x=5010).rows["x"]) == [5010]
    assert source.send("ghosts", x=5010).rows["x"].min() > 5000


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    messages = simulated(replace(CLEAR, seconds=7)) + chatter(70)
    return write_mcap(tmp_path_factory.mktemp("bags") / "drive.mcap", sorted(messages, key=lambda each: each[1]))


def injected(bag, out, *faults, config=CONFIG):
    return replay([bag], config, out, faults=[injection.parse(fault) for fault in faults])


@pytest.mark.parametrize(
    ("kind", "reason"), [("silent", "silent"), ("nan", "invalid"), ("frozen", "frozen"), ("blind", "blind")]
)
def test_a_fault_fails_its_source_alone_and_for_its_time_alone(bag, tmp_path, kind, reason):
    sources = injected(bag, tmp_path, f"radar:{kind}@3+2").replayed[0].summary["sources"]
    (outage,) = (outage for outage in sources["radar"]["outages"] if outage["start"] > 1)
    assert outage["reason"].startswith(reason)
    assert 3 <= outage["start"] < 5 < outage["end"]
    assert all(outage["start"] < 1 for outage in sources["lidar"]["outages"])


def test_a_silenced_source_loses_its_heartbeat_too(bag, tmp_path):
    config = parse({"sources.lidar.topic": "/lidar/objects", "sources.lidar.heartbeat": "/chatter"})
    assert injected(bag, tmp_path, "all:silent@2", config=config).replayed[0].summary["safe_stops"] == 1


def test_an_injected_run_says_so_in_the_summary_and_the_report(bag, tmp_path):
    injected(bag, tmp_path, "radar:late@2.5+2")
    assert json.loads((tmp_path / "summary.json").read_text())["injected"] == ["radar:late@2.5+2"]
    page = (tmp_path / "report.html").read_text()
    assert "Faults were injected" in page
    assert "<b>late</b> on radar, from 2.5 s" in page


@pytest.mark.parametrize("fault", ["lidar:silent@8+1", "lidar:silent@8", "lidar:nan@6+5", "lidar:nan@2.0001+0.0001"])
def test_a_fault_outside_the_bags_time_or_between_its_messages_is_an_error(bag, tmp_path, fault):
    outcome = injected(bag, tmp_path, fault)
    assert not outcome.replayed
    assert f"{bag}: --inject {fault} " in outcome.failures[0]


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        ("lidar:silent", "write SOURCE:KIND@START"),
        ("lidar:silent@-1+2", "write SOURCE:KIND@START"),
        ("lidar:silent@1+0", "last for some time"),
        ("lidar:ghost@1+2", "Did you mean ghosts"),
        ("lidr:nan@1+2", "Did you mean lidar"),
    ],
)
def test_a_misspelt_fault_is_refused_before_any_work(bag, tmp_path, fault, problem):
    with pytest.raises(InputError, match=problem):
        injected(bag, tmp_path / "out", fault)
    assert not (tmp_path / "out").exists()


def test_a_fault_with_no_length_lasts_to_the_end():
    assert injection.parse("all:blind@1.5") == Injection("blind", "all", 1.5, math.inf)
