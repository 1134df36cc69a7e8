"""Between an image and the ground: 3D boxes are matched with a camera's detections, and those are given a place."""

from __future__ import annotations

import numpy as np

from uncertainty_monitor.belief.geometry import Basis, basis, into, mounted, overlap_ratio, position_at, unmounted
from uncertainty_monitor.belief.records import LOST, State
from uncertainty_monitor.belief.tracking.association import TARGET, associate
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import (
    ASSOCIATION_PENALTY,
    IN_PICTURE,
    LEAST_OVERLAP,
    LEAST_SIZE,
    OBJECT_HEIGHT,
    PITCH_RATIO,
)
from uncertainty_monitor.detections import DETECTION, Record


@compiled
def match_camera(state: State, index: int) -> None:
    """Count the latest detections of camera `index` as detections of the 3D tracks that they match."""
    camera, count = state.sources[index], state.scene[0].tracks
    vehicle = basis(camera.ego_x, camera.ego_y, camera.ego_yaw)
    rows, targets, detections, projected = np.empty(count, DETECTION), np.empty(count, TARGET), 0, 0
    for number in range(count):
        track, own, row = state.tracks[number], state.source_tracks[number, index], rows[detections]
        if track.frame_group == camera.frame_group and own.detected == camera.time:
            row.x, row.y, row.length, row.width = own.x, own.y, own.length, own.width
            row.label, row.score, row.index = own.label, own.score, number
            detections += 1
        elif track.frame_group == camera.ground:
            target = targets[projected]
            own.in_picture = _project(target, track, camera, vehicle)
            target.track, target.kind = number, track.kind
            projected += target.length > 0 and (track.phase != LOST or track.published)
    for place, match in enumerate(associate(rows[:detections], targets[:projected], camera.in_image)):
        row = rows[place]
        fit = overlap_ratio(row, targets[match]) if match >= 0 else 0.0
        if fit >= LEAST_OVERLAP:
            seen, own = state.source_tracks[row.index, index], state.source_tracks[targets[match].track, index]
            own.detected, own.score, own.certainty = camera.time, seen.score, seen.certainty
            own.fit, own.detections = fit, own.detections + 1
            state.tracks[row.index].explained = camera.time


@compiled
def _project(box: Record, track: Record, camera: Record, vehicle: Basis) -> bool:
    """Fill in the track's box, cut to the image, and say whether enough of it is there to be detected."""
    x, y = position_at(track, camera.time)
    left = top = np.inf
    right = bottom = deepest = -np.inf
    matrix = camera.projection
    for corner in range(8):
        along, across = track.length * ((corner & 1) - 0.5), track.width * ((corner >> 1 & 1) - 0.5)
        ahead, aside = into(
            vehicle,
            x + along * track.cos_yaw - across * track.sin_yaw,
            y + along * track.sin_yaw + across * track.cos_yaw,
        )
        u, v, depth = unmounted(camera, ahead, aside, track.z + track.height * ((corner >> 2) - 0.5))
        deepest, depth = max(deepest, depth), max(depth, LEAST_SIZE)  # A corner behind the lens has no place.
        column = (matrix[0, 0] * u + matrix[0, 2] * depth + matrix[0, 3]) / depth
        line = (matrix[1, 1] * v + matrix[1, 2] * depth + matrix[1, 3]) / depth
        left, right, top, bottom = min(left, column), max(right, column), min(top, line), max(bottom, line)
    whole = (right - left) * (bottom - top)
    left, right = max(left, 0.0), min(right, camera.image_width)
    top, bottom = max(top, 0.0), min(bottom, camera.image_height)
    if deepest <= LEAST_SIZE or left >= right or top >= bottom:
        box.length = 0.0
        return False
    box.x, box.y, box.length, box.width = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    box.cos_yaw, box.sin_yaw, box.along, box.across = 1.0, 0.0, IN_PICTURE * box.length, IN_PICTURE * box.width
    box.handicap, box.full_score = ASSOCIATION_PENALTY * (1 - track.existence), 0.0
    return bool(box.length * box.width >= IN_PICTURE * whole)


@compiled
def ground_place(track: Record, camera: Record) -> tuple[float, float, float]:
    """Where an image's track stands in the vehicle's frame, and its half width.

    Nearby, its distance comes from the box's lower edge. Farther off, where pitch matters more, from its height.
    """
    matrix = camera.projection
    u = (track.x - matrix[0, 2]) / matrix[0, 0]
    v = (track.y + track.width / 2 - matrix[1, 2]) / matrix[1, 1]
    depth = OBJECT_HEIGHT * matrix[1, 1] / track.width
    fall = camera.mount[2, 3] - mounted(camera, u, v, 1.0)[2]
    if fall > 0 and camera.mount[2, 3] > 0:
        by_foot = 1 / (1 + (depth * PITCH_RATIO / camera.mount[2, 3]) ** 2)
        depth = 1 / (by_foot * fall / camera.mount[2, 3] + (1 - by_foot) / depth)
    x, y, _ = mounted(camera, u * depth, v * depth, depth)
    return x, y, min(track.length / matrix[0, 0], track.width / matrix[1, 1]) * depth / 2
