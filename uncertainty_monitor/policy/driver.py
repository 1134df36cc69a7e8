"""Whether the driver could take over. Times are in nanoseconds."""

from __future__ import annotations

import math

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.schema import DriverSettings
from uncertainty_monitor.motion import DriverState

#: Of the gaze regions, the road and the mirror are part of driving.
_ROAD, _MIRROR = 0, 5
#: Probabilities may add up to this much, for rounding.
_WHOLE = 1.02


class Driver:
    """Silence, nonsense and an unsure driver monitor all count as inattention."""

    def __init__(self, settings: DriverSettings) -> None:
        self._settings = settings
        self._attention = 0.0
        self._received_at = self._stamp = 0
        self._asked_at: int | None = None

    def take(self, state: DriverState, now: int) -> None:
        """Filter in a measurement. One whose stamp has stopped is none."""
        if state.stamp == self._stamp != 0:
            return
        gaze, seconds = state.gaze, (now - self._received_at) / SECOND
        sound = all(0 <= figure <= 1 for figure in (*gaze, state.drowsiness, state.load)) and sum(gaze) <= _WHOLE
        attention = (gaze[_ROAD] + gaze[_MIRROR]) * (1 - max(state.drowsiness, state.load)) if sound else 0.0
        if seconds > self._settings.timeout:  # One glance after a silence proves nothing.
            self._attention, seconds = 0.0, 0.0
        self._attention += (1 - math.exp(-seconds / self._settings.memory)) * (attention - self._attention)
        self._received_at, self._stamp = now, state.stamp

    def failure(self, now: int, *, asked: bool) -> str:
        """Why the driver has not answered a take-over request in time. Empty if they have, or still can."""
        silent = now - self._received_at > self._settings.timeout * SECOND
        if not asked or (not silent and self._attention >= self._settings.attention):
            self._asked_at = None
            return ""
        if self._asked_at is None:
            self._asked_at = now
        if now - self._asked_at < self._settings.take_over_time * SECOND:
            return ""
        return f"{self._settings.topic} is silent" if silent else f"attention is {self._attention:.2f}"
