"""The road's centre line, and the mapping between road coordinates and the vehicle's frame.

Road coordinates are metres along the line and to its left. The vehicle's origin is on the line, and it heads along it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.detections import Record, Records

#: A stretch of constant curvature from `start` metres along the road, with its first pose in `odom`.
SEGMENT = np.dtype([(name, "f8") for name in ("start", "curvature", "x", "y", "yaw")])
#: Metres by which segments overlap, so that rounding leaves no point between two.
_OVERLAP = 1e-6


class Bend(NamedTuple):
    """An arc from `start` metres along the road. Its curvature is in 1/m, and positive to the left."""

    start: float
    length: float
    curvature: float


def road_with(bends: Sequence[Bend]) -> Records:
    """The SEGMENT rows of a road that leaves the origin along x, and is straight but for these bends, in order."""
    knots = [knot for bend in bends for knot in ((bend.start, bend.curvature), (bend.start + bend.length, 0.0))]
    road = np.zeros(len(knots) + 1, SEGMENT)
    for number, (start, curvature) in enumerate(knots, 1):
        road[number] = start, curvature, *pose_at(road[:number], float(start))
    return road


@compiled
def pose_at(road: Records, along: float) -> tuple[float, float, float]:
    """The line's x, y and yaw in `odom`."""
    segment = _segment_at(road, along)
    return _pose_on(segment, along - segment.start)


@compiled
def curvature_at(road: Records, along: float) -> float:
    """The line's curvature."""
    return float(_segment_at(road, along).curvature)


@compiled
def poses_at(road: Records, along: NDArray[np.float64]) -> NDArray[np.float64]:
    """The line's x, y and yaw in `odom`, with shape (3, points)."""
    poses = np.empty((3, len(along)))
    for number in range(len(along)):
        poses[:, number] = pose_at(road, along[number])
    return poses


@compiled
def to_vehicle(road: Records, position: float, ahead: float, left: float) -> tuple[float, float, float]:
    """The x and y of a place `ahead` metres along the road, and the road's yaw there, from a vehicle at `position`."""
    if len(road) == 1:
        return ahead, left, 0.0
    own_x, own_y, own_yaw = pose_at(road, position)
    x, y, yaw = pose_at(road, position + ahead)
    x, y = _rotated(x - left * math.sin(yaw) - own_x, y + left * math.cos(yaw) - own_y, -own_yaw)
    return x, y, yaw - own_yaw


@compiled
def to_road(road: Records, position: float, x: float, y: float) -> tuple[float, float]:
    """The metres ahead along the road, and to its left, of a point in the frame of a vehicle at `position`."""
    if len(road) == 1:
        return x, y
    own_x, own_y, own_yaw = pose_at(road, position)
    x, y = _rotated(x, y, own_yaw)
    along, left = math.nan, math.inf
    for number in range(len(road)):
        segment = road[number]
        length, offset = _projected(segment, own_x + x, own_y + y)
        has_begun = number == 0 or length >= -_OVERLAP
        has_ended = number + 1 < len(road) and segment.start + length > road[number + 1].start
        if has_begun and not has_ended and abs(offset) < abs(left):
            along, left = segment.start + length, offset
    return along - position, left


@compiled
def _segment_at(road: Records, along: float) -> Record:
    number = len(road) - 1
    while number and road[number].start > along:
        number -= 1
    return road[number]


@compiled
def _pose_on(segment: Record, length: float) -> tuple[float, float, float]:
    turn = segment.curvature * length
    chord = 2 * math.sin(turn / 2) / segment.curvature if turn else length
    bearing = segment.yaw + turn / 2
    return segment.x + chord * math.cos(bearing), segment.y + chord * math.sin(bearing), segment.yaw + turn


@compiled
def _projected(segment: Record, x: float, y: float) -> tuple[float, float]:
    """How far a point in `odom` is along the segment's whole line or circle, and to its left."""
    x, y = _rotated(x - segment.x, y - segment.y, -segment.yaw)
    if not segment.curvature:
        return x, y
    sine, cosine = segment.curvature * x, 1 - segment.curvature * y
    return math.atan2(sine, cosine) / segment.curvature, (1 - math.hypot(sine, cosine)) / segment.curvature


@compiled
def _rotated(x: float, y: float, angle: float) -> tuple[float, float]:
    cosine, sine = math.cos(angle), math.sin(angle)
    return cosine * x - sine * y, sine * x + cosine * y
