"""The Kalman filter: constant velocity, with white noise of density q for the acceleration.

    predict over t    x += v t        P += [[q t³/3, q t²/2], [q t²/2, q t]] and the motion's own part
    correct by z      K = P Hᵀ / (P_xx + r)        r = the larger of POSITION_NOISE² and the stated variance

In an image the unit of length is half the box's height.
"""

from __future__ import annotations

import numpy as np

from uncertainty_monitor.belief.geometry import position_at
from uncertainty_monitor.belief.records import KINDS, PERSON, VEHICLE
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import PERSON_SPEED, POSITION_NOISE, PROCESS_NOISE, VEHICLE_SPEED
from uncertainty_monitor.detections import Record

#: By kind, the standard deviation of a new track's speed.
_SPEEDS = np.array(
    [{VEHICLE: VEHICLE_SPEED, PERSON: PERSON_SPEED}.get(kind, VEHICLE_SPEED / 2) for kind in range(KINDS)]
)


@compiled
def initiate(track: Record, row: Record, time: float, unknown_speed: float) -> None:
    """Start at a detection, at rest. The track's size and kind must be set.

    `unknown_speed` is how fast the vehicle may be going unbeknown to its dead reckoning.
    """
    track.time, track.x, track.y, track.vx, track.vy = time, row.x, row.y, 0.0, 0.0
    track.position_variance, track.covariance = measurement_variance(track, row.variance), 0.0
    speed = VEHICLE_SPEED / 2 if track.in_image else _SPEEDS[track.kind]
    track.velocity_variance = speed**2 + unknown_speed**2


@compiled
def correct(track: Record, row: Record, time: float) -> None:
    """One step. A detection older than the track corrects it where it is, and counts for less."""
    expected_x, expected_y = position_at(track, time)
    error_x, error_y = row.x - expected_x, row.y - expected_y
    elapsed, noise = time - track.time, measurement_variance(track, row.variance)
    if elapsed > 0:
        track.position_variance = variance_at(track, time)
        track.covariance += elapsed * track.velocity_variance + PROCESS_NOISE * elapsed**2 / 2
        track.velocity_variance += PROCESS_NOISE * elapsed
        track.time, track.x, track.y = time, expected_x, expected_y
    else:
        noise += elapsed**2 * track.velocity_variance
    total = track.position_variance + noise
    position_gain, velocity_gain = track.position_variance / total, track.covariance / total
    track.x, track.y = track.x + position_gain * error_x, track.y + position_gain * error_y
    track.vx, track.vy = track.vx + velocity_gain * error_x, track.vy + velocity_gain * error_y
    track.velocity_variance -= velocity_gain * track.covariance
    track.covariance *= 1 - position_gain
    track.position_variance *= 1 - position_gain


@compiled
def variance_at(track: Record, time: float) -> float:
    """That of the track's predicted position."""
    elapsed = abs(time - track.time)
    drift = PROCESS_NOISE * elapsed**3 / 3
    return float(track.position_variance + elapsed * (2 * track.covariance + elapsed * track.velocity_variance) + drift)


@compiled
def measurement_variance(track: Record, stated: float) -> float:
    """`stated` is NaN if the detection has none. Detectors understate theirs, so it can only add."""
    stated /= unit(track) ** 2
    return stated if stated > POSITION_NOISE**2 else POSITION_NOISE**2


@compiled
def unit(track: Record) -> float:
    """The filter's unit of length, in metres or pixels."""
    return float(track.width / 2 if track.in_image else 1.0)
