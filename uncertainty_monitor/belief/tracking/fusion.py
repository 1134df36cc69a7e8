"""The published objects: each with the geometry of the source that is least uncertain of it."""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.belief.geometry import into, position_at, unmounted, vehicle_pose, wrapped
from uncertainty_monitor.belief.records import NEVER, State
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import BEYOND, PROCESS_NOISE
from uncertainty_monitor.detections import DETECTION, Defect, Record, Records

#: Messages read an existence of 0 as "not stated".
_LEAST_SCORE = 1e-3


@compiled
def published_objects(state: State, trusted: int) -> Records:
    """The published tracks as DETECTION rows, as they are at the scene's time and in the frame of its target."""
    scene = state.scene[0]
    frame, vehicle, time = state.sources[scene.target], vehicle_pose(scene), scene.time
    turn = scene.ego_yaw + math.atan2(frame.mount[1, 0], frame.mount[0, 0])
    objects, count = np.empty(scene.tracks, DETECTION), 0
    for number in range(len(objects)):
        track, row = state.tracks[number], objects[count]
        if not track.published or track.frame_group != frame.frame_group:
            continue
        count += 1
        index = _best_source(track, state.source_tracks[number], state.sources, time, trusted)
        own, source = state.source_tracks[number, index], state.sources[index]
        _describe(row, track, own, time)
        row.source = index if own.detected == source.time else -1
        row.moved = own.repaired or own.detected != time or source.frame != frame.frame
        if not track.in_image:
            x, y = into(vehicle, row.x, row.y)
            row.x, row.y, row.z = unmounted(frame, x, y, row.z)
            row.yaw = wrapped(row.yaw - turn)
    return objects[:count]


@compiled
def _best_source(track: Record, source_tracks: Records, sources: Records, time: float, trusted: int) -> int:
    """One with a vote, then one whose latest message is at hand for the other fields, then the least spread."""
    best, least = 0, (True, True, np.inf)
    for index, source in enumerate(sources):
        own = source_tracks[index]
        if source.frame_group != track.frame_group or own.detected == NEVER:
            continue
        variance = (own.variance if own.variance > 0 else source.scatter) + PROCESS_NOISE * (time - own.detected) ** 2
        spread = math.sqrt(variance) / max(own.certainty * own.score, _LEAST_SCORE)
        rank = not source.voting, own.detected != source.time, spread if index == trusted else spread * BEYOND
        if rank <= least:
            best, least = index, rank
    return best


@compiled
def _describe(row: Record, track: Record, own: Record, time: float) -> None:
    (now_x, now_y), (then_x, then_y) = position_at(track, time), position_at(track, own.detected)
    row.x, row.y, row.z, row.yaw = own.x + now_x - then_x, own.y + now_y - then_y, own.z, own.yaw
    row.length, row.width, row.height = own.length, own.width, own.height
    row.aleatoric, row.epistemic, row.variance = own.aleatoric, own.epistemic, own.variance
    row.id, row.label, row.index, row.defect = track.id, own.label, own.index, Defect.NONE.value
    row.score = max(track.existence, _LEAST_SCORE)
