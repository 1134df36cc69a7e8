"""What stands between the detectors and the planner: the monitor, or a topic watchdog. Times are in nanoseconds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

from uncertainty_monitor.belief.model import Model
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.detections import Detections
from uncertainty_monitor.monitor import Monitor
from uncertainty_monitor.offline.replay.truth import reader_of
from uncertainty_monitor.offline.simulate.scenario import OBJECTS
from uncertainty_monitor.status import NOMINAL, SAFE_STOP, Mode, Status
from uncertainty_monitor.wire import Layout, layout_of

#: The age of its newest frame at which the watchdog treats a source as dead.
_TIMEOUT = SECOND // 2


class Supervisor(Protocol):
    """It is given every message, and says what the planner may do."""

    #: The objects for the planner, which empties the list.
    frames: list[Detections]

    def take(self, topic: str, now: int, data: bytes) -> None:
        """Take a serialized message."""

    def verdict(self, now: int) -> tuple[Mode, float, Sequence[str]]:
        """The mode, the speed limit and the causes."""


class Monitored:
    """The monitor, with an operator who resets a latched stop as soon as that is allowed."""

    def __init__(self, config: Config, model: Model | None, types: Mapping[str, str]) -> None:
        self.frames: list[Detections] = []
        self._reader = reader_of(layout_of(OBJECTS))
        self._monitor = Monitor(config, self, model, commanding=True)
        wanted = [topic.name for topic in self._monitor.topics if topic.name in types]
        self._handlers = {topic: self._monitor.connect(topic, layout_of(types[topic])) for topic in wanted}
        self._status: Status | None = None

    def take(self, topic: str, now: int, data: bytes) -> None:
        """Take a serialized message."""
        monitor = self._monitor
        while (due := monitor.due or now) < now or not self._status:
            monitor.tick(due)
            if self._status and self._status.latched:
                monitor.reset(due)
        if handler := self._handlers.get(topic):
            handler(data, now)

    def verdict(self, _now: int) -> tuple[Mode, float, Sequence[str]]:
        """The latest status's mode, speed limit and causes."""
        status = self._status
        return (status.mode, status.speed_limit, status.causes) if status else (SAFE_STOP, 0.0, ())

    def objects(self, _layout: Layout, data: bytes, _now: int) -> None:
        """Take what the monitor publishes."""
        self.frames.append(self._reader.read(data))

    def status(self, status: Status) -> None:
        """Take what the monitor decides."""
        self._status = status

    def diagnostics(self, status: Status) -> None:
        """Unused."""


class Watchdog:
    """Stops the vehicle while no source has a recent frame, and lets it go on when one has.

    The planner gets the first of `topics` that has a recent frame, or with `every`, all of them.
    """

    def __init__(self, topics: Sequence[str], *, every: bool) -> None:
        self.frames: list[Detections] = []
        self._reader, self._every = reader_of(layout_of(OBJECTS)), every
        self._stamps = dict.fromkeys(topics, 0)

    def take(self, topic: str, now: int, data: bytes) -> None:
        """Take a serialized message."""
        if topic in self._stamps:
            frame = self._reader.read(data)
            self._stamps[topic] = frame.stamp
            alive = self._alive(now)
            if topic in (alive if self._every else alive[:1]):
                self.frames.append(frame)

    def verdict(self, now: int) -> tuple[Mode, float, Sequence[str]]:
        """There is no mode between driving on and stopping."""
        return (NOMINAL, math.inf, ()) if self._alive(now) else (SAFE_STOP, 0.0, ("no source has a recent frame",))

    def _alive(self, now: int) -> list[str]:
        return [topic for topic, stamp in self._stamps.items() if now - stamp < _TIMEOUT]
