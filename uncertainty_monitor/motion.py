"""What the monitor reads besides detections: the vehicle's motion and plan, transforms, cameras and the driver."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

#: x and y in metres and yaw in radians, in a frame fixed to the ground where the run began.
Pose = tuple[float, float, float]


class Motion(NamedTuple):
    """The vehicle's signed speed (m/s) and yaw rate (rad/s), in its own frame."""

    stamp: int
    speed: float
    yaw_rate: float
    #: Its pose in the message's frame, in metres and radians. NaN if the message has none.
    x: float = math.nan
    y: float = math.nan
    yaw: float = math.nan


class Plan(NamedTuple):
    """The planner's path: finite points in `frame`, in metres and in driving order, with shape (points, 2)."""

    stamp: int
    frame: str
    points: NDArray[np.float64]


class Transform(NamedTuple):
    """The pose of frame `child` in frame `parent`. The rotation is a quaternion (x, y, z, w)."""

    stamp: int
    parent: str
    child: str
    translation: tuple[float, float, float]
    rotation: tuple[float, float, float, float]


class Camera(NamedTuple):
    """A pinhole camera whose optical frame is `frame`. `projection` is the 3x4 matrix, row by row, in pixels."""

    frame: str
    width: int
    height: int
    projection: tuple[float, ...]


class DriverState(NamedTuple):
    """As DriverState.msg defines it."""

    stamp: int
    gaze: tuple[float, ...]
    drowsiness: float
    load: float
