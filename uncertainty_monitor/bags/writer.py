"""Writing a rosbag2: an indexed MCAP file with definitions, and its metadata.yaml."""

from __future__ import annotations

import os
from collections import Counter
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mcap.writer import CompressionType, IndexType, Writer
from ruamel.yaml import YAML

from uncertainty_monitor import __version__
from uncertainty_monitor.bags.bag import METADATA
from uncertainty_monitor.files.checksum import YAML_COMMENT, append_checksum
from uncertainty_monitor.files.destination import starts_with_mark

if TYPE_CHECKING:
    from typing_extensions import Self

    from uncertainty_monitor.wire import Layout

_CHUNK_BYTES = 2**22
_INDEXES = IndexType.CHUNK | IndexType.MESSAGE | IndexType.METADATA
#: Reliable, keep last 10, with the policies as numbers: the form that every rosbag2 since Foxy reads.
_QOS = (
    "- {{history: 1, depth: 10, reliability: 1, durability: {durability}, deadline: {{sec: 0, nsec: 0}},"
    " lifespan: {{sec: 0, nsec: 0}}, liveliness: 1, liveliness_lease_duration: {{sec: 0, nsec: 0}},"
    " avoid_ros_namespace_conventions: false}}"
)


class BagWriter:
    """A new bag in `folder`, whole once the context ends. `generator` is noted in its metadata."""

    def __init__(self, folder: Path, generator: str = "uncertainty-monitor") -> None:
        folder.mkdir(parents=True)
        self._path, self._generator = storage_path(folder), generator
        #: By channel: its entry in the metadata, and its number of messages.
        self._topics: dict[int, dict[str, str]] = {}
        self._counts: Counter[int] = Counter()
        self._first = self._last = 0
        self._file = self._path.open("xb")
        self._mcap = Writer(self._file, _CHUNK_BYTES, CompressionType.NONE, _INDEXES)
        self._mcap.start("ros2", f"uncertainty-monitor {__version__}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._file:
            if failure is None:
                self._finish()

    def add_topic(self, name: str, layout: Layout, *, latched: bool = False) -> int:
        """Declare a topic, and return the channel to write it on."""
        qos = _QOS.format(durability=1 if latched else 2)
        schema = self._mcap.register_schema(layout.name, "ros2msg", layout.text.encode())
        metadata = {"offered_qos_profiles": qos, "topic_type_hash": layout.type_hash}
        channel = self._mcap.register_channel(name, "cdr", schema, metadata)
        self._topics[channel] = {
            "name": name,
            "type": layout.name,
            "serialization_format": "cdr",
            "offered_qos_profiles": qos,
            "type_description_hash": layout.type_hash,
        }
        return channel

    def write(self, channel: int, time: int, data: bytes) -> None:
        """Log a serialized message at `time`, in nanoseconds."""
        self._mcap.add_message(channel, time, data, time)
        if time < self._first or not self._counts:
            self._first = time
        if time > self._last:
            self._last = time
        self._counts[channel] += 1

    def sync(self) -> None:
        """Put what is logged so far on the disk, where a reader finds it even if the bag is never finished."""
        self._mcap.flush()  # type: ignore[no-untyped-call]
        os.fsync(self._file.fileno())

    def _finish(self) -> None:
        information = self._information()
        self._mcap.flush()  # type: ignore[no-untyped-call]
        self._mcap.add_metadata("rosbag2", {"serialized_metadata": _yaml(information)})
        self._mcap.finish()  # type: ignore[no-untyped-call]
        self._path.with_name(METADATA).write_text(_yaml({"rosbag2_bagfile_information": information}), "utf-8")
        append_checksum(self._path.with_name(METADATA), YAML_COMMENT)

    def _information(self) -> dict[str, Any]:
        """The bag's metadata in version 8, the last in which QoS profiles have the form that Humble reads."""

        def extent() -> dict[str, Any]:
            # Built afresh for each use, or YAML would write the second as an alias.
            return {
                "starting_time": {"nanoseconds_since_epoch": self._first},
                "duration": {"nanoseconds": self._last - self._first},
                "message_count": self._counts.total(),
            }

        topics = [{"topic_metadata": topic, "message_count": self._counts[key]} for key, topic in self._topics.items()]
        return extent() | {
            "version": 8,
            "storage_identifier": "mcap",
            "relative_file_paths": [self._path.name],
            "files": [{"path": self._path.name} | extent()],
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "custom_data": {"generator": self._generator},
            "ros_distro": "",
        }


def storage_path(folder: Path) -> Path:
    """The one storage file of a bag that is written here."""
    return folder / f"{folder.name}_0.mcap"


def holds_our_bag(folder: Path, generator: str) -> bool:
    """Whether the folder holds a bag that `generator` wrote, and nothing else."""
    files = {folder / METADATA, storage_path(folder)}
    return (
        folder.is_dir()
        and set(folder.iterdir()) == files
        and starts_with_mark(folder / METADATA, f"generator: {generator}\n")
    )


def _yaml(content: dict[str, Any]) -> str:
    yaml, text = YAML(typ="safe"), StringIO()
    yaml.default_flow_style = False
    yaml.dump(content, text)
    return text.getvalue()
