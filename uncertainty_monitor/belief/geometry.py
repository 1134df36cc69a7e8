"""Small steps between frames, for the compiled loops."""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.detections import Record

#: A pose on the ground as x, y and the cosine and sine of its yaw.
Basis = tuple[float, float, float, float]


@compiled
def basis(x: float, y: float, yaw: float) -> Basis:
    """The pose, in the form that the other functions take."""
    return x, y, math.cos(yaw), math.sin(yaw)


@compiled
def into(pose: Basis, x: float, y: float) -> tuple[float, float]:
    """A point on the ground, as seen from the pose."""
    origin_x, origin_y, cos, sin = pose
    return cos * (x - origin_x) + sin * (y - origin_y), cos * (y - origin_y) - sin * (x - origin_x)


@compiled
def out_of(pose: Basis, x: float, y: float) -> tuple[float, float]:
    """A point as seen from the pose, on the ground."""
    origin_x, origin_y, cos, sin = pose
    return origin_x + cos * x - sin * y, origin_y + sin * x + cos * y


@compiled
def bearing(ahead: float, left: float) -> float:
    """As atan2(left, ahead), to a tenth of a degree and several times as fast."""
    ratio = min(abs(ahead), abs(left)) / max(abs(ahead), abs(left), 1e-12)
    angle = ratio * (math.pi / 4 + (1 - ratio) * (0.2447 + 0.0663 * ratio))
    angle = math.pi / 2 - angle if abs(left) > abs(ahead) else angle
    return math.copysign(math.pi - angle if ahead < 0 else angle, left)


@compiled
def wrapped(angle: float) -> float:
    """From -π to π, several times as fast as by a remainder."""
    return float(angle - math.tau * np.rint(angle / math.tau))


@compiled
def mounted(source: Record, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A point in the source's frame, in the vehicle's."""
    mount = source.mount
    return (
        mount[0, 0] * x + mount[0, 1] * y + mount[0, 2] * z + mount[0, 3],
        mount[1, 0] * x + mount[1, 1] * y + mount[1, 2] * z + mount[1, 3],
        mount[2, 0] * x + mount[2, 1] * y + mount[2, 2] * z + mount[2, 3],
    )


@compiled
def unmounted(source: Record, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A point in the vehicle's frame, in the source's."""
    mount = source.mount
    x, y, z = x - mount[0, 3], y - mount[1, 3], z - mount[2, 3]
    return (
        mount[0, 0] * x + mount[1, 0] * y + mount[2, 0] * z,
        mount[0, 1] * x + mount[1, 1] * y + mount[2, 1] * z,
        mount[0, 2] * x + mount[1, 2] * y + mount[2, 2] * z,
    )


@compiled
def viewpoint(source: Record) -> Basis:
    """Where the source looked from at its latest frame."""
    x, y = out_of(basis(source.ego_x, source.ego_y, source.ego_yaw), source.origin_x, source.origin_y)
    return basis(x, y, source.ego_yaw + source.heading)


@compiled
def position_at(track: Record, time: float) -> tuple[float, float]:
    """Where the track is then, at constant velocity."""
    return track.x + track.vx * (time - track.time), track.y + track.vy * (time - track.time)


@compiled
def vehicle_pose(scene: Record) -> Basis:
    """Where the vehicle was at the frame that last went out."""
    return basis(scene.ego_x, scene.ego_y, scene.ego_yaw)


@compiled
def half_extents(track: Record, cos: float, sin: float) -> tuple[float, float]:
    """Half the track's size along a direction on the ground, and across it."""
    if track.in_image:
        return track.ground_radius, track.ground_radius
    along, across = abs(track.cos_yaw * cos + track.sin_yaw * sin), abs(track.sin_yaw * cos - track.cos_yaw * sin)
    return (track.length * along + track.width * across) / 2, (track.length * across + track.width * along) / 2


@compiled
def in_region(camera: Record, x: float, y: float, wide: float, high: float) -> bool:
    """Whether an image box, given by its centre and size, stands on the path. All do in an image of unknown size."""
    if not camera.image_width:
        return True
    left, right = (x - wide / 2) / camera.image_width, (x + wide / 2) / camera.image_width
    foot, region = min((y + high / 2) / camera.image_height, 1.0), camera.region
    return bool(right >= region[0] and left <= region[2] and region[1] <= foot <= region[3])


@compiled
def overlap(a: Record, b: Record) -> float:
    """The area that two image boxes share."""
    wide = min(a.x + a.length / 2, b.x + b.length / 2) - max(a.x - a.length / 2, b.x - b.length / 2)
    high = min(a.y + a.width / 2, b.y + b.width / 2) - max(a.y - a.width / 2, b.y - b.width / 2)
    return float(max(wide, 0.0) * max(high, 0.0))


@compiled
def overlap_ratio(a: Record, b: Record) -> float:
    """The intersection over union of two image boxes."""
    shared = overlap(a, b)
    return float(shared / (a.length * a.width + b.length * b.width - shared))
