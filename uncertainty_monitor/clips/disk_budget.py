"""Which of a clip's messages the disk has room for. Sizes are in bytes, and times in nanoseconds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from uncertainty_monitor.clips.clip import Clip, Entry
from uncertainty_monitor.clips.ring import size_of
from uncertainty_monitor.clips.triggers import Trigger
from uncertainty_monitor.clock import SECOND

#: For a clip's folders, metadata.yaml and cause.json, and for the records of each topic besides its definition.
_RESERVE, _PER_TOPIC = 2**15, 2**11
#: The disk is asked again after this much, since others write to it too.
_STEP = 2**18
#: The share of the room that extra topics may fill. The rest is for the monitor's.
_EXTRA = 0.9


class DiskBudget:
    """Admits a message only if the clip can still be finished with it, so a full disk never loses what is written.

    `free` gives the disk's free space. `make_room` takes the space that must be free now, and the space that it must
    be possible to free for that to be worth any deletion.
    """

    def __init__(
        self, clip: Clip, past: list[Entry], free: Callable[[], float], make_room: Callable[[float, float], None]
    ) -> None:
        self._clip, self._free, self._make_room = clip, free, make_room
        #: The clip's storage file, once it has one.
        self.file: Path | None = None
        #: By topic, the messages that were not admitted.
        self.dropped: Counter[str] = Counter()
        self._topics = {entry.channel.name for entry in past}
        #: The most that the finished clip takes with the messages admitted so far, and the most that it may take.
        self._size = _RESERVE + sum(size_of(entry) + _size_of_topic(entry) for entry in past)
        self._limit = 0.0
        #: Of the clip's messages: all that have come, which the caller's thread counts, and those admitted.
        self._expected = self._admitted = 0
        self._next_attempt = 0

    def expect(self, entry: Entry) -> None:
        """Note a message that is on its way to `admit`."""
        self._expected += size_of(entry)

    def admit(self, entry: Entry) -> bool:
        """Whether to write this message. Old clips are deleted as far as it needs."""
        channel = entry.channel
        size = self._size + size_of(entry) + (0 if channel.name in self._topics else _size_of_topic(entry))
        needed = size / _EXTRA if channel.extra else size
        if needed > self._limit:
            self._limit = min(self._room(needed, entry.time), needed + _STEP)
        if needed > self._limit:
            self.dropped[channel.name] += 1
            return False
        self._size, self._admitted = size, self._admitted + size_of(entry)
        self._topics.add(channel.name)
        return True

    def _room(self, needed: float, now: int) -> float:
        written = self.file.stat().st_size if self.file else 0
        if written + self._free() < needed and now >= self._next_attempt:
            # Older clips are deleted for any part of a safe stop, but for another clip only if all of it fits.
            whole = 0 if Trigger.SAFE_STOP in self._clip.events else self._size + self._expected - self._admitted
            self._make_room(needed - written, max(needed, whole) - written)
            if written + self._free() < needed:  # An attempt reads every clip's cause, so not for each message.
                self._next_attempt = now + SECOND
        return written + self._free()


def _size_of_topic(entry: Entry) -> int:
    """MCAP holds a definition twice."""
    return _PER_TOPIC + 2 * len(entry.channel.layout.text)
