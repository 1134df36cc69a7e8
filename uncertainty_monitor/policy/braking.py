"""Whether a comfortable stop will do. Times are in nanoseconds."""

from __future__ import annotations

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.constants import BRAKING_BUILD_UP, REST
from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.stopping import stopping_distance


class Braking:
    """Judges each stop. Once it is an emergency, it stays one until it is over."""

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
