"""The path that the vehicle will take: the planner's, if it is following that, and otherwise the arc that it is on.

It is a line of points on the ground, from the vehicle's origin in the direction of travel.
"""

from __future__ import annotations

import cmath
import math

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.belief.records import PATH_POINTS, State
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import LEAST_SIZE, PLAN_HEADING, REST, STANDING
from uncertainty_monitor.detections import Record, Records

_Points = NDArray[np.complex128]


@compiled
def trace(state: State, length: float, planned: bool) -> None:
    """Lay out the path for the scene's pose and motion, to `length` metres beyond the bumper.

    At rest the direction is the plan's, or else the last one driven.
    """
    scene = state.scene[0]
    if abs(scene.speed) >= REST:
        scene.direction = math.copysign(1.0, scene.speed)
    length += max(scene.front, scene.rear)
    points = np.empty(PATH_POINTS, np.complex128)
    count = _follow_plan(points, state.plan, scene, length) if planned else 0
    scene.points = count or _follow_arc(points, scene, length)
    scene.bumper = scene.front if scene.direction > 0 else scene.rear
    along = 0.0
    for index in range(scene.points):
        point, last = state.path[index], min(index, scene.points - 2)
        step = points[last + 1] - points[last]
        point.x, point.y, point.along = points[index].real, points[index].imag, along
        point.cos, point.sin = (step.real / abs(step), step.imag / abs(step)) if step else (1.0, 0.0)
        along += abs(step)


@compiled
def locate(track: Record, path: Records) -> None:
    """Set how far a track's place is along the path and beside it. Before the start, `along` is negative."""
    least, nearest, reached = math.inf, 0, 0.0
    for index in range(len(path) - 1):
        point = path[index]
        x, y = track.ground_x - point.x, track.ground_y - point.y
        ahead = x * point.cos + y * point.sin
        within = min(max(ahead, 0.0), path[index + 1].along - point.along)
        distance = (y * point.cos - x * point.sin) ** 2 + (ahead - within) ** 2
        if distance < least:
            least, nearest, reached = distance, index, ahead
    point = path[nearest]
    track.along, track.cos_path, track.sin_path = point.along + reached, point.cos, point.sin
    track.aside = (track.ground_y - point.y) * point.cos - (track.ground_x - point.x) * point.sin


@compiled
def point_at(path: Records, along: float) -> tuple[float, float]:
    """The point that many metres from the vehicle's origin. Past its end the path goes straight on."""
    index = 0
    while index + 1 < len(path) and path[index + 1].along < along:
        index += 1
    point = path[index]
    return point.x + (along - point.along) * point.cos, point.y + (along - point.along) * point.sin


@compiled
def _follow_arc(points: _Points, scene: Record, length: float) -> int:
    """It ends after half a turn. A yaw rate at next to no speed is a turn on the spot, and bends it only so far."""
    curvature = scene.yaw_rate / max(abs(scene.speed), STANDING) if abs(scene.speed) >= REST else 0.0
    length = min(length, math.pi / abs(curvature)) if curvature else length
    # A chord of length c lies c² × curvature / 8 from its arc.
    steps = min(math.ceil(length * math.sqrt(abs(curvature) / (8 * LEAST_SIZE))), PATH_POINTS - 1) or 1
    heading = scene.direction * cmath.exp(1j * scene.ego_yaw)
    for step in range(steps + 1):
        along = length * step / steps
        chord = 2 * math.sin(curvature * along / 2) / curvature if curvature else along
        points[step] = complex(scene.ego_x, scene.ego_y) + heading * chord * cmath.exp(0.5j * curvature * along)
    return steps + 1


@compiled
def _follow_plan(points: _Points, plan: _Points, scene: Record, length: float) -> int:
    """The count of points, or 0 if the vehicle is not following the plan. They are closest together nearest to it."""
    origin = complex(scene.ego_x, scene.ego_y)
    index, foot = _join(plan, origin, scene)
    if index < 0:
        return 0
    offset, passed, last, heading = origin - foot, 0.0, foot, 0j
    for step in range(PATH_POINTS):
        along = length * (step / (PATH_POINTS - 1)) ** 2
        # The last stretch is carried on, since the vehicle cannot stop short merely because its plan does.
        while index + 2 < len(plan) and passed + abs(plan[index + 1] - last) < along:
            passed, last, index = passed + abs(plan[index + 1] - last), plan[index + 1], index + 1
        way = plan[index + 1] - plan[index]
        place = last + way / abs(way) * (along - passed)
        points[step] = place + offset * max(1 - along / (scene.front + scene.min_path), 0.0)
        if not heading and (along >= scene.half_width or step == PATH_POINTS - 1):
            heading = (place - foot) * cmath.exp(-1j * scene.ego_yaw)
    direction = scene.direction if abs(scene.speed) >= REST else math.copysign(1.0, heading.real)
    if abs(cmath.phase(heading * direction)) > PLAN_HEADING:
        return 0
    scene.direction = direction
    return PATH_POINTS


@compiled
def _join(plan: _Points, origin: complex, scene: Record) -> tuple[int, complex]:
    """The stretch and the point where the plan first passes within the path's half width, or -1."""
    least, nearest, foot = scene.half_width, -1, origin
    for index in range(len(plan) - 1):
        way = plan[index + 1] - plan[index]
        # A plan may begin a little ahead of the vehicle.
        share = min(max(((origin - plan[index]) / way).real, 0.0 if index else -scene.min_path / abs(way)), 1.0)
        point = plan[index] + share * way
        if abs(point - origin) <= least:
            least, nearest, foot = abs(point - origin), index, point
        elif nearest >= 0 and abs(point - origin) > scene.half_width:
            break
    return nearest, foot
