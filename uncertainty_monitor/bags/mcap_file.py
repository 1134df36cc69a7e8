"""Reading one MCAP file, whole or cut short.

The mcap library parses the summary and the rare records. Messages are cut out of each chunk here, because its reader
spends several times as long on one.
"""

from __future__ import annotations

import io
import struct
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import lz4.frame  # type: ignore[import-untyped]
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Schema

from uncertainty_monitor.bags.storage import BagTopic, Batch, Message, is_latched
from uncertainty_monitor.errors import InputError

MAGIC = b"\x89MCAP0\r\n"
#: Opcode and length, which start every record.
RECORD = struct.Struct("<BQ")
#: The same, then a message's channel, sequence number, log time and publish time.
MESSAGE = struct.Struct("<BQHIQQ")
#: After RECORD: first and last log time, size and CRC when unpacked, and the length of the compression's name.
CHUNK = struct.Struct("<QQQII")
_RUN_BYTES = 2**20

#: Streaming decoders, which also give the intact start of a chunk that was cut short.
_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"": bytes,
    b"zstd": lambda data: zstandard.ZstdDecompressor().decompressobj().decompress(data),
    b"lz4": lambda data: lz4.frame.LZ4FrameDecompressor().decompress(data),
}
#: What the libraries raise on bytes that are not what they should be. lz4 raises RuntimeError.
_UNREADABLE = (McapError, struct.error, ValueError, OverflowError, RuntimeError, zstandard.ZstdError)


class _Block(NamedTuple):
    """A chunk, or a run of records outside any. An empty `channels` means that they are not known."""

    floor: int
    offset: int
    length: int
    channels: frozenset[int] = frozenset()
    is_chunk: bool = True


class McapFile:
    """`channels` has the CDR topics by id, `end` the last log time, and `damage` what could not be read so far."""

    def __init__(self, path: Path) -> None:
        self.end = 0
        self.damage: list[str] = []
        self._name, self._size = path.name, path.stat().st_size
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, Channel] = {}
        self._counts: Counter[int] = Counter()
        self._blocks: list[_Block] = []
        self._file = path.open("rb")
        try:
            if not self._read_summary():
                self._scan()
            self.channels = self._describe()
        except BaseException:
            self.close()
            raise

    def batches(self, wanted: Mapping[int, str]) -> Iterator[Batch]:
        """One batch for each chunk that may hold a wanted channel."""
        for block in sorted(self._blocks):
            if not block.channels or not block.channels.isdisjoint(wanted):
                yield Batch(block.floor, self._messages(self._load(block), wanted))

    def close(self) -> None:
        """Release the file."""
        self._file.close()

    def _read_summary(self) -> bool:
        """Take the index from the file's end, if it is there and says all that we need."""
        try:
            summary = SeekingReader(self._file, record_size_limit=self._size).get_summary()
        except (*_UNREADABLE, OSError):
            return False
        if not (summary and summary.statistics and summary.chunk_indexes and summary.channels and summary.schemas):
            return False
        self._schemas, self._channels = summary.schemas, summary.channels
        self._counts.update(summary.statistics.channel_message_counts)
        self.end = summary.statistics.message_end_time
        self._blocks = [
            _Block(c.message_start_time, c.chunk_start_offset, c.chunk_length, frozenset(c.message_index_offsets))
            for c in summary.chunk_indexes
        ]
        return bool(self._counts)

    def _scan(self) -> None:
        """Build the index by reading the whole file."""
        self._blocks = []
        self._size = self._written_size()
        for block in self._walk():
            times, channels = [], []
            for opcode, body in _records(self._load(block)):
                try:
                    if opcode == Opcode.MESSAGE:
                        channel, time = struct.unpack_from("<H4xQ", body)
                        channels.append(channel)
                        times.append(time)
                    elif opcode == Opcode.SCHEMA:
                        schema = Schema.read(ReadDataStream(io.BytesIO(body)))
                        self._schemas[schema.id] = schema
                    elif opcode == Opcode.CHANNEL:
                        described = Channel.read(ReadDataStream(io.BytesIO(body)))
                        self._channels[described.id] = described
                except _UNREADABLE:
                    self._lose("has a damaged record")
            if times:
                self._counts.update(channels)
                self.end = max(self.end, *times)
                self._blocks.append(block._replace(floor=min(times), channels=frozenset(channels)))

    def _written_size(self) -> int:
        """Power loss can leave zeros where data was never written, and they may begin inside a message."""
        for end in range(self._size, 0, -_RUN_BYTES):
            start = self._file.seek(max(end - _RUN_BYTES, 0))
            if written := self._file.read(end - start).rstrip(b"\0"):
                return start + len(written)
        return 0

    def _walk(self) -> Iterator[_Block]:
        """Divide the data section into chunks, and runs of the records between them."""
        run = offset = len(MAGIC)
        while True:
            self._file.seek(offset)
            head = self._file.read(RECORD.size)
            # No record has opcode 0.
            opcode, length = RECORD.unpack(head) if len(head) == RECORD.size else (0, 0)
            last = opcode in (0, Opcode.DATA_END, Opcode.FOOTER)
            if last or opcode == Opcode.CHUNK or offset - run > _RUN_BYTES:
                yield _Block(0, run, offset - run, is_chunk=False)
                run = offset
            if last:
                break
            after = min(offset + RECORD.size + length, self._size)
            if opcode == Opcode.CHUNK:
                yield _Block(0, offset, after - offset)
                run = after
            offset = after
        if not opcode:
            self._lose("is cut short")

    def _load(self, block: _Block) -> bytes:
        """A block's records, as far as they can be read."""
        self._file.seek(min(block.offset, self._size))
        if not block.is_chunk:
            return self._file.read(block.length)
        end = min(block.offset + block.length, self._size)
        try:
            *_, size, crc, name_length = CHUNK.unpack_from(self._file.read(RECORD.size + CHUNK.size), RECORD.size)
            compression = self._file.read(min(name_length, self._size))
            (length,) = struct.unpack("<Q", self._file.read(8))
            packed = self._file.read(min(length, max(end - self._file.tell(), 0)))
            records = _DECOMPRESSORS[compression](packed)
            cut = len(packed) < length and end == self._size
            if cut or (len(records) == size and (not crc or crc == zlib.crc32(records))):
                return records
        except (*_UNREADABLE, KeyError):
            pass
        self._lose("has a damaged chunk" if end < self._size else "is cut short")
        return b""

    def _messages(self, records: bytes, wanted: Mapping[int, str]) -> list[Message]:
        """The loop that every replayed message goes through, so it reads `_records` and the message's head as one."""
        messages = []
        unpack, topic_of, message = MESSAGE.unpack_from, wanted.get, int(Opcode.MESSAGE)
        prefix, head, size = RECORD.size, MESSAGE.size, len(records)
        start, last = 0, size - head
        while start <= last:
            opcode, length, channel, _, time, _ = unpack(records, start)
            end = start + prefix + length
            if end > size or not opcode:
                self._lose("is cut short")
                break
            if opcode == message and (topic := topic_of(channel)):
                messages.append((topic, time, records[start + head : end]))
            start = end
        return messages

    def _describe(self) -> dict[int, BagTopic]:
        encodings = {channel.message_encoding for channel in self._channels.values()}
        if "ros1" in encodings and "cdr" not in encodings:
            raise InputError("holds ROS 1 messages. Convert the .bag that it was made from with rosbags-convert")
        return {
            key: BagTopic(
                channel.topic,
                schema.name,
                schema.data.decode(errors="replace") if schema.encoding in ("ros2msg", "ros2idl") else "",
                self._counts[key],
                is_latched(channel.metadata.get("offered_qos_profiles", "")),
            )
            for key, channel in self._channels.items()
            if channel.message_encoding == "cdr" and (schema := self._schemas.get(channel.schema_id))
        }

    def _lose(self, what: str) -> None:
        if (line := f"{self._name} {what}") not in self.damage:
            self.damage.append(line)


def _records(data: bytes) -> Iterator[tuple[int, memoryview]]:
    """The opcode and body of each whole record."""
    view, start = memoryview(data), 0
    while start + RECORD.size <= len(data):
        opcode, length = RECORD.unpack_from(data, start)
        start += RECORD.size + length
        if start > len(data) or not opcode:
            return
        yield opcode, view[start - length : start]
