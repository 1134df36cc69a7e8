"""The latest messages, bounded in age and in size."""

from __future__ import annotations

from collections import deque

from uncertainty_monitor.clips.clip import EarlierMessages, Entry

#: Bytes that Python spends on an entry, besides its data.
_OVERHEAD = 200


def size_of(entry: Entry) -> int:
    """The memory that it takes, in bytes."""
    return len(entry.data) + _OVERHEAD


class RingBuffer:
    """Messages that leave it go to `past`. Extra topics are evicted first, so images cannot push out detections."""

    def __init__(self) -> None:
        self.past = EarlierMessages()
        self.size = 0
        #: By topic: the time of the latest message that left for want of room.
        self.evicted: dict[str, int] = {}
        self._extra: deque[Entry] = deque()
        self._own: deque[Entry] = deque()

    def add(self, entry: Entry) -> None:
        """Take the newest message."""
        (self._extra if entry.channel.extra else self._own).append(entry)
        self.size += size_of(entry)

    def forget_before(self, time: int) -> None:
        """Drop older messages."""
        for entries in (self._extra, self._own):
            while entries and entries[0].time < time:
                self._release(entries)

    def shrink_to(self, size: float) -> None:
        """Drop the oldest messages until the rest fit."""
        while self.size > max(size, 0):
            entry = self._release(self._extra or self._own)
            self.evicted[entry.channel.name] = entry.time

    def drain(self) -> list[Entry]:
        """Remove and return all messages, in order of time."""
        entries = [self._release(each) for each in (self._own, self._extra) for _ in range(len(each))]
        return sorted(entries, key=lambda entry: entry.time)

    def _release(self, entries: deque[Entry]) -> Entry:
        entry = entries.popleft()
        self.size -= size_of(entry)
        self.past.note(entry)
        return entry
