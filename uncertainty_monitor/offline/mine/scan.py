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
from uncertainty_monitor.clips.settings import Mining, Settings
from uncertainty_monitor.clips.triggers import Event, ModeWatch, SceneWatch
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


class Moment(NamedTuple):
    """An event that stands for its surroundings. `lap` counts the times that the bag's clock has gone back."""

    lap: int
    start: int
    end: int
    event: Event
    #: The errors that the monitor expects in a frame of it, on average.
    score: float
    #: Where the objects were at its start, event and end: a unit vector, or zero if there were none.
    look: NDArray[np.float32]


class Scan(NamedTuple):
    """A bag's length, its moments, each lap's events, and what could not be read."""

    length: int
    moments: list[Moment]
    events: list[list[Event]]
    damage: list[str]


@dataclass
class _Lap:
    start: int
    end: int
    events: list[Event] = field(default_factory=list)
    #: Each frame's time, its expected errors, and its objects' places in units of the blur.
    times: list[int] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    places: list[NDArray[np.float32]] = field(default_factory=list)

    def scene_at(self, time: int) -> NDArray[np.float32]:
        return self.places[max(bisect_right(self.times, time) - 1, 0)] if self.places else np.zeros((0, 2), np.float32)


class _Notes:
    """The monitor's outlet, which notes what the triggers find."""

    def __init__(self, config: Config, settings: Settings) -> None:
        self.laps: list[_Lap] = []
        self.length = 0
        self._modes = ModeWatch(settings.triggers, self._note)
        self.scenes = SceneWatch(settings.triggers, list(config.sources), self._note)

    def objects(self, layout: Layout, data: bytes, now: int) -> None:
        lap, frame = self._lap_at(now), reader_of(layout).read(data)
        lap.times.append(now)
        lap.errors.append(self.scenes.expected_errors())
        places = np.column_stack([frame.rows["x"], frame.rows["y"]]) / BLUR[frame.in_image]
        lap.places.append(np.nan_to_num(places.astype(np.float32), posinf=0, neginf=0))
        self.scenes.objects(layout, data, now)

    def status(self, status: Status) -> None:
        self._lap_at(status.stamp)
        self._modes.take(status, status.stamp)
        self.scenes.status(status)

    def diagnostics(self, status: Status) -> None: ...

    def _note(self, event: Event) -> None:
        self.laps[-1].events.append(event)

    def _lap_at(self, now: int) -> _Lap:
        if not self.laps or now < self.laps[-1].end:
            self.laps.append(_Lap(now, now))
        lap = self.laps[-1]
        # The status comes at 20 Hz, so a longer step is a jump of the clock, and earns no budget.
        self.length += min(now - lap.end, SECOND)
        lap.end = now
        return lap


def scan(config: Config, model: Model | None, settings: Settings, path: Path) -> Scan:
    """Drive the monitor through the bag, with the recorder's triggers."""
    compile_now()
    notes = _Notes(config, settings)
    with Bag(path) as bag:
        drive(bag, config, notes, model=model, meet=notes.scenes.meet)
        moments = [moment for number, lap in enumerate(notes.laps) for moment in _moments(number, lap, settings.mining)]
        return Scan(notes.length, moments, [lap.events for lap in notes.laps], bag.damage)


def _moments(number: int, lap: _Lap, settings: Mining) -> list[Moment]:
    """The best event first, then the best that its clip does not hold, and so on."""
    before, after = round(settings.before * SECOND), round(settings.after * SECOND)
    totals = [0.0, *accumulate(lap.errors)]

    def score(event: Event) -> float:
        first, last = bisect_left(lap.times, event.time - before), bisect_right(lap.times, event.time + after)
        return (totals[last] - totals[first]) / max(last - first, 1)

    moments: list[Moment] = []
    chosen: list[int] = []
    for event in sorted(lap.events, key=lambda each: rank(each, score(each)), reverse=True):
        if bisect_left(chosen, event.time - after) == bisect_right(chosen, event.time + before):
            insort(chosen, event.time)
            start, end = max(event.time - before, lap.start), min(event.time + after, lap.end)
            moments.append(
                Moment(
                    number,
                    start,
                    end,
                    event,
                    score(event),
                    look([lap.scene_at(time) for time in (start, event.time, end)]),
                )
            )
    return moments


def rank(event: Event, score: float) -> tuple[float, float]:
    """Greater is better. A score knows only of detected objects, so stops, failures and faults go before any."""
    return -math.inf if event.objects else event.gravity[0], score


def look(scenes: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    """A unit vector for a sequence of scenes, each of shape (N, 2): its objects' places in units of BLUR."""
    sums = np.concatenate([wave(places @ _WAVES).sum(axis=0) for places in scenes for wave in (np.cos, np.sin)])
    return np.asarray(sums / (np.linalg.norm(sums) or 1), np.float32)
