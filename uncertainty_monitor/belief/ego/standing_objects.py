"""The vehicle's motion, compared with the objects, which should mostly stand still if it is right.

A speed that is short by δv and a yaw rate that is short by δω give every standing object at (x, y) the same apparent
velocity field, (δω y - δv, -δω x). Objects on both sides that nearly all fit one such field are standing.
"""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.belief.geometry import into, position_at, vehicle_pose
from uncertainty_monitor.belief.health.cusum import accumulate, holds
from uncertainty_monitor.belief.records import CONFIRMED, OTHER, VEHICLE, State, record
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import EGO_TOLERANCE, FEW, REST, STANDING
from uncertainty_monitor.detections import Record, Records

_MOVING = record("x y vx vy")
_KILOMETRES_AN_HOUR = 3.6


@compiled
def check_ego(state: State, pose_confirms: bool) -> None:
    """Settle the scene's `ego_contradicted`, and what the standing objects would add to the speed and yaw rate."""
    scene, objects = state.scene[0], _objects(state)
    if len(objects) and _share_fitting(objects, 0.0, 0.0) > EGO_TOLERANCE:
        step = -1.0
        scene.in_metres |= len(objects) > FEW and abs(scene.speed) > _KILOMETRES_AN_HOUR * STANDING
    elif len(objects) > FEW and objects["y"].min() < -scene.half_width and objects["y"].max() > scene.half_width:
        turn = np.median(-objects["vy"] / objects["x"])
        speed = np.median(turn * objects["y"] - objects["vx"])
        if _share_fitting(objects, speed, turn) <= 1 - EGO_TOLERANCE:
            return
        stated = scene.speed - scene.speed_error * scene.ego_contradicted
        step = -1.0 if _may_be_traffic(scene, stated, speed, turn, pose_confirms) else 1.0
        if step > 0:
            scene.speed_error, scene.yaw_rate_error, scene.speed_ratio = speed, turn, stated / (stated + speed)
        else:
            scene.in_metres |= scene.ego_contradicted and scene.speed_ratio > 1
            scene.speed_error = scene.yaw_rate_error = 0.0
    else:
        return
    scene.ego_cusum = accumulate(scene.ego_cusum, scene.elapsed, step)
    scene.ego_contradicted = holds(scene.ego_cusum, scene.ego_contradicted)


@compiled
def stand_still(track: Record, scene: Record) -> None:
    """Move a lost track on as the standing objects seem to move, since dead reckoning is wrong about them."""
    (track.x, track.y), track.time, track.brakes = position_at(track, scene.time), scene.time, False
    ahead, left = track.x - scene.ego_x, track.y - scene.ego_y
    track.vx = scene.yaw_rate_error * left - scene.speed_error * math.cos(scene.ego_yaw)
    track.vy = -scene.yaw_rate_error * ahead - scene.speed_error * math.sin(scene.ego_yaw)


@compiled
def _objects(state: State) -> Records:
    """Those that are confirmed, in the vehicle's frame. People are left out, since a crowd does move as one."""
    scene = state.scene[0]
    objects, count, vehicle = np.empty(scene.tracks, _MOVING), 0, vehicle_pose(scene)
    for track in state.tracks[: scene.tracks]:
        placed = not track.in_image and state.sources[track.source].watching
        if track.phase == CONFIRMED and placed and track.kind in (VEHICLE, OTHER):
            each = objects[count]
            each.x, each.y = into(vehicle, track.ground_x, track.ground_y)
            each.vx, each.vy = into((0.0, 0.0, vehicle[2], vehicle[3]), track.vx, track.vy)
            count += each.x != 0
    return objects[:count]


@compiled
def _share_fitting(objects: Records, speed: float, turn: float) -> float:
    fitting = 0
    for each in objects:
        # A turn's part of a velocity is tracked late, so it is known less well.
        allowed = 2 * STANDING + EGO_TOLERANCE * abs(turn) * math.hypot(each.x, each.y)
        fitting += (each.vx + speed - turn * each.y) ** 2 + (each.vy + turn * each.x) ** 2 < allowed**2
    return fitting / len(objects)


@compiled
def _may_be_traffic(scene: Record, stated: float, speed: float, turn: float, pose_confirms: bool) -> bool:
    """Traffic does not turn about the vehicle, nor meet it on both sides.

    But it does go its way on both sides. So an excess of speed counts only if it is that of km/h for m/s, or that of
    a wrong sign which has shown itself before. Traffic keeps to neither when the vehicle slows down.
    """
    reversing = stated < 0 if pose_confirms else stated + speed < STANDING
    if abs(turn) > REST or (speed > 0 and not reversing):
        return False
    wrong_sign = scene.ego_contradicted and scene.speed_ratio < 0
    ratio = stated / (stated + speed) / (-1.0 if wrong_sign else _KILOMETRES_AN_HOUR)
    ruled_out = pose_confirms or (scene.in_metres and not wrong_sign)
    return bool(ruled_out or abs(ratio - 1) > EGO_TOLERANCE / (1 if scene.ego_contradicted else 2))
