"""Which messages go into which clip. It has no clock or I/O, and times are in nanoseconds."""

from __future__ import annotations

from collections import deque

from uncertainty_monitor.clips.clip import Clip, Entry
from uncertainty_monitor.clips.ring import RingBuffer, size_of
from uncertainty_monitor.clips.settings import RecorderSettings
from uncertainty_monitor.clips.triggers import Event, Trigger
from uncertainty_monitor.clips.writer import ClipWriter
from uncertainty_monitor.clock import SECOND

MEGABYTE = 10**6
_HOUR = 3600 * SECOND
#: A longer step of the clock is a jump.
_LONGEST_STEP = 60 * SECOND
#: Shares of the memory. The ring leaves room for what arrives while it is written, and extra topics for the monitor's.
_RING, _EXTRA = 0.7, 0.95
#: The share of the rate limit that object triggers may use. In a busy street they would otherwise use it all.
_OBJECT_SHARE = 0.75


class ClipBuilder:
    """Buffers messages and, on a trigger, passes them to the writer. Buffer and writer stay within `memory`.

    A clip stays open for `before` past its end, since a trigger in that time would overlap it.
    """

    def __init__(self, settings: RecorderSettings, writer: ClipWriter) -> None:
        self._writer, self._ring = writer, RingBuffer()
        self._before, self._after = round(settings.before * SECOND), round(settings.after * SECOND)
        self._longest, self._memory = round(settings.longest * SECOND), settings.memory * MEGABYTE
        self._openings: deque[int] = deque()
        self._rate = settings.clips_per_hour
        #: The time that has passed, without the jumps. The rate limit goes by it.
        self._elapsed = 0
        self._clip: Clip | None = None
        #: The latest time, and that from which the ring would hold every message if it had the room.
        self._now = self._since = 0
        self._last_end: int | None = None
        #: The time, topic and count of the messages lately lost on their way here.
        self._losses: deque[tuple[int, str, int]] = deque(maxlen=10_000)

    def advance(self, now: int) -> None:
        """Let time pass. 0 means that there is no clock yet."""
        if now < self._now:
            self.finish("the clock went back")
        if now < self._now or not self._now:
            self._ring.drain()
            self._ring.evicted.clear()
            self._losses.clear()
            self._since = now
        if self._clip and now > self._clip.end + self._before:
            self.finish("the clock jumped ahead" if now - self._now > self._before + self._after else "")
        self._elapsed += min(max(now - self._now, 0), _LONGEST_STEP)
        self._now = now
        self._ring.forget_before(now - self._before)

    def take(self, entry: Entry) -> None:
        """Take a message."""
        self.advance(entry.time)
        if (clip := self._clip) and entry.time <= clip.end:
            self._ring.past.note(entry)
            if self._writer.backlog + size_of(entry) <= self._memory * (_EXTRA if entry.channel.extra else 1):
                self._writer.write(entry)
            else:
                clip.dropped[entry.channel.name] += 1
        else:
            self._ring.add(entry)
            self._ring.shrink_to(min(self._memory * _RING, self._memory - self._writer.backlog))

    def lose(self, topic: str, count: int) -> None:
        """Note messages that were sent, and never came."""
        if self._clip and self._now <= self._clip.end:
            self._clip.lost[topic] += count
        else:
            self._losses.append((self._now, topic, count))

    def fire(self, event: Event) -> bool:
        """Start or lengthen a clip. False if the rate limit forbids that."""
        self.advance(max(event.time, self._now))
        now, clip, stop = self._now, self._clip, event.trigger is Trigger.SAFE_STOP
        # A clip's first stop always joins it, or the seconds before the stop would be in a clip that may be deleted.
        if clip and (now + self._after - clip.start <= self._longest or (stop and event.trigger not in clip.events)):
            since = clip.end
        elif stop or self._may_open(event):
            self.finish()
            since = max(now - self._before, self._since)
            clip = self._clip = Clip(since, now)
            self._writer.begin(clip, self._ring.past.entries())
        else:
            return False
        clip.needs_previous |= stop and now - self._before < clip.start == self._last_end
        clip.add(event)
        clip.end = now + self._after
        clip.shortened.update(topic for topic, time in self._ring.evicted.items() if time >= since)
        while self._losses:
            time, topic, count = self._losses.pop()
            if time >= since:
                clip.lost[topic] += count
        for entry in self._ring.drain():
            self._writer.write(entry)
        return True

    def finish(self, why: str = "") -> None:
        """End the open clip, if there is one. `why` is noted if that cuts it short."""
        if clip := self._clip:
            if self._now < clip.end:
                clip.end, clip.interrupted = self._now, why
            self._clip, self._since, self._last_end = None, clip.end, clip.end
            self._writer.end()

    def _may_open(self, event: Event) -> bool:
        openings = self._openings
        while openings and self._elapsed - openings[0] >= _HOUR:
            openings.popleft()
        if len(openings) >= self._rate * (_OBJECT_SHARE if event.objects else 1):
            return False
        openings.append(self._elapsed)
        return True
