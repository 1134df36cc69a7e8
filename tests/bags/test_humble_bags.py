import json
import sqlite3
from contextlib import closing

import pytest

from tests.offline.recordings import SECOND, START
from tests.wire.examples import rows
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.offline.replay.run import replay
from uncertainty_monitor.wire import ObjectReader, ObjectWriter, layout_of

AUTOWARE = [
    f"{package}_perception_msgs/msg/{stage}Objects"
    for package in ("autoware", "autoware_auto")
    for stage in ("Detected", "Tracked", "Predicted")
]


def write_humble_bag(path, type_name, messages):
    """Humble's tables, which hold no definitions."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE topics(id, name, type, serialization_format, offered_qos_profiles)")
        database.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        database.execute("INSERT INTO topics VALUES (1, '/objects', ?, 'cdr', '')", [type_name])
        database.executemany("INSERT INTO messages VALUES (NULL, 1, ?, ?)", messages)
    return path


@pytest.mark.parametrize("type_name", [*AUTOWARE, "vision_msgs/msg/Detection3DArray"])
def test_a_bag_without_definitions_is_replayed_with_no_package_installed(tmp_path, monkeypatch, type_name):
    monkeypatch.setenv("AMENT_PREFIX_PATH", "")
    layout_of.cache_clear()
    writer, car = ObjectWriter(layout_of(type_name)), {"y": 9, "length": 4, "width": 2, "score": 0.9, "label": 1}
    stamps = range(START, START + SECOND, SECOND // 10)
    messages = [
        (at, writer.write(at, "base_link", False, rows(car | {"x": 20 + n / 8}))) for n, at in enumerate(stamps)
    ]
    bag, out = write_humble_bag(tmp_path / "drive.db3", type_name, messages), tmp_path / "out"

    assert not replay([bag], parse({"sources.lidar.topic": "/objects"}), out).failures
    assert json.loads((out / "summary.json").read_text())["bags"][0]["became_ready"]
    with Bag(out / "drive") as written:
        topic = written.topics["/uncertainty_monitor/objects"]
        *_, (_, _, data) = written.messages([topic.name])
    last = ObjectReader(layout_of(topic.type_name, topic.definition)).read(data)
    assert (topic.type_name, last.rows[["x", "length", "label"]].tolist()) == (type_name, [(21.125, 4.0, 1)])
