"""The speed limit, in m/s."""

from __future__ import annotations

import math

from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP, Mode


class Limit:
    """Zero in SAFE_STOP, and never more than can stop within the clear distance. It rises at a bounded rate."""

    def __init__(self, config: Config) -> None:
        self.settings, self._max_speed = config.policy, config.vehicle.max_speed
        #: The speed before the caution. It is kept until the limit is gone, so that caps never compound.
        self._before = 0.0
        self._mode = SAFE_STOP
        self.value = 0.0

    def follow(
        self, mode: Mode, speed: float, stoppable: float, seconds: float, *, capped: bool, may_rise: bool
    ) -> None:
        """Move on by `seconds`. `speed` is the vehicle's, unsigned, and `stoppable` the most that the path allows."""
        policy, last = self.settings, self.value
        if self._mode is NOMINAL and mode is not NOMINAL:
            self._before = max(self._before, speed)
            last = min(last, max(speed, policy.creep_speed))  # It starts to fall from where it bites.
        self._mode = mode
        risen = last + policy.limit_rise_rate * seconds * may_rise
        if mode is SAFE_STOP:
            self.value = 0.0
        elif mode is DEFENSIVE:
            falling = max(self._cap(capped=capped), last - policy.limit_fall_rate * seconds)
            # A vehicle that has not yet slowed for a cause that is over need not go on braking.
            self.value = min(falling, stoppable, max(risen, speed * may_rise))
        elif may_rise and risen >= max(self._before, self._max_speed):
            self.value, self._before = math.inf, 0.0
        else:
            self.value = max(risen, speed * may_rise)

    def start(self, mode: Mode, speed: float, stoppable: float) -> None:
        """At start-up there has been no caution to recover from, so the limit is at once what the mode allows."""
        self._mode, self._before = mode, 0.0 if mode is NOMINAL else max(self._before, speed)
        self.value = math.inf if mode is NOMINAL else min(self._cap(capped=False), stoppable)

    def correct(self, speed: float) -> None:
        """The speed that the cap started from has turned out to be wrong, and is really this."""
        self._before, self.value = speed, min(self.value, max(speed, self.settings.creep_speed))

    def _cap(self, *, capped: bool) -> float:
        policy = self.settings
        cap = policy.defensive_speed or (policy.defensive_share if capped else 1.0) * self._before
        return max(min(cap, self._max_speed) if capped else cap, policy.creep_speed)
