"""One bag's corner cases, as a job that any process or machine can do. Times are in nanoseconds."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.belief.model import Model
from uncertainty_monitor.clips.settings import Mining, RecorderSettings
from uncertainty_monitor.clips.triggers import Event, ModeTrigger, SceneTriggers
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.monitor import compile_now
from uncertainty_monitor.offline.replay.drive import drive
from uncertainty_monitor.offline.replay.truth import reader_of
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire import Layout

#: The metres, or pixels, by which an object may have moved in what is still the same scene.
BLUR = {False: 1.5, True: 25.0}
#: Random Fourier features: the product of two scenes' sums counts the objects that they have in the same places.
_WAVES = np.random.default_rng(0).normal(size=(2, 64))


class Candidate(NamedTuple):
    """The best event of a stretch of time. `segment` counts the times that the bag's clock has gone back."""

    segment: int
    start: int
    end: int
    event: Event
    #: The errors that the monitor expects in a frame of it, on average.
    score: float
    #: Where the objects were at its start, event and end: a unit vector, or zero if there were none.
    descriptor: NDArray[np.float32]


class Scan(NamedTuple):
    """A bag's length, its candidates, each segment's events, and what could not be read."""

    length: int
    candidates: list[Candidate]
    events: list[list[Event]]
    damage: list[str]


@dataclass
class _Segment:
    start: int
    end: int
    events: list[Event] = field(default_factory=list)
    #: Each frame's time, its expected errors, and its objects' places in units of the blur.
    times: list[int] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    places: list[NDArray[np.float32]] = field(default_factory=list)

    def scene_at(self, time: int) -> NDArray[np.float32]:
        return self.places[max(bisect_right(self.times, time) - 1, 0)] if self.places else np.zeros((0, 2), np.float32)


class _EventCollector:
    """The monitor's outlet, which collects what the triggers find."""

    def __init__(self, config: Config, settings: RecorderSettings) -> None:
        self.segments: list[_Segment] = []
        self.length = 0
        self._modes = ModeTrigger(settings.triggers, self._note)
        self.scenes = SceneTriggers(settings.triggers, list(config.sources), self._note)

    def objects(self, layout: Layout, data: bytes, now: int) -> None:
        segment, frame = self._segment_at(now), reader_of(layout).read(data)
        segment.times.append(now)
        segment.errors.append(self.scenes.expected_errors())
        places = np.column_stack([frame.rows["x"], frame.rows["y"]]) / BLUR[frame.in_image]
        segment.places.append(np.nan_to_num(places.astype(np.float32), posinf=0, neginf=0))
        self.scenes.objects(layout, data, now)

    def status(self, status: Status) -> None:
        self._segment_at(status.stamp)
        self._modes.take(status, status.stamp)
        self.scenes.status(status)

    def diagnostics(self, status: Status) -> None: ...

    def _note(self, event: Event) -> None:
        self.segments[-1].events.append(event)

    def _segment_at(self, now: int) -> _Segment:
        if not self.segments or now < self.segments[-1].end:
            self.segments.append(_Segment(now, now))
        segment = self.segments[-1]
        # The status comes at 20 Hz, so a longer step is a jump of the clock, and adds no length.
        self.length += min(now - segment.end, SECOND)
        segment.end = now
        return segment


def scan(config: Config, model: Model | None, settings: RecorderSettings, path: Path) -> Scan:
    """Drive the monitor through the bag, with the recorder's triggers."""
    compile_now()
    collector = _EventCollector(config, settings)
    with Bag(path) as bag:
        drive(bag, config, collector, model=model, attach=collector.scenes.attach)
        candidates = [
            candidate
            for number, segment in enumerate(collector.segments)
            for candidate in _candidates(number, segment, settings.mining)
        ]
        return Scan(collector.length, candidates, [segment.events for segment in collector.segments], bag.damage)


def _candidates(number: int, segment: _Segment, settings: Mining) -> list[Candidate]:
    """The best event first, then the best that its clip does not hold, and so on."""
    before, after = round(settings.before * SECOND), round(settings.after * SECOND)
    totals = [0.0, *accumulate(segment.errors)]

    def score(event: Event) -> float:
        first, last = bisect_left(segment.times, event.time - before), bisect_right(segment.times, event.time + after)
        return (totals[last] - totals[first]) / max(last - first, 1)

    candidates: list[Candidate] = []
    chosen: list[int] = []
    for event in sorted(segment.events, key=lambda each: rank(each, score(each)), reverse=True):
        if bisect_left(chosen, event.time - after) == bisect_right(chosen, event.time + before):
            insort(chosen, event.time)
            start, end = max(event.time - before, segment.start), min(event.time + after, segment.end)
            scenes = descriptor([segment.scene_at(time) for time in (start, event.time, end)])
            candidates.append(Candidate(number, start, end, event, score(event), scenes))
    return candidates


def rank(event: Event, score: float) -> tuple[float, float]:
    """Greater is better. Stops, failures and faults rank first, since a score covers only detected objects."""
    return -math.inf if event.objects else event.severity[0], score


def descriptor(scenes: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    """A unit vector for a sequence of scenes, each of shape (N, 2): its objects' places in units of BLUR."""
    sums = np.concatenate([wave(places @ _WAVES).sum(axis=0) for places in scenes for wave in (np.cos, np.sin)])
    return np.asarray(sums / (np.linalg.norm(sums) or 1), np.float32)
