import numpy as np
import pytest

from tests.offline.recordings import OBJECTS, SECOND, START, write_mcap
from tests.story import transforms
from tests.wire.examples import TF, VISION_2D
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.detections import DETECTION
from uncertainty_monitor.offline.replay.drive import drive
from uncertainty_monitor.offline.simulate.supervisors import Monitored
from uncertainty_monitor.offline.survey.run import survey
from uncertainty_monitor.status import Mode
from uncertainty_monitor.wire import ObjectWriter, layout_of


def bag_of(folder, frames, links=(), type_name=OBJECTS):
    """An empty road, from one source in each frame. A link is a topic, a parent and a child."""
    writer, nothing = ObjectWriter(layout_of(type_name)), np.zeros(0, DETECTION)
    messages = []
    for now in range(START, START + 3 * SECOND, SECOND // 10):
        messages += [(topic, now, transforms(now, *ends, (1, 0, 0), (0, 0, 0, 1))) for topic, *ends in links]
        for number, frame in enumerate(frames):
            messages.append((f"/s{number}", now, writer.write(now, frame, type_name == VISION_2D, nothing)))
    types = {topic: TF if topic.startswith("/tf") else type_name for topic, _, _ in messages}
    return Bag(write_mcap(folder / "a.mcap", messages, types))


@pytest.mark.parametrize(
    ("frames", "links", "chosen"),
    [
        (["base_link", ""], [], "base_link"),
        (["lidar", "map"], [("/tf_static", "base_link", "lidar"), ("/tf", "map", "base_link")], "base_link"),
        (["velodyne", "/velodyne"], [], "velodyne"),
        (["lidar"], [("/tf", "map", "lidar")], "lidar"),
        (["lidar", "radar"], [("/tf_static", "r1/base_link", name) for name in ("lidar", "radar")], "r1/base_link"),
        (["odom"], [("/tf", "odom", "base_footprint")], "base_footprint"),
    ],
)
def test_the_vehicles_frame_is_one_that_places_every_source(tmp_path, frames, links, chosen):
    with bag_of(tmp_path, frames, links) as bag:
        config, notes = survey(bag)
        drive(bag, config, outlet := Monitored(config, None, {}))
    assert config.vehicle.frame == chosen
    assert (f"Set vehicle.frame to {chosen}," in " ".join(notes)) == (chosen != "base_link")
    assert "creep" not in " ".join(notes)
    assert outlet.verdict(0)[0] is Mode.NOMINAL


@pytest.mark.parametrize(
    ("frames", "links", "unplaced"),
    [
        (["map"], [], ["map"]),
        (["utm"], [("/tf", "utm", "body")], ["utm"]),
        (["depth_optical_frame"], [], ["depth_optical_frame"]),
        (["lidar", "radar"], [], ["lidar", "radar"]),
        (["base_link", "radar"], [], ["radar"]),
        (["site"], [("/tf", "site", "r1/base_link"), ("/tf", "site", "r2/base_link")], ["site"]),
    ],
)
def test_where_no_frame_is_evidently_the_vehicles_each_unplaced_source_gets_a_warning(
    tmp_path, frames, links, unplaced
):
    with bag_of(tmp_path, frames, links) as bag:
        config, notes = survey(bag)
    assert config.vehicle.frame == "base_link"
    assert [frame for frame in frames if f"No transform in the bag joins {frame} and" in " ".join(notes)] == unplaced


def test_boxes_in_an_image_need_no_transform(tmp_path):
    with bag_of(tmp_path, ["camera"], type_name=VISION_2D) as bag:
        config, notes = survey(bag)
    assert config.vehicle.frame == "base_link"
    assert "vehicle.frame" not in " ".join(notes)
