"""What a decision rested on, in the form that those who draw it take."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.detections import Records


class View(NamedTuple):
    """BELIEF records, and the outline of the path that must be clear as rows of x and y, in the vehicle's frame."""

    beliefs: Records
    path: NDArray[np.float64]
    vehicle: Vehicle


def outline(path: NDArray[np.float64], reach: float, half_width: float) -> NDArray[np.float64]:
    """Along the left edge and back along the right, for a path in rows of x, y and metres, up to `reach` metres."""
    x, y, along = path.T
    marks = np.append(along[along < min(reach, along[-1])], min(reach, along[-1]))
    middle = np.interp(marks, along, x + 1j * y)
    left = 1j * half_width * np.exp(1j * np.angle(np.gradient(middle)))
    corners = np.concatenate([middle + left, (middle - left)[::-1], (middle + left)[:1]])
    return np.column_stack([corners.real, corners.imag])
