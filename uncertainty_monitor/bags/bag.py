"""A recording as users bring it: a folder or one file, MCAP or SQLite, split, compressed, or left by a crash.

metadata.yaml may be missing or disagree with the storage files, so it is used only to find which files
belong to the bag.
"""

from __future__ import annotations

import re
import struct
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

import zstandard
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from uncertainty_monitor.bags import mcap_file, sqlite_file
from uncertainty_monitor.bags.storage import BagTopic, Batch, Message
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.files.temporary import temporary_folder

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["CLOCK", "METADATA", "Bag", "BagTopic", "Message", "holds_messages", "stem"]

CLOCK = "/clock"
METADATA = "metadata.yaml"
_STORAGE_NAME = re.compile(r"(?P<stem>(?P<series>[^.].*?)(_(?P<split>\d+))?)\.(mcap|db3)(\.zstd?)?")
_ARRIVAL = itemgetter(1)


class Bag:
    """A rosbag2, open for reading. It is never changed, and is read a chunk at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.topics: dict[str, BagTopic] = {}
        self._missing: list[str] = []
        with self._named(), ExitStack() as resources:
            self._resources = resources
            self._files = [self._open(file) for file in self._find_files()]
            self._resources = resources.pop_all()
        recorded = [topic for file in self._files for topic in file.channels.values()]
        # Should a topic have been recorded with two types, the more frequent one is used.
        for topic in sorted(recorded, key=lambda topic: (topic.name, -topic.count)):
            known = self.topics.setdefault(topic.name, topic._replace(count=0))
            if known.type_name == topic.type_name:
                self.topics[topic.name] = known._replace(count=known.count + topic.count)
        #: The time of the last record on any topic. On a bag's /clock it is known only once the messages are read.
        self.end = max(file.end for file in self._files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def damage(self) -> list[str]:
        """What could not be read, so far. A bag with any is partial."""
        return self._missing + [line for file in self._files for line in file.damage]

    def has(self, topic: str) -> bool:
        """Whether there is a message on the topic."""
        return topic in self.topics and self.topics[topic].count > 0

    def listing(self) -> str:
        """The topics that have messages, and any damage that may have cost others, for an error."""
        topics = ", ".join(f"{t.name} ({t.type_name})" for t in self.topics.values() if t.count)
        return "; ".join([topics or "none", *self.damage])

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """(topic, arrival, data) in order of arrival, which is on the bag's /clock where it has one."""
        return chain.from_iterable(self.batches(topics))

    def batches(self, topics: Collection[str]) -> Iterator[list[Message]]:
        """The same messages, in lists of about a chunk."""
        with self._named():
            clocks = chain.from_iterable(self._recorded([CLOCK]))
            if start := next(filter(None, (_clock_time(data) for _, _, data in clocks)), 0):
                yield from self._on_clock(topics, start)
            else:
                yield from _without_time_zero(self._recorded(topics))

    def _on_clock(self, topics: Collection[str], now: int) -> Iterator[list[Message]]:
        """Each message arrives at the latest /clock before it, as it does for a node on simulated time."""
        for batch in self._recorded({*topics, CLOCK}):
            timed = []
            for topic, _, data in batch:
                if topic == CLOCK:
                    now = _clock_time(data) or now
                if topic in topics:
                    timed.append((topic, now, data))
            self.end = now
            yield timed

    def _recorded(self, topics: Collection[str]) -> Iterator[list[Message]]:
        types = {name: self.topics[name].type_name for name in topics if self.has(name)}
        wanted = [
            {k: t.name for k, t in file.channels.items() if types.get(t.name) == t.type_name} for file in self._files
        ]
        batches = chain.from_iterable(
            file.batches(keys) for file, keys in zip(self._files, wanted, strict=True) if keys
        )
        return map(_decompressed, filter(None, _in_order(batches)))

    def _find_files(self) -> list[Path]:
        if not self.path.exists():
            raise InputError("there is no such bag")
        if self.path.is_file() and self.path.name != METADATA:
            return [self.path]
        folder = self.path if self.path.is_dir() else self.path.parent
        # A split may lie there both compressed and not. The plain one sorts first, and so is put in last.
        names = map(_STORAGE_NAME.fullmatch, sorted((file.name for file in folder.iterdir()), reverse=True))
        found = {name["stem"]: name for name in names if name}
        listed = _listed_files(folder / METADATA)
        if any(name["stem"] in found for name in listed):
            self._missing = [f"{name[0]} is missing" for name in listed if name["stem"] not in found]
            series = {name["series"] for name in listed}
        elif len(series := {name["series"] for name in found.values()}) > 1:
            raise InputError(f"holds several recordings ({', '.join(sorted(series))}). Name their files")
        if not found:
            raise InputError("is not a bag: it holds no .mcap or .db3 file")
        ours = [name for name in found.values() if name["series"] in series]
        return [folder / name[0] for name in sorted(ours, key=lambda name: (name["series"], int(name["split"] or 0)))]

    def _open(self, path: Path) -> mcap_file.McapFile | sqlite_file.SqliteFile:
        with path.open("rb") as stream:
            magic = stream.read(8)
        file: mcap_file.McapFile | sqlite_file.SqliteFile
        if magic.startswith(zstandard.FRAME_HEADER):
            return self._open(self._unpack(path))
        if magic == sqlite_file.MAGIC:
            file = sqlite_file.SqliteFile(path, self._scratch)
        # A recorder that loses power just after a split leaves an empty file, which reads as one cut short.
        elif magic == mcap_file.MAGIC or (not magic and self.path.is_dir()):
            file = mcap_file.McapFile(path)
        elif magic.startswith(b"#ROSBAG"):
            raise InputError("is a ROS 1 bag. Convert it with: rosbags-convert --src BAG --dst FOLDER")
        else:
            raise InputError(f"{path.name} is {'neither MCAP nor SQLite' if magic else 'empty'}, so it is not a bag")
        self._resources.callback(file.close)
        return file

    def _unpack(self, path: Path) -> Path:
        plain = self._scratch() / path.stem
        with path.open("rb") as source, plain.open("wb") as target:
            zstandard.ZstdDecompressor().copy_stream(source, target)
        return plain

    def _scratch(self) -> Path:
        return self._resources.enter_context(temporary_folder())

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except (InputError, zstandard.ZstdError) as error:
            raise InputError(f"{self.path}: {error}") from None
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read: {error}") from None


def holds_messages(path: Path) -> bool:
    """Whether any message can be read from a bag whose writing failed."""
    with suppress(InputError), Bag(path) as bag:
        return any(map(bag.has, bag.topics))
    return False


def stem(path: Path) -> str:
    """A bag's name: its folder's, or its file's without the endings."""
    if path.name in ("", "..", METADATA):
        return (path.parent if path.name == METADATA else path).resolve().name
    return name["stem"] if path.is_file() and (name := _STORAGE_NAME.fullmatch(path.name)) else path.name


def _listed_files(metadata: Path) -> list[re.Match[str]]:
    try:
        paths = YAML(typ="safe").load(metadata)["rosbag2_bagfile_information"]["relative_file_paths"]
        return [name for path in paths if (name := _STORAGE_NAME.fullmatch(Path(path).name))]
    except (FileNotFoundError, YAMLError, KeyError, TypeError):
        return []


def _in_order(batches: Iterable[Batch]) -> Iterator[list[Message]]:
    """Chunks and splits overlap in time, so each message is held until no earlier one can follow."""
    held: list[Message] = []
    for floor, messages in batches:
        safe = bisect_right(held, floor, key=_ARRIVAL)
        yield held[:safe]
        held = held[safe:] + messages
        held.sort(key=_ARRIVAL)
    yield held


def _decompressed(batch: list[Message]) -> list[Message]:
    """rosbag2 can compress each message by itself. CDR starts with a zero, so it is never mistaken for that."""
    if not batch[0][2].startswith(zstandard.FRAME_HEADER):
        return batch
    decompressor = zstandard.ZstdDecompressor()
    return [(topic, time, decompressor.decompressobj().decompress(data)) for topic, time, data in batch]


def _without_time_zero(batches: Iterator[list[Message]]) -> Iterator[list[Message]]:
    """A recorder on simulated time logs 0 until its clock starts. Those messages arrive when it does."""
    early: list[Message] = []
    for batch in batches:
        zeros = bisect_right(batch, 0, key=_ARRIVAL)
        early += batch[:zeros]
        if zeros < len(batch):
            yield [(topic, batch[zeros][1], data) for topic, _, data in early] + batch[zeros:]
            yield from batches
            return
    if early:
        raise InputError("every message is logged at time 0. It was recorded on simulated time with no /clock")


def _clock_time(data: bytes) -> int:
    """The nanoseconds in a rosgraph_msgs/Clock, or 0 if there are none to use."""
    try:
        seconds, nanoseconds = struct.unpack_from("<iI" if data[1:2] == b"\x01" else ">iI", data, 4)
    except struct.error:
        return 0
    return max(int(seconds * SECOND + nanoseconds), 0)
