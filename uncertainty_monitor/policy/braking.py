"""Whether a comfortable stop will do, and whether the vehicle keeps to the limit. Times are in nanoseconds."""

from __future__ import annotations

import math
from collections import deque

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.constants import BRAKING_BUILD_UP, EGO_TOLERANCE, EGO_WINDOW, REST
from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.policy.causes import Cause, Finding
from uncertainty_monitor.stopping import stopping_distance


class Braking:
    """Decides whether a stop is an emergency. Once it is, it stays one until it is over."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._vehicle = vehicle
        self._began: tuple[int, float] | None = None
        self.emergency = False

    def follow(self, speed: float, room: float, now: int, *, measured: bool, stopping: bool) -> None:
        """Take the unsigned speed, which is `measured` or assumed, and the metres last known to be clear."""
        if not stopping:
            self._began, self.emergency = None, False
            return
        vehicle, gentle = self._vehicle, self._vehicle.comfortable_deceleration
        if self._began is None:
            self._began = now, speed
            needed = stopping_distance(speed, vehicle.reaction_time + BRAKING_BUILD_UP / 2, gentle)
            self.emergency = speed >= REST and needed > room - vehicle.margin
        began, first_speed = self._began
        braked = (now - began) / SECOND - vehicle.reaction_time - BRAKING_BUILD_UP
        if measured and braked <= -BRAKING_BUILD_UP:  # It may still gain speed until the brakes act.
            self._began = began, max(first_speed, speed)
        # A vehicle that obeys shows half of that braking at least.
        self.emergency |= measured and braked > 0 and speed > max(first_speed - gentle / 2 * braked, REST)


class Compliance:
    """Compares the speed with that of a vehicle that reacts after `reaction_time`, and brakes at `deceleration` / 2."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._vehicle = vehicle
        #: The limits of the last `reaction_time` that no later one exceeds, each with the time until which it stood.
        self._limits: deque[tuple[int, float]] = deque()
        #: The speed at which that vehicle began to brake, when that was, and when this one was last about as slow.
        self._first_speed, self._braking_since, self._kept_at = math.inf, 0, 0
        #: The limit that was not kept to, until the vehicle has slowed to it.
        self._ignored: float | None = None

    def find(self, limit: float, speed: float, gap: float, now: int) -> list[Finding]:
        """The cause, if it stands.

        `limit` has been in force until now, `speed` is unsigned or NaN, and `gap` is the metres to the nearest hazard.
        """
        if self._ignored is not None and _exceeds(speed, self._ignored):
            return [Cause.LIMIT_IGNORED.found(limit=self._ignored)]
        vehicle = self._vehicle
        self._ignored, due, deceleration = None, self._due(limit, now), vehicle.deceleration
        if not speed > due or self._first_speed == math.inf:
            self._first_speed, self._braking_since = math.inf if math.isnan(speed) else speed, now
        allowed = max(due, self._first_speed - deceleration / 2 * (now - self._braking_since) / SECOND)
        if not _exceeds(speed, allowed):
            self._kept_at = now
        # Close to a hazard there is no time for a tolerance: the evidence ends as the vehicle passes it.
        too_late = speed > allowed + REST and stopping_distance(speed, 0.0, deceleration) > max(gap, vehicle.margin)
        # Brakes let off before rest, so the last of the speed goes slowly.
        if too_late or now - self._kept_at > max(vehicle.reaction_time, EGO_WINDOW) * SECOND:
            self._ignored = limit
            return [Cause.LIMIT_IGNORED.found(limit=limit)]
        return []

    def _due(self, limit: float, now: int) -> float:
        """The highest limit of the last `reaction_time`."""
        limits = self._limits
        while limits and limits[-1][1] <= limit:
            limits.pop()
        limits.append((now, limit))
        while now - limits[0][0] > self._vehicle.reaction_time * SECOND:
            limits.popleft()
        return limits[0][1]


def _exceeds(speed: float, limit: float) -> bool:
    return speed > limit * (1 + EGO_TOLERANCE) + REST
