"""Bags for tests, written by the mcap and rosbags libraries and not by the code under test."""

import json
import os
import resource
import struct
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from mcap.writer import Writer as McapWriter
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.offline.replay.truth import TRUTH_TOPIC
from uncertainty_monitor.offline.simulate import LIDAR, RADAR, Scenario
from uncertainty_monitor.wire import layout_of

SECOND = 10**9
START = 1_700_000_000 * SECOND
CDR = b"\0\1\0\0"
OBJECTS = "vision_msgs/msg/Detection3DArray"
TYPES = {
    "/clock": "rosgraph_msgs/msg/Clock",
    "/odom": "nav_msgs/msg/Odometry",
    LIDAR.topic: OBJECTS,
    RADAR.topic: OBJECTS,
    TRUTH_TOPIC: OBJECTS,
}
CLEAR = Scenario(seconds=3, sensors=(LIDAR, RADAR))
#: Two detectors with miscalibrated scores: one doubts what is real, and the other is sure of its ghosts.
MISCALIBRATED = Scenario(
    seconds=10,
    sensors=(
        replace(LIDAR, score=0.45, ghosts=0.5, ghost_score=0.15),
        replace(LIDAR, name="radar", latency=0.03, noise=0.1, score=0.6, ghosts=1, ghost_score=0.9),
    ),
    labelled=True,
)
#: Written by the first version, from MISCALIBRATED, and cut to three trees. Never write it again.
STORED_MODEL = Path(__file__).parents[1] / "version_1.model.json"


def real(name, folder="bags"):
    if not (data := os.environ.get("UNCERTAINTY_MONITOR_DATA")):
        pytest.skip("UNCERTAINTY_MONITOR_DATA does not name the folder of real recordings")
    return Path(data, folder, name)


def chatter(count, start=START, topic="/chatter"):
    """Strings, ten a second."""
    return [(topic, start + n * SECOND // 10, CDR + struct.pack("<I9s", 9, b"%08d" % n)) for n in range(count)]


def clock(arrival, time):
    return "/clock", arrival, CDR + struct.pack("<iI", *divmod(time, SECOND))


def simulated(scenario=CLEAR):
    return list(scenario.messages(scenario.world()))


def layout_for(topic, types=()):
    return layout_of((TYPES | dict(types)).get(topic, "std_msgs/msg/String"))


def write_mcap(path, messages, types=(), *, definitions=True, **options):
    """One bare file, with the messages in the order given."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        writer = McapWriter(file, **options)
        writer.start("ros2")
        channels = {}
        for topic, time, data in messages:
            if topic not in channels:
                layout = layout_for(topic, types)
                schema = writer.register_schema(layout.name, "ros2msg", layout.text.encode() if definitions else b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(channels[topic], time, data, time)
        writer.finish()
    return path


def write_folder(path, messages, storage=StoragePlugin.SQLITE3, compression=CompressionMode.NONE):
    writer = Writer(path, version=9, storage_plugin=storage)
    writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for topic, time, data in messages:
            if topic not in connections:
                layout = layout_for(topic)
                connections[topic] = writer.add_connection(
                    topic, layout.name, msgdef=layout.text, rihs01=layout.type_hash
                )
            writer.write(connections[topic], time, data)
    return path


def read(path):
    with Bag(path) as bag:
        return list(bag.messages(bag.topics))


def only_drive(folder):
    (drive,) = json.loads((folder / "summary.json").read_text())["bags"]
    return drive


@contextmanager
def full_disk():
    """No file can grow. It needs no rights, and leaves folders and empty files to be made, as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def edit_json(path, *without, **changes):
    content = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in content.items() if key not in without}, indent=1))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
