"""The conditions that start a clip, shared by the recorder and `mine`."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.belief.health.predicted_failure import AT_THRESHOLD
from uncertainty_monitor.belief.records import IN_VIEW, TENTATIVE, State
from uncertainty_monitor.clips.settings import Triggers
from uncertainty_monitor.detections import Records
from uncertainty_monitor.monitor import Monitor
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import DEFENSIVE, SAFE_STOP, Status
from uncertainty_monitor.wire import Layout

#: An object is uncertain while its probability of existing is between these.
UNLIKELY, LIKELY = 0.2, 0.8


class Trigger(Enum):
    """The most severe first."""

    SAFE_STOP = "safe_stop"
    SERVICE = "service"
    FAILURE = "failure"
    MODE = "mode"
    FLICKER = "flicker"
    DISAGREEMENT = "disagreement"
    UNCERTAIN = "uncertain"


_WORDS = {
    Trigger.UNCERTAIN: "objects that may or may not be real",
    Trigger.FLICKER: "objects lost or found again in plain view",
    Trigger.DISAGREEMENT: "objects that the sources disagree on",
}
_SEVERITY = {trigger: -place for place, trigger in enumerate(Trigger)}


class Event(NamedTuple):
    """One firing, at a time in nanoseconds. `objects` is how many it is about, or 0 if it is about more than those."""

    time: int
    trigger: Trigger
    text: str
    objects: int = 0

    @property
    def severity(self) -> tuple[int, int]:
        """Greater for the event that should name a clip."""
        return _SEVERITY[self.trigger], self.objects


class ModeTrigger:
    """Fires when a monitor's mode becomes more cautious. Its start-up and its recoveries are no corner cases."""

    def __init__(self, settings: Triggers, fire: Callable[[Event], object]) -> None:
        self._defensive, self._fire = settings.defensive, fire
        self._mode = DEFENSIVE  # So that a stop which already stands is recorded.

    def take(self, status: Status, now: int) -> None:
        """Take each status."""
        before, self._mode = self._mode, status.mode
        if status.ready and status.mode > before:
            # Every drive ends with the monitor's exit, and clips that are never deleted would pile up.
            exits = [detail.code for detail in status.details[:1]] == [Cause.SHUT_DOWN.code]
            stop = status.mode is SAFE_STOP and not exits
            if stop or self._defensive:
                text = f"{status.mode.name}: {'; '.join(status.causes)}"
                ids = {detail.object_id for detail in status.details}
                objects = 0 if 0 in ids else len(ids)
                self._fire(Event(now, Trigger.SAFE_STOP if stop else Trigger.MODE, text, objects))


class SceneTriggers:
    """A monitor's outlet that fires on the tracks of each frame. Call `attach` first."""

    def __init__(self, settings: Triggers, sources: list[str], fire: Callable[[Event], object]) -> None:
        self._settings, self._sources, self._fire = settings, sorted(sources), fire
        self._ready = False
        self._failing: set[str] = set()
        #: The ids of the objects that were missing from the last frame.
        self._missing: set[int] = set()

    def attach(self, monitor: Monitor) -> None:
        """Set the monitor whose tracks are read."""
        self._monitor = monitor

    def objects(self, _layout: Layout, _data: bytes, now: int) -> None:
        """Count the uncertain, flickering and disputed objects of the frame that has just been fused."""
        for trigger, count in self._count(self._monitor.scene.state).items():
            if self._ready and 0 < getattr(self._settings, trigger.value) <= count:
                self._fire(Event(now, trigger, f"{_WORDS[trigger]}: {count}", count))

    def status(self, status: Status) -> None:
        """Look for predicted failures here, since a source that fails may leave no frames to fuse."""
        self._ready = status.ready
        if not self._settings.failure:
            return
        failures = self._monitor.scene.state.sources["predicted_failure"].tolist()
        failing = {name for name, each in zip(self._sources, failures, strict=True) if each >= AT_THRESHOLD}
        for name in sorted(failing - self._failing):
            self._fire(Event(status.stamp, Trigger.FAILURE, f"{name} predicts that it is failing"))
        self._failing = failing

    def diagnostics(self, status: Status) -> None:
        """Unused: they repeat the status."""

    def expected_errors(self) -> float:
        """The expected number of published ghosts and withheld real objects in the latest frame."""
        state = self._monitor.scene.state
        tracks = state.tracks[: state.scene[0]["tracks"]]
        tracks = tracks[self._counted(tracks) & tracks["present"]]
        return float(np.sum(np.where(tracks["published"], 1 - tracks["existence"], tracks["existence"])))

    def _counted(self, tracks: Records) -> NDArray[np.bool_]:
        """Beside 3D objects, a camera's own tracks would count each object twice."""
        return np.asarray((tracks["frame_group"] == self._monitor.scene.target["frame_group"]) & ~tracks["duplicate"])

    def _count(self, state: State) -> dict[Trigger, int]:
        used, sources = state.scene[0]["tracks"], state.sources
        tracks, source_tracks = state.tracks[:used], state.source_tracks[:used]
        counted = self._counted(tracks)
        present = counted & tracks["present"]

        detected = source_tracks["detected"] == sources["time"]
        supported = (detected & sources["voting"] & (source_tracks["log_odds"] >= 0)).any(axis=1)
        missed = (~detected & sources["voting"] & (source_tracks["visibility"] == IN_VIEW)).any(axis=1)

        gone = counted & (tracks["phase"] != TENTATIVE) & tracks["in_view"] & ~(tracks["present"] | tracks["leaving"])
        was_missing, self._missing = self._missing, set(tracks["id"][gone].tolist())
        found = was_missing.intersection(tracks["id"][present].tolist())
        return {
            Trigger.UNCERTAIN: int(np.sum(present & (tracks["existence"] > UNLIKELY) & (tracks["existence"] < LIKELY))),
            Trigger.FLICKER: len(self._missing - was_missing) + len(found),
            Trigger.DISAGREEMENT: int(np.sum(present & supported & missed)),
        }
