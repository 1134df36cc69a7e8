"""What to tell Autoware's velocity limit selector, and when.

The selector keeps each sender's limit until that sender clears it. It passes on the lowest speed, with the braking of
the one sender that has the highest `max_jerk`. Limits and clears come on two latched topics, which a selector that
starts late may take in either order. So each topic's latched message is kept harmless by itself.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from uncertainty_monitor.config.schema import Vehicle

#: In m/s. The selector takes the least of its limits and its own maximum, so this one restricts nothing.
NO_LIMIT = 1000.0
#: Statuses between repeats of a limit, at 20 a second. They are counted, since a clock may stand still or go back.
_LIMIT_EVERY = 5
#: Statuses after which a release goes out once more. Its clear may have overtaken it, and left it in the table.
_RELEASE_AGAIN = 20
#: Statuses for which a clear may still be on its way, and so undo a later limit. Each of them repeats that limit.
_CLEAR_UNDER_WAY = 20
#: 0.3 / 0.1 is just under 3.
_ROUNDING = 1e-9
#: The share of `reaction_time` in which braking builds up. The smoother plans to stop braking at each step of a
#: falling limit, so it trails that limit by the whole of this time. The rest is left for delays.
_BUILD_UP_SHARE = 0.25
#: The least seconds in which braking builds up, and the ratio of jerks that surely wins in a float32.
_QUICKEST, _OUTBID = 0.1, 1.01
_LARGEST = 1e38


class Constraints(NamedTuple):
    """Those of a VelocityLimit, in m/s² and m/s³. The first two are negative."""

    min_acceleration: float
    min_jerk: float
    max_jerk: float


#: What the selector gives a limit that has none, with its stock parameters.
NORMAL = Constraints(-1.0, -1.0, 1.0)
#: With no jerk they are never chosen, so they displace no other sender's.
INERT = Constraints(0.0, 0.0, 0.0)


def braking_of(vehicle: Vehicle) -> Constraints:
    """The braking that stopping distances count on.

    A stop has it too. Asked for less than the braking that is under way, the smoother plans to stop on the spot.
    """
    jerk = vehicle.deceleration / max(_BUILD_UP_SHARE * vehicle.reaction_time, _QUICKEST)
    # As the message carries them, so that they equal another monitor's copy.
    return Constraints(*np.array([-vehicle.deceleration, -jerk, jerk], np.float32).tolist())


def hardest(ours: Constraints, others: Collection[Constraints]) -> Constraints:
    """Constraints with which the selector brakes at least as hard as each sender asks, whichever of them it chooses."""
    everyone = ours, *others
    braking = min(each.min_acceleration for each in everyone), min(each.min_jerk for each in everyone)
    # A sender that brakes as hard may win. So two monitors do not outbid each other without end.
    weaker = [each for each in others if each[:2] != braking]
    bid = max([ours.max_jerk, *(_OUTBID * each.max_jerk for each in weaker)])
    return Constraints(*braking, min(bid, _LARGEST))


class LimitSchedule:
    """Turns each status's speed limit into the messages that are due. Soon after a release, none are."""

    def __init__(self, step: float) -> None:
        self._step = step
        #: The `max_velocity` that was sent last.
        self.sent = math.inf
        self._age = 0
        self._since_clear = math.inf

    def follow(self, speed_limit: float) -> tuple[float | None, bool | None]:
        """The `max_velocity` to send, and then the clear's `command`. None means no message."""
        limit = self._rounded_down(speed_limit)
        self._age += 1
        self._since_clear += 1
        # Older selectors take a clear that reaches them before any limit for a stop, so none stays latched.
        # They ignore a false command.
        clear = False if self._since_clear == 1 else None
        # A rise waits for the next repeat, because the planner moves its braking point with every change.
        if limit < self.sent or (self.sent < NO_LIMIT and self._age >= _LIMIT_EVERY):
            self.sent, self._age = limit, 0
            return limit, clear
        if self.sent == NO_LIMIT and self._age == _RELEASE_AGAIN:
            return NO_LIMIT, None
        if self.sent == NO_LIMIT and self._age in (1, _RELEASE_AGAIN + 1):
            self._since_clear = 0
            return None, True
        if self.sent < NO_LIMIT and self._since_clear <= _CLEAR_UNDER_WAY:
            return self.sent, None
        return None, clear

    def _rounded_down(self, limit: float) -> float:
        step = self._step if limit >= self._step else self._step / 10  # A creep must not become a stop.
        return NO_LIMIT if limit >= NO_LIMIT else math.floor(limit / step + _ROUNDING) * step
