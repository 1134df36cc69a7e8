"""Stopping distance, and its inverse. The brakes act after `delay` seconds, at `deceleration` m/s²."""

from __future__ import annotations

import math

from numba.extending import register_jitable


@register_jitable  # type: ignore[untyped-decorator]
def stopping_distance(speed: float, delay: float, deceleration: float) -> float:
    """Metres covered from `speed` (m/s) to rest."""
    return speed * delay + speed**2 / (2 * deceleration)


def stoppable_speed(distance: float, delay: float, deceleration: float) -> float:
    """The speed (m/s) from which the vehicle comes to rest within `distance` metres."""
    lost = deceleration * delay
    return math.sqrt(lost**2 + 2 * deceleration * max(distance, 0.0)) - lost
