"""The update of the tracks by one frame of one source."""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.belief.geometry import basis, mounted, out_of, position_at
from uncertainty_monitor.belief.records import COASTING, KIND_OF, NEVER, OUT_OF_VIEW, PERSON, TENTATIVE, State
from uncertainty_monitor.belief.tracking.association import TARGET, associate
from uncertainty_monitor.belief.tracking.duplicates import drop_repeats
from uncertainty_monitor.belief.tracking.kalman import correct, initiate, unit, variance_at
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import (
    ASSOCIATION_PENALTY,
    COASTING_TIME,
    LEAST_GATE,
    LEAST_SIZE,
    LIFETIME,
    SILENT_PERIODS,
    STANDING,
    WIDEST_GATE,
)
from uncertainty_monitor.config.limits import MAX_FIGURE
from uncertainty_monitor.detections import Defect, Label, Record, Records
from uncertainty_monitor.motion import Pose


@compiled
def observe(state: State, index: int, rows: Records, time: float, period: float, age: float, ego: Pose) -> int:
    """Associate the rows of source `index`, move their tracks and start new ones. Returns the count of tracks.

    The rows are changed in place. There must be room for a track for each.
    """
    source, scene = state.sources[index], state.scene[0]
    source.time, source.period, source.age = time, period, age
    source.ego_x, source.ego_y, source.ego_yaw = ego
    placed = _repair(rows, source)
    source.incomplete = placed < len(rows)
    rows = rows[: drop_repeats(rows[:placed])]
    source.detections = len(rows)
    if not source.in_image:
        _place_on_ground(rows, source)
    targets = _targets(state, source, rows)
    matches = associate(rows, targets, source.in_image)
    for place, row in enumerate(rows):
        if matches[place] >= 0:
            number = targets[matches[place]].track
        else:
            number = scene.tracks
            scene.tracks, scene.last_id = scene.tracks + 1, scene.last_id % (2**31 - 1) + 1
            _start(state.tracks[number], state.source_tracks[number], scene, row, source)
        track = state.tracks[number]
        # A source without a vote may follow its own objects, but not drag away those that others have confirmed.
        if matches[place] >= 0 and (source.voting or (track.phase == TENTATIVE and time - track.seen > COASTING_TIME)):
            correct(track, row, time)
            if track.in_image:
                reshape(track, row, 1.0)
        track.detected = max(track.detected, time)
        if source.voting or track.seen == NEVER:
            track.source = index
        if source.voting:
            track.seen = max(track.seen, time)
        _record_measurement(state.source_tracks[number, index], row, track, time)
    return int(scene.tracks)


@compiled
def reshape(track: Record, row: Record, share: float) -> None:
    """Move the track's size by a share towards that of a detection, and take its heading and class."""
    if row.label != Label.UNKNOWN:
        track.label, track.kind = row.label, KIND_OF[row.label]
    track.z = (1 - share) * track.z + share * row.z
    track.length = (1 - share) * track.length + share * row.length
    track.width = (1 - share) * track.width + share * row.width
    track.height = (1 - share) * track.height + share * row.height
    track.cos_yaw, track.sin_yaw = (1.0, 0.0) if track.in_image else (math.cos(row.yaw), math.sin(row.yaw))


@compiled
def is_standing(track: Record) -> bool:
    """Whether a 3D track has had no speed beyond noise."""
    return bool(not track.in_image and track.steady_vx**2 + track.steady_vy**2 < STANDING**2)


@compiled
def remove(state: State, number: int) -> None:
    """Drop a track. The last one takes its place."""
    scene = state.scene[0]
    scene.tracks -= 1
    state.tracks[number] = state.tracks[scene.tracks]
    for index in range(len(state.sources)):
        state.source_tracks[number, index] = state.source_tracks[scene.tracks, index]


@compiled
def _repair(rows: Records, source: Record) -> int:
    """Move the rows that have a place to the front, repair them, and count them. A defect never hides an obstacle."""
    kept = 0
    for row in rows:
        if not abs(row.x) + abs(row.y) + abs(row.z) < MAX_FIGURE:
            continue
        if not 0 <= row.score <= 1:  # An object without a score, such as a lidar cluster, is an obstacle as any other.
            row.score = 1 / (1 + math.exp(-source.usual_logit))
        if row.defect != Defect.NONE:
            row.length, row.width, row.height = _side(row.length), _side(row.width), _side(row.height)
            row.yaw = row.yaw if math.isfinite(row.yaw) else 0.0
            row.aleatoric, row.epistemic, row.variance = np.nan, 1.0, np.nan
        rows[kept] = row
        kept += 1
    return kept


@compiled
def _side(length: float) -> float:
    return length if LEAST_SIZE < length <= MAX_FIGURE else LEAST_SIZE


@compiled
def _place_on_ground(rows: Records, source: Record) -> None:
    mount, ego = source.mount, basis(source.ego_x, source.ego_y, source.ego_yaw)
    turn = source.ego_yaw + math.atan2(mount[1, 0], mount[0, 0])
    for row in rows:
        x, y, row.z = mounted(source, row.x, row.y, row.z)
        row.x, row.y = out_of(ego, x, y)
        row.yaw += turn


@compiled
def _targets(state: State, source: Record, rows: Records) -> Records:
    """Where the tracks are expected. The gates allow for the variance that the frame's detections state."""
    stated = 0.0
    for row in rows:
        stated += row.variance / len(rows) if row.variance > 0 else 0.0
    targets, count = np.empty(state.scene[0].tracks, TARGET), 0
    for number in range(len(targets)):
        track, target = state.tracks[number], targets[count]
        recent = source.time - track.detected <= max(LIFETIME, SILENT_PERIODS * source.period)
        if track.frame_group != source.frame_group or not (recent or (track.phase == COASTING and track.hidden)):
            continue
        count += 1
        target.track, target.kind = number, track.kind
        target.x, target.y = position_at(track, source.time)
        target.length, target.width = track.length, track.width
        target.cos_yaw, target.sin_yaw = track.cos_yaw, track.sin_yaw
        # A ghost must not lead a missed object's track away. One that stood, or walks, has not gone far.
        missed = track.phase >= COASTING
        variance = track.position_variance if missed and is_standing(track) else variance_at(track, source.time)
        slack = math.sqrt(variance + stated / unit(track) ** 2) * (1 if missed and track.kind == PERSON else 2)
        target.full_score = source.usual_score * missed
        if track.in_image:
            slack = min(slack, WIDEST_GATE) * unit(track)
            target.along, target.across = (track.length + slack) / 2, (track.width + slack) / 2
        else:
            target.along = min(max(track.length / 2, LEAST_GATE) + slack, WIDEST_GATE)
            target.across = min(max(track.width / 2, LEAST_GATE) + slack, WIDEST_GATE)
        # A wide gate must not win by being wide, nor a duplicate take turns with the likelier track.
        target.handicap = ASSOCIATION_PENALTY * (min(slack / unit(track), 2) + 1 - track.existence)
    return targets[:count]


@compiled
def _start(track: Record, source_tracks: Records, scene: Record, row: Record, source: Record) -> None:
    track.id, track.phase = scene.last_id, TENTATIVE
    track.frame_group, track.in_image = source.frame_group, source.in_image
    track.label, track.kind = row.label, KIND_OF[row.label]
    reshape(track, row, 1.0)
    initiate(
        track, row, source.time, 0.0 if abs(scene.speed) >= 0 and not scene.ego_contradicted else scene.max_speed / 2
    )
    track.born, track.detected, track.explained = source.time, source.time, source.time
    track.seen, track.near_at = NEVER, NEVER
    track.existence = track.last_existence = track.support = track.learnt = track.unseen = track.ground_radius = 0.0
    track.steady_vx = track.steady_vy = track.mean_log_odds = track.frames = 0
    track.present = track.published = track.near = track.brakes = False
    for own in source_tracks:
        own.detected, own.certainty, own.visibility, own.detections = NEVER, 1.0, OUT_OF_VIEW, 0
        own.score = own.evidence = own.history = own.best = own.steadiness = own.range = 0.0
        own.was_detected = own.leaving = False


@compiled
def _record_measurement(own: Record, row: Record, track: Record, time: float) -> None:
    x, y = position_at(track, time)
    elapsed = time - own.detected
    jump = math.sqrt((row.x - own.x - track.vx * elapsed) ** 2 + (row.y - own.y - track.vy * elapsed) ** 2)
    own.jump = max(jump, own.jump * (1 - elapsed / LIFETIME)) if own.detections else 0.0
    own.dx, own.dy, own.detections = row.x - x, row.y - y, own.detections + 1
    own.detected, own.label, own.index = time, row.label, row.index
    own.x, own.y, own.z, own.yaw = row.x, row.y, row.z, row.yaw
    own.length, own.width, own.height = row.length, row.width, row.height
    own.score, own.variance, own.repaired = row.score, row.variance, row.defect != Defect.NONE
    own.aleatoric, own.epistemic = row.aleatoric, row.epistemic
    # The score already reflects much of the aleatoric part, so only the upper end of that counts.
    aleatoric = 0.0 if math.isnan(row.aleatoric) else row.aleatoric
    epistemic = 0.0 if math.isnan(row.epistemic) else row.epistemic
    own.certainty = (1 - epistemic) * (1 - aleatoric**3 / 2)
