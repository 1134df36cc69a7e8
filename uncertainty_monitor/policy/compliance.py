"""Whether the vehicle keeps to a DEFENSIVE limit that it is sent. Times are in nanoseconds."""

from __future__ import annotations

from collections import deque

from uncertainty_monitor.belief.timing import SECOND
from uncertainty_monitor.config import Vehicle
from uncertainty_monitor.constants import BRAKING_BUILD_UP, EGO_TOLERANCE, REST
from uncertainty_monitor.policy.causes import Cause, Finding


class Compliance:
    """A vehicle may be over a limit for as long as it takes to react, and after that only while it brakes."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._vehicle = vehicle
        #: The limits of the last `reaction_time` that no later one exceeds, each with the time until which it stood.
        self._limits: deque[tuple[int, float]] = deque()
        #: When the speed was last within the highest of those, and the most that it reached before the brakes acted.
        self._within = 0, 0.0
        #: The limit that was not kept to, until the vehicle has slowed to it.
        self._ignored: float | None = None

    def find(self, limit: float, speed: float, now: int) -> list[Finding]:
        """The cause, if it stands. `limit` has been in force until now, and `speed` is unsigned, or NaN."""
        limits, vehicle = self._limits, self._vehicle
        while limits and limits[-1][1] <= limit:
            limits.pop()
        limits.append((now, limit))
        while now - limits[0][0] > vehicle.reaction_time * SECOND:
            limits.popleft()
        due = limits[0][1] if self._ignored is None else self._ignored
        if not speed > due * (1 + EGO_TOLERANCE) + REST:
            self._within, self._ignored = (now, 0.0), None
            return []
        since, first_speed = self._within
        braked = (now - since) / SECOND - BRAKING_BUILD_UP / 2
        if braked <= 0:
            self._within = since, max(first_speed, speed)
        elif speed > first_speed - vehicle.deceleration / 2 * braked:  # One that obeys shows half the braking at least.
            self._ignored = due
        return [] if self._ignored is None else [Cause.LIMIT_IGNORED.found(limit=self._ignored)]
