"""The twist, compared with the pose that comes with it. Times are in nanoseconds."""

from __future__ import annotations

import math
from collections import deque
from statistics import median

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.constants import EGO_TOLERANCE, EGO_WINDOW, FEW, REST
from uncertainty_monitor.motion import Motion

_WINDOW = round(EGO_WINDOW * SECOND)


class PoseCheck:
    """Takes the motion from the pose while the two differ: the twist may be zero, or in other axes or units.

    One window that differs is a jump of the localisation, and a pose that stands still is one that is not filled in.
    """

    def __init__(self) -> None:
        self._first: Motion | None = None
        self._began = self._count = self._differing = 0
        self._use_pose = False
        #: Whether a pose that moves bears out the motion that is given.
        self.confirms = False
        self._speeds = self._yaw_rates = 0.0
        self._by_pose: deque[tuple[float, float]] = deque(maxlen=FEW)
        self._motion = 0.0, 0.0

    def take(self, motion: Motion, time: int) -> tuple[float, float]:
        """The speed and the yaw rate to go by."""
        self._speeds += motion.speed
        self._yaw_rates += motion.yaw_rate
        self._count += 1
        if time - self._began >= _WINDOW:
            if self._first and math.isfinite(self._first.yaw + motion.yaw):
                self._compare(self._first, motion, time)
            self._first, self._began = motion, time
            self._speeds, self._yaw_rates, self._count = motion.speed, motion.yaw_rate, 1
        return self._motion if self._use_pose else (motion.speed, motion.yaw_rate)

    def _compare(self, first: Motion, last: Motion, time: int) -> None:
        seconds, turn = (time - self._began) / SECOND, math.remainder(last.yaw - first.yaw, math.tau)
        heading = first.yaw + turn / 2
        ahead = (last.x - first.x) * math.cos(heading) + (last.y - first.y) * math.sin(heading)
        speed, yaw_rate = ahead / seconds, turn / seconds
        self._by_pose.append((speed, yaw_rate))
        differs = _differ(speed, self._speeds / self._count) or _differ(yaw_rate, self._yaw_rates / self._count)
        moves = abs(speed) >= REST or abs(yaw_rate) >= REST
        self._differing = self._differing + 1 if differs and moves else 0
        # A wrong twist agrees now and then, as on a straight, so the pose is kept for as long as it moves.
        if self._differing >= FEW:
            self._use_pose = True
        elif differs and not moves:
            self._use_pose = False
        self.confirms = moves and (self._use_pose or not differs)
        if self._use_pose:
            speeds, yaw_rates = zip(*self._by_pose, strict=True)
            self._motion = median(speeds), median(yaw_rates)


def _differ(one: float, other: float) -> bool:
    return abs(one - other) > REST + EGO_TOLERANCE * abs(one)
