"""Stamps, whatever clock wrote them, as times on the monitor's clock. All times are integer nanoseconds."""

from __future__ import annotations

from collections import deque
from itertools import pairwise
from statistics import median_low

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.constants import CLOCK_DRIFT, FRAMES_KEPT, OLDEST_STAMP, STAMP_AHEAD, USUAL_PERIOD

_AHEAD, _OLDEST, _USUAL_PERIOD = (round(each * SECOND) for each in (STAMP_AHEAD, OLDEST_STAMP, USUAL_PERIOD))
_DRIFTS_IN = round(1 / CLOCK_DRIFT)


class Clocks:
    """The offsets of the clocks that stamp the input. Streams on one clock share one, so that they still agree."""

    def __init__(self) -> None:
        self._offsets: deque[int] = deque([0], maxlen=64)
        #: The offset of the system's clock, and that of the clock that the objects are stamped by.
        self._system = 0
        self._output: int | None = None
        self.streams: list[Stream] = []

    def find(self, lag: int, least: int = -_AHEAD, most: int = _OLDEST) -> int | None:
        """The known offset that brings `lag` within the bounds. After a step of the system's clock, its new one."""
        return next((offset for offset in (self._system, *self._offsets) if least <= lag - offset <= most), None)

    def adopt(self, lag: int) -> int:
        """The offset for a stream whose stamps trail their arrival by `lag`."""
        offset = self.find(lag)
        return self.add(lag) if offset is None else offset

    def add(self, offset: int) -> int:
        """Make an offset known, and return it."""
        self._offsets.append(offset)
        return offset

    def step(self, by: int) -> None:
        """Expect stamps to jump, since the system's clock has."""
        in_use = {self._system, *(stream.offset for stream in self.streams)}
        self._offsets.extend(sorted(offset - by for offset in in_use))
        self._system -= by

    def stamp(self, time: int, offset: int) -> int:
        """The stamp for objects at `time`, from a source with that offset.

        They keep to one clock through glitches and handovers, and change only to one that is nearer the system's.
        """
        if self._output is None or abs(offset - self._system) < abs(self._output - self._system):
            self._output = offset
        return time - self._output


class Stream:
    """The timing of one topic: its clock, its period and its usual lag."""

    def __init__(self, clocks: Clocks) -> None:
        self._clocks = clocks
        clocks.streams.append(self)
        self._least_lag = 0
        self.offset = 0
        self.period = _USUAL_PERIOD
        self.lag = 0
        #: How old the last message was when it arrived.
        self.age = 0
        #: The times of the latest frames.
        self.times: deque[int] = deque(maxlen=FRAMES_KEPT)

    def place(self, stamp: int, now: int) -> int | None:
        """The time of a message that arrives `now`, or None if its stamp is no later than the last."""
        times = self.times
        if stamp == 0:  # Never set, so the arrival is all there is.
            stamp, self.offset = max(now, times[-1] + 1) if times else now, 0
        if not times:
            self.offset = self._clocks.adopt(now - stamp)
            self._least_lag = self.lag = now - stamp - self.offset
        elif abs(now - stamp - self.offset - self.lag) > _AHEAD or stamp + self.offset < times[-1]:
            self._follow_clock(stamp, now)
        time = stamp + self.offset
        self.age = now - time
        if times:
            if time <= times[-1]:
                return None
            self._learn(time - times[-1], now - time)
        times.append(time)
        return time

    def _follow_clock(self, stamp: int, now: int) -> None:
        """Change offset if the stamps have jumped. Stamps that carry on in order are merely late."""
        advance = stamp + self.offset - self.times[-1]
        ahead = now - stamp - self.offset < min(self.lag, 0) - _AHEAD
        if advance >= 0 and not ahead:
            # Unless it is the arrivals that have jumped, onto a clock that is known.
            if now - stamp - self.offset > _OLDEST and (known := self._clocks.find(now - stamp)) is not None:
                self.offset = known
            return
        slack = min(_AHEAD, abs(advance - self.period) // 2)
        known = self._clocks.find(now - stamp - self.lag, -slack, slack)
        if known is not None:
            self.offset = known
        elif ahead or advance < -_OLDEST:
            self.offset = self._clocks.add(now - stamp - self.lag)

    def _learn(self, gap: int, lag: int) -> None:
        if len(self.times) < FRAMES_KEPT:
            self.period = self._median_gap(gap)
        elif gap < 2 * self.period:
            self.period += (gap - self.period) // FRAMES_KEPT
        elif min(later - earlier for earlier, later in pairwise(self.times)) >= 2 * self.period:
            self.period = self._median_gap(gap)  # One outage is not a slower rate, but gap after gap is.
        # A growing backlog must not become usual, so the lag may rise no faster than clocks drift.
        least = self._least_lag + gap // _DRIFTS_IN
        self._least_lag = least = lag if lag < least else least
        self.lag += ((lag if lag < least + _USUAL_PERIOD else least + _USUAL_PERIOD) - self.lag) // FRAMES_KEPT

    def _median_gap(self, latest: int) -> int:
        return median_low([latest, *(later - earlier for earlier, later in pairwise(self.times))])

    def shares_stamps(self, other: Stream) -> bool:
        """Whether the two are driven by one trigger. One match could be chance."""
        return len(set(self.times).intersection(other.times)) > 1
