"""Which road users are hidden from a sensor behind nearer ones."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.detections import Record, Records

#: A box is hidden when this share of its bearing interval is covered, up to this share of its height.
_COVERED = 0.7
#: Each bearing interval is sampled by this many rays, so that boxes that cover the same part count once.
_RAYS = 16
#: A box as the sensor sees it: its distance, and the middle and the width of its bearing interval.
_OUTLINE = np.dtype([(name, "f8") for name in ("distance", "bearing", "span", "height")])


@compiled
def occluded(boxes: Records, height: float) -> NDArray[np.bool_]:
    """Whether each DETECTION row is hidden from a sensor `height` metres above the origin of their frame."""
    hidden = np.zeros(len(boxes), np.bool_)
    if math.isinf(height):
        return hidden
    outlines = np.empty(len(boxes), _OUTLINE)
    for number in range(len(boxes)):
        _outline(boxes[number], outlines[number])
    for number in range(len(boxes)):
        hidden[number] = _covered_share(outlines[number], outlines, height) >= _COVERED
    return hidden


@compiled
def _outline(box: Record, outline: Record) -> None:
    centre, distance = math.atan2(box.y, box.x), math.hypot(box.x, box.y)
    cosine, sine = math.cos(box.yaw - centre), math.sin(box.yaw - centre)
    right = left = 0.0
    for along in (-box.length / 2, box.length / 2):
        for across in (-box.width / 2, box.width / 2):
            corner = math.atan2(sine * along + cosine * across, distance + cosine * along - sine * across)
            right, left = min(right, corner), max(left, corner)
    outline.distance, outline.height = distance, box.height
    outline.bearing, outline.span = centre + (left + right) / 2, left - right


@compiled
def _covered_share(target: Record, outlines: Records, height: float) -> float:
    covered = np.zeros(_RAYS, np.bool_)
    for other in outlines:
        if other.distance >= target.distance:
            continue
        # Where the ray that grazes the other's top meets the target.
        hidden_up_to = height + (other.height - height) * target.distance / other.distance
        apart = (target.bearing - other.bearing + math.pi) % math.tau - math.pi
        if hidden_up_to >= _COVERED * target.height and abs(apart) < (target.span + other.span) / 2:
            for ray in range(_RAYS):
                covered[ray] |= abs(apart + target.span * ((ray + 0.5) / _RAYS - 0.5)) <= other.span / 2
    return float(covered.mean())
