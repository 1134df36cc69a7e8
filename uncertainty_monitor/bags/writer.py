"""Writing a rosbag2 in MCAP, indexed and with definitions.

The mcap library encodes the rare records. Messages are packed here, which benchmarks/speed/writer.py shows is faster.
"""

from __future__ import annotations

import os
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from ruamel.yaml import YAML

from uncertainty_monitor import __version__
from uncertainty_monitor.bags.bag import METADATA
from uncertainty_monitor.bags.mcap_file import CHUNK, MAGIC, MESSAGE, RECORD
from uncertainty_monitor.files.checksum import YAML_COMMENT, append_checksum
from uncertainty_monitor.files.destination import starts_with_mark

if TYPE_CHECKING:
    from typing_extensions import Self

    from uncertainty_monitor.wire import Layout

_CHUNK_BYTES = 2**22
_MESSAGE_OPCODE, _MESSAGE_FIELDS = int(Opcode.MESSAGE), MESSAGE.size - RECORD.size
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
        self._schemas: list[records.Schema] = []
        self._channels: list[records.Channel] = []
        self._chunks: list[records.ChunkIndex] = []
        self._counts: Counter[int] = Counter()
        # The open chunk: its records in pieces, their size, and for each channel (time, offset, time, offset, ...).
        self._pieces: list[bytes] = []
        self._size = 0
        self._index: defaultdict[int, list[int]] = defaultdict(list)
        self._thread = ThreadPoolExecutor(1)
        self._writing = self._thread.submit(lambda: None)
        self._file = self._path.open("xb")
        self._file.write(MAGIC)
        self._put([records.Header("ros2", f"uncertainty-monitor {__version__}")])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._file, self._thread:
            if failure is None:
                self._finish()

    def add_topic(self, name: str, layout: Layout, *, latched: bool = False) -> int:
        """Declare a topic, and return the channel to write it on."""
        key = len(self._channels) + 1
        qos = _QOS.format(durability=1 if latched else 2)
        schema = records.Schema(key, layout.text.encode(), "ros2msg", layout.name)
        channel = records.Channel(
            key, name, "cdr", {"offered_qos_profiles": qos, "topic_type_hash": layout.type_hash}, key
        )
        self._schemas.append(schema)
        self._channels.append(channel)
        self._pieces.append(_encode([schema, channel]))
        self._size += len(self._pieces[-1])
        return key

    def write(self, channel: int, time: int, data: bytes) -> None:
        """Log a serialized message at `time`, in nanoseconds."""
        length = _MESSAGE_FIELDS + len(data)
        self._pieces += MESSAGE.pack(_MESSAGE_OPCODE, length, channel, 0, time, time), data
        self._index[channel] += time, self._size
        self._size += RECORD.size + length
        if self._size > _CHUNK_BYTES:
            self._close_chunk()

    def sync(self) -> None:
        """Put what is logged so far on the disk, where a reader finds it even if the bag is never finished."""
        self._close_chunk()
        self._writing.result()
        self._file.flush()
        os.fsync(self._file.fileno())

    def _close_chunk(self) -> None:
        """The CRC and the write release the GIL, so a second core does that while the next chunk fills."""
        if self._index:
            self._writing.result()
            self._writing = self._thread.submit(self._write_chunk, b"".join(self._pieces), self._index)
            self._pieces, self._size, self._index = [], 0, defaultdict(list)

    def _write_chunk(self, content: bytes, index: dict[int, list[int]]) -> None:
        times = [time for entries in index.values() for time in entries[::2]]
        first, last, start, size = min(times), max(times), self._file.tell(), len(content)
        head = CHUNK.pack(first, last, size, zlib.crc32(content), 0) + struct.pack("<Q", size)
        pieces = [RECORD.pack(Opcode.CHUNK, len(head) + size), head, content]
        end, offsets = start + sum(map(len, pieces)), {}
        for channel, entries in index.items():
            offsets[channel] = start + sum(map(len, pieces))
            body = struct.pack(f"<HI{len(entries)}Q", channel, 8 * len(entries), *entries)
            pieces.append(RECORD.pack(Opcode.MESSAGE_INDEX, len(body)) + body)
            self._counts[channel] += len(entries) // 2
        self._file.writelines(pieces)
        self._chunks.append(
            records.ChunkIndex(
                chunk_start_offset=start,
                chunk_length=end - start,
                message_start_time=first,
                message_end_time=last,
                message_index_offsets=offsets,
                message_index_length=self._file.tell() - end,
                compression="",
                compressed_size=size,
                uncompressed_size=size,
            )
        )

    def _finish(self) -> None:
        self._close_chunk()
        self._writing.result()
        statistics = records.Statistics(
            message_count=self._counts.total(),
            channel_message_counts=self._counts,
            message_start_time=min((chunk.message_start_time for chunk in self._chunks), default=0),
            message_end_time=max((chunk.message_end_time for chunk in self._chunks), default=0),
            schema_count=len(self._schemas),
            channel_count=len(self._channels),
            chunk_count=len(self._chunks),
            metadata_count=1,
            attachment_count=0,
        )
        information = self._information(statistics)
        metadata = self._put([records.Metadata("rosbag2", {"serialized_metadata": _yaml(information)})])
        self._put([records.DataEnd(0)])
        groups: dict[Opcode, Iterable[records.McapRecord]] = {
            Opcode.SCHEMA: self._schemas,
            Opcode.CHANNEL: self._channels,
            Opcode.STATISTICS: [statistics],
            Opcode.CHUNK_INDEX: self._chunks,
            Opcode.METADATA_INDEX: [records.MetadataIndex(*metadata, "rosbag2")],
        }
        offsets = [records.SummaryOffset(opcode, *self._put(group)) for opcode, group in groups.items()]
        offsets_start, _ = self._put(offsets)
        self._put([records.Footer(offsets[0].group_start, offsets_start, 0)])
        self._file.write(MAGIC)
        self._path.with_name(METADATA).write_text(_yaml({"rosbag2_bagfile_information": information}), "utf-8")
        append_checksum(self._path.with_name(METADATA), YAML_COMMENT)

    def _information(self, statistics: records.Statistics) -> dict[str, Any]:
        """The bag's metadata in version 8, the last in which QoS profiles have the form that Humble reads."""

        def extent() -> dict[str, Any]:
            # Built afresh for each use, or YAML would write the second as an alias.
            return {
                "starting_time": {"nanoseconds_since_epoch": statistics.message_start_time},
                "duration": {"nanoseconds": statistics.message_end_time - statistics.message_start_time},
                "message_count": statistics.message_count,
            }

        topics = [
            {
                "topic_metadata": {
                    "name": channel.topic,
                    "type": schema.name,
                    "serialization_format": channel.message_encoding,
                    "offered_qos_profiles": channel.metadata["offered_qos_profiles"],
                    "type_description_hash": channel.metadata["topic_type_hash"],
                },
                "message_count": self._counts[channel.id],
            }
            for channel, schema in zip(self._channels, self._schemas, strict=True)
        ]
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

    def _put(self, group: Iterable[records.McapRecord]) -> tuple[int, int]:
        """Write records outside any chunk, and return their offset and length."""
        return self._file.tell(), self._file.write(_encode(group))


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


def _encode(group: Iterable[records.McapRecord]) -> bytes:
    builder = RecordBuilder()
    for record in group:
        record.write(builder)
    return bytes(builder.end())  # type: ignore[no-untyped-call, unused-ignore]  # Only newer mcap has the type.


def _yaml(content: dict[str, Any]) -> str:
    yaml, text = YAML(typ="safe"), StringIO()
    yaml.default_flow_style = False
    yaml.dump(content, text)
    return text.getvalue()
