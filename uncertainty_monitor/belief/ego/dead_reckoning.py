"""The vehicle's pose by dead reckoning, which takes its own motion out of what the sources see."""

from __future__ import annotations

import math
from bisect import bisect_right

from uncertainty_monitor.belief.ego.pose_check import PoseCheck
from uncertainty_monitor.belief.timing import Clocks, Stream
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.limits import MAX_SPEED, MAX_YAW_RATE
from uncertainty_monitor.motion import Motion, Pose

_KEPT = 1024


class DeadReckoning:
    """Integrates speed and yaw rate, which every ego type gives and which never jump as a localised pose does."""

    def __init__(self, clocks: Clocks, timeout: float) -> None:
        self.stream = Stream(clocks)
        self._timeout = round(timeout * SECOND)
        self.pose_check = PoseCheck()
        self._times: list[int] = []
        self._states: list[tuple[float, float, float, float, float]] = []
        # Every source asks for the same moment.
        self._asked, self._answer = 0, (0.0, 0.0, 0.0)
        #: Until when the latest motion may be relied on.
        self.fresh_until = 0
        self.speed = self.yaw_rate = 0.0
        #: Metres driven, in either direction.
        self.distance = 0.0

    def add(self, motion: Motion, now: int) -> bool:
        """Take a measurement, and say whether its figures were sound."""
        if not (abs(motion.speed) < MAX_SPEED and abs(motion.yaw_rate) < MAX_YAW_RATE):
            return False
        time = self.stream.place(motion.stamp, now)
        if time is None:
            return True
        speed, yaw_rate = self.pose_check.take(motion, time)
        if self._times:
            self.distance += abs(self.speed) * (time - self._times[-1]) / SECOND
        self._states.append((*self.pose_at(time), speed, yaw_rate))
        self._times.append(time)
        self._asked = time
        if len(self._times) > 2 * _KEPT:
            del self._times[:_KEPT], self._states[:_KEPT]
        self.speed, self.yaw_rate = speed, yaw_rate
        # Its usual lag is allowed for, unless that is itself longer than the timeout.
        lag = self.stream.lag
        self.fresh_until = time + self._timeout + (lag if lag < self._timeout else 0)
        return True

    def pose_at(self, time: int) -> Pose:
        """The pose then, carried on from the last measurement before it. A turn lasts no longer than the timeout."""
        if time == self._asked or not self._times:
            return self._answer
        index = bisect_right(self._times, time, 1) - 1
        x, y, yaw, speed, yaw_rate = self._states[index]
        seconds = (time - self._times[index]) / SECOND
        straight = seconds - self._timeout / SECOND
        if straight > 0:
            seconds -= straight
            heading = yaw + yaw_rate * seconds
            x, y = x + speed * straight * math.cos(heading), y + speed * straight * math.sin(heading)
        heading = yaw + yaw_rate * seconds / 2
        x, y = x + speed * seconds * math.cos(heading), y + speed * seconds * math.sin(heading)
        self._asked, self._answer = time, (x, y, yaw + yaw_rate * seconds)
        return self._answer
