"""When the objects go out: once for each frame of the primary source, once those with its stamps have reported."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from uncertainty_monitor.belief.source import Source
from uncertainty_monitor.clock import FOREVER, SECOND
from uncertainty_monitor.config.constants import FRAMES_KEPT, USUAL_PERIOD
from uncertainty_monitor.detections import Detections

#: A source that usually trails the primary by more than this updates the tracks, but is not waited for.
_TRAILING = round(USUAL_PERIOD * SECOND)
#: How long a late source is waited for, past its usual arrival.
_PATIENCE = _TRAILING // 2
_REGROUP = SECOND
_QUEUED = 64


class Frame(NamedTuple):
    """A frame for which objects may yet go out."""

    time: int
    source: Source
    detections: Detections


class Synchronizer:
    """Keeps every source's frames until the objects have passed them, so that none is lost in a handover."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._waiting: list[deque[Frame]] = [deque(maxlen=_QUEUED) for _ in sources]
        self._passed = self._regroup_at = 0
        self._any_waiting = False
        self._primary: Source | None = None
        self._awaited: list[Source] = []
        self._queues: list[deque[Frame]] = []
        #: When the frame that is held back will go out regardless.
        self.deadline = FOREVER

    def add(self, frame: Frame) -> None:
        """Take a frame that has updated the tracks."""
        if frame.time > self._passed:
            self._waiting[frame.source.index].append(frame)
            self._any_waiting = True

    def holds(self, source: Source) -> bool:
        """Whether a frame of the source is waiting."""
        return bool(self._waiting[source.index])

    def next(self, primary: Source | None, now: int) -> Frame | None:
        """The frame that is ready to go out, if any. At FOREVER, no late source is waited for."""
        self.deadline = FOREVER
        if primary is None or not self._any_waiting:
            return None
        if primary is not self._primary or now >= self._regroup_at:
            self._regroup(primary, now)
        frame = None
        for waiting in self._queues:
            if waiting and (frame is None or waiting[0].time < frame.time) and waiting[0].source.voting:
                frame = waiting[0]
        if frame is None:
            return None
        time, deadline = frame.time, 0
        for source in self._awaited:
            # Unless it has reported, or is slower and has no frame at this stamp.
            if source.time < time and source.voting and source.time + source.stream.period // 2 < time:
                given_up = time + source.stream.lag + _PATIENCE
                deadline = given_up if given_up > deadline else deadline
        if now >= deadline:
            return self._release(frame)
        self.deadline = deadline
        return None

    def _regroup(self, primary: Source, now: int) -> None:
        """Find the sources with the primary's stamps. One with its rate and frame group may replace a lost frame."""
        stream = primary.stream
        synchronous = [
            primary,
            *(each for each in self._sources if each is not primary and each.stream.shares_stamps(stream)),
        ]
        self._awaited = [each for each in synchronous if each.stream.lag - stream.lag < min(stream.period, _TRAILING)]
        self._queues = [
            self._waiting[each.index]
            for each in synchronous
            if each.frame_group == primary.frame_group
            and abs(each.stream.period - stream.period) <= stream.period // FRAMES_KEPT
        ]
        settled = primary.healthy and now != FOREVER
        self._primary, self._regroup_at = primary, now + _REGROUP if settled else 0

    def _release(self, frame: Frame) -> Frame:
        self._passed, self._any_waiting = frame.time, False
        for waiting in self._waiting:
            while waiting and waiting[0].time <= frame.time:
                waiting.popleft()
            if waiting:
                self._any_waiting = True
        return frame
