"""One clip: its messages, its causes, and its folder. Times are in nanoseconds."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from uncertainty_monitor.bags.bag import METADATA
from uncertainty_monitor.bags.writer import BagWriter, storage_path
from uncertainty_monitor.clips.triggers import Event, Trigger
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.errors import MalformedMessageError
from uncertainty_monitor.files.checksum import CHECKSUM, dump_json, is_edited
from uncertainty_monitor.wire import Layout, read_transforms
from uncertainty_monitor.wiring import TF_STATIC

CAUSE = "cause.json"
#: Of cause.json and index.json. It rises when a key is removed or changes its meaning.
FORMAT_VERSION = 1
_MOST_REMEMBERED = 1000
_KEYS_BEFORE_CHECKSUM = {
    *("generator", "format_version", "trigger", "cause", "start_ns", "end_ns", "seconds", "events"),
    *("lost", "dropped", "shortened", "interrupted", "needs_previous", "bag", "score"),
}


class Channel(NamedTuple):
    """A recorded topic. A replay needs a message on one that is `required`. One that is `extra` is dropped first."""

    name: str
    layout: Layout
    latched: bool = False
    required: bool = False
    extra: bool = False


class Entry(NamedTuple):
    """A serialized message, and when it arrived."""

    time: int
    channel: Channel
    data: bytes


class EarlierMessages:
    """What a clip needs from before its start: latched messages, and the last message of each required input."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, Entry] = {}

    def note(self, entry: Entry) -> None:
        """Take a message that is older than any clip to come."""
        channel = entry.channel
        if channel.latched or channel.required:
            key: Hashable = channel.name
            if channel.name == TF_STATIC:  # Each of its publishers has frames of its own.
                with suppress(MalformedMessageError):
                    key = frozenset(transform.child for transform in read_transforms(entry.data))
            self._entries.pop(key, None)
            self._entries[key] = entry
            if len(self._entries) > _MOST_REMEMBERED:
                del self._entries[next(iter(self._entries))]

    def entries(self) -> list[Entry]:
        """The oldest first."""
        return list(self._entries.values())


@dataclass
class Clip:
    """A stretch of time, why it is kept, and what it lacks."""

    start: int
    end: int
    #: Each trigger's most severe event, and how often it fired.
    events: dict[Trigger, Event] = field(default_factory=dict)
    firings: Counter[Trigger] = field(default_factory=Counter)
    #: By topic: messages that never reached the recorder, and those that it had no room for.
    lost: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    #: Topics that start late, since the ring could not hold all their seconds before the trigger.
    shortened: set[str] = field(default_factory=set)
    #: Why it ends before its time, if it does.
    interrupted: str = ""
    #: Whether its safe stop came so soon that the lead-up is partly in the clip that ends at its start.
    needs_previous: bool = False

    def add(self, event: Event) -> None:
        """Note one more cause."""
        self.firings[event.trigger] += 1
        self.events[event.trigger] = max(self.events.get(event.trigger, event), event, key=lambda each: each.severity)

    @property
    def cause(self) -> Event:
        """The most severe event."""
        return max(self.events.values(), key=lambda event: event.severity)

    def described(self) -> dict[str, Any]:
        """As cause.json has it."""
        return {
            "trigger": self.cause.trigger.value,
            "cause": self.cause.text,
            "start_ns": self.start,
            "end_ns": self.end,
            "seconds": round((self.end - self.start) / SECOND, 3),
            "events": [
                {"trigger": trigger.value, "cause": event.text, "time_ns": event.time, "firings": self.firings[trigger]}
                for trigger, event in self.events.items()
            ],
            "lost": dict(self.lost),
            "dropped": dict(self.dropped),
            "shortened": sorted(self.shortened),
            "interrupted": self.interrupted,
            "needs_previous": self.needs_previous,
        }


class ClipBag:
    """Takes a clip's messages."""

    def __init__(self, writer: BagWriter) -> None:
        self._writer = writer
        self._keys: dict[tuple[str, str], int] = {}

    def __contains__(self, channel: Channel) -> bool:
        return (channel.name, channel.layout.name) in self._keys

    def write(self, entry: Entry) -> None:
        """Log a message."""
        time, channel, data = entry
        key = channel.name, channel.layout.name
        if key not in self._keys:
            self._keys[key] = self._writer.add_topic(channel.name, channel.layout, latched=channel.latched)
        self._writer.write(self._keys[key], time, data)

    def sync(self) -> None:
        """Put the messages so far on the disk."""
        self._writer.sync()


@contextmanager
def clip_bag(folder: Path, generator: str, clip: Clip, past: list[Entry], **facts: object) -> Iterator[ClipBag]:
    """A new bag that replays by itself, with what it needs of the `past` logged at its start, and its cause.json."""
    with BagWriter(folder, generator) as writer:
        bag = ClipBag(writer)
        for entry in past:
            if entry.channel.latched:
                bag.write(entry._replace(time=clip.start))
        yield bag
        for entry in past:
            if entry.channel not in bag:
                bag.write(entry._replace(time=clip.start))
    write_json(folder / CAUSE, generator, clip.described() | facts)


def write_json(path: Path, generator: str, content: Mapping[str, object]) -> None:
    """Write a JSON file that names its generator and format version."""
    dump_json(path, {"generator": generator, "format_version": FORMAT_VERSION, **content})


def read_json(path: Path) -> dict[str, Any]:
    """A cause.json or index.json as it now is. Empty if it is missing or unreadable."""
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def our_clip(folder: Path, generator: str) -> dict[str, Any] | None:
    """The cause.json of a finished clip that `generator` wrote, if no one has renamed, edited or added to the clip."""
    texts = folder / CAUSE, folder / METADATA
    with suppress(OSError):
        if folder.is_symlink() or set(folder.iterdir()) != {*texts, storage_path(folder)} or any(map(is_edited, texts)):
            return None
        match read_json(folder / CAUSE):
            case {"generator": str(by), "format_version": 1, "trigger": str()} as cause if by == generator:
                return dict(cause) if CHECKSUM in cause or _is_consistent(cause) else None
    return None


def _is_consistent(cause: Mapping[str, Any]) -> bool:
    """Without a checksum, an edit shows as a key that was never written, or as a cause that is none of the events."""
    with suppress(KeyError, TypeError):
        events = [(event["trigger"], event["cause"]) for event in cause["events"]]
        return cause.keys() <= _KEYS_BEFORE_CHECKSUM and (cause["trigger"], cause["cause"]) in events
    return False
