"""How much of a velocity command may pass. The answer is one factor for all of it, which keeps its curvature."""

from __future__ import annotations

import math

from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.status import SAFE_STOP, Status

#: Linear x, y and z in m/s, then angular x, y and z in rad/s.
Velocity = tuple[float, float, float, float, float, float]
_Vector = tuple[float, float, float]
_REST: _Vector = (0.0, 0.0, 0.0)


def allowed_speed(status: Status) -> float:
    """The limit to command. Zero is a stop, which also ends turning on the spot."""
    return status.speed_limit if status.ready and status.mode != SAFE_STOP and status.speed_limit > 0 else 0.0


class Gate:
    """Gives the share, from 0 to 1, of the latest command that is in force. Times are steady, in seconds."""

    def __init__(self, config: Config) -> None:
        self._timeout = config.twist.timeout
        self._deceleration = config.vehicle.deceleration
        self._angular_deceleration = config.twist.angular_deceleration
        self._ready, self._limit = False, 0.0
        self._now = self._received_at = -math.inf
        #: The latest command, as sizes and unit vectors.
        self._speed, self._heading = 0.0, _REST
        self._turn, self._axis = 0.0, _REST
        #: What is in force along those vectors. In a stop the turn only falls, so that steering cannot prolong it.
        self._moving = self._turning = 0.0
        self._share = 0.0

    def take(self, command: Velocity | None, now: float) -> float:
        """Take a command, or None for one that could not be read."""
        if command is None:
            return self._halt()
        (speed, heading), (turn, axis) = _polar(*command[:3]), _polar(*command[3:])
        if not (self._ready and math.isfinite(speed) and math.isfinite(turn)):
            return self._halt()
        # Only motion that goes on is braked. One that begins, as in a reversal, gets no more than the limit.
        self._moving *= _overlap(self._heading, heading)
        self._turning *= _overlap(self._axis, axis)
        self._speed, self._heading, self._turn, self._axis, self._received_at = speed, heading, turn, axis, now
        return self._advance(now, 1.0)

    def follow(self, status: Status, now: float) -> float | None:
        """Take a status. Gives a share if one should go out without waiting for a command: a lower one, or zero."""
        self._ready, self._limit = status.ready, allowed_speed(status)
        before = self._share
        if not (before and status.ready) or now - self._received_at > self._timeout:
            return self._halt()
        share = self._advance(now, before)
        return share if share < before else None

    def _halt(self) -> float:
        self._share = self._moving = self._turning = 0.0
        return 0.0

    def _advance(self, now: float, most: float) -> float:
        seconds, self._now = now - self._now, now
        speed, turn = self._speed, self._turn
        braked = max(self._moving - self._deceleration * seconds, 0.0)
        if self._limit:
            share = min(max(self._limit, braked) / speed, most) if speed else most
            self._turning = share * turn
        else:
            # Whichever of the two takes longer to brake sets the pace, but a turn never adds speed.
            turning = max(self._turning - self._angular_deceleration * seconds, 0.0)
            share = turning / turn if turn else 0.0
            if speed:
                share = max(min(share, self._moving / speed), braked / speed)
            share = min(share, most)
            self._turning = min(turning, share * turn)
        self._share, self._moving = share, share * speed
        return share


def _polar(x: float, y: float, z: float) -> tuple[float, _Vector]:
    size = math.hypot(x, y, z)
    return size, (x / size, y / size, z / size) if size else _REST


def _overlap(a: _Vector, b: _Vector) -> float:
    return min(max(a[0] * b[0] + a[1] * b[1] + a[2] * b[2], 0.0), 1.0)
