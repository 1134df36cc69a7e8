"""The simulated vehicle's odometry, transform and plan, as CDR. Stamps are in nanoseconds."""

from __future__ import annotations

import math
import struct

import numpy as np

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.offline.simulate.world.road import curvature_at, pose_at, poses_at
from uncertainty_monitor.offline.simulate.world.street import World
from uncertainty_monitor.wire.cdr.interpreter import CDR

_ODOM, _BASE_LINK = (5, b"odom"), (10, b"base_link")
#: Stamp, two frames, the pose as x, y and a quaternion's z and w, the speed and the yaw rate. All else is zero.
_ODOMETRY = struct.Struct("<4s iI I8s I12s 4x 2d24x2d288x d32xd288x")
#: A count of one, and then the same up to the pose.
_TRANSFORM = struct.Struct("<4s I iI I8s I12s 2d24x2d")
#: A header and the count of poses, and then each pose with a header of its own.
_PATH = struct.Struct("<4s iI I8s I")
_HEADER = struct.Struct("<iI I12s")
_POSE = np.dtype([("header", f"V{_HEADER.size}"), *((name, "<f8") for name in ("x", "y", "z", "qx", "qy", "qz", "qw"))])
_PLAN_STEPS = 100


def odometry(stamp: int, world: World, measured_speed: float) -> bytes:
    """An Odometry, whose only error is in its speed."""
    yaw_rate = world.speed * curvature_at(world.road, world.position)
    return _ODOMETRY.pack(CDR, *divmod(stamp, SECOND), *_ODOM, *_BASE_LINK, *_pose(world), measured_speed, yaw_rate)


def transform(stamp: int, world: World) -> bytes:
    """A TFMessage from `odom` to `base_link`."""
    return _TRANSFORM.pack(CDR, 1, *divmod(stamp, SECOND), *_ODOM, *_BASE_LINK, *_pose(world))


def plan(stamp: int, world: World, length: float) -> bytes:
    """A Path in `odom`: the road's next `length` metres."""
    poses, header = np.zeros(_PLAN_STEPS + 1, _POSE), (*divmod(stamp, SECOND), *_ODOM)
    poses["x"], poses["y"], yaw = poses_at(world.road, world.position + np.arange(len(poses)) * (length / _PLAN_STEPS))
    poses["header"], poses["qz"], poses["qw"] = np.void(_HEADER.pack(*header)), np.sin(yaw / 2), np.cos(yaw / 2)
    return _PATH.pack(CDR, *header, len(poses)) + poses.tobytes()


def _pose(world: World) -> tuple[float, float, float, float]:
    x, y, yaw = pose_at(world.road, world.position)
    return x, y, math.sin(yaw / 2), math.cos(yaw / 2)
