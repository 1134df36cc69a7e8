"""The tracks as the policy sees them: where each is on the path, and what the planner has of it."""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.belief.existence.bernoulli import sigmoid
from uncertainty_monitor.belief.existence.life_cycle import path_velocity, speed_away
from uncertainty_monitor.belief.geometry import half_extents, into, vehicle_pose
from uncertainty_monitor.belief.records import (
    BELIEF,
    CAMERA_ONLY,
    LOST,
    MISSING,
    NEVER,
    OTHER,
    PUBLISHED,
    TENTATIVE,
    WITHHELD,
    State,
)
from uncertainty_monitor.belief.tracking.kalman import variance_at
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import BEYOND, COASTING_TIME, FEW, LIFETIME
from uncertainty_monitor.detections import Record, Records


@compiled
def describe_objects(state: State, selected: int, longest_stop: float) -> Records:
    """The tracks as BELIEF records. `selected` is the source whose message went out unchanged, or -1."""
    scene = state.scene[0]
    target, beliefs, count = state.sources[scene.target], np.empty(scene.tracks, BELIEF), 0
    reach = _reach(state.sources, longest_stop)
    for number in range(len(beliefs)):
        track, belief = state.tracks[number], beliefs[count]
        source = state.sources[track.source]
        if track.duplicate or not (track.present or track.published or (track.phase == LOST and track.near_at > NEVER)):
            continue
        beside_3d = track.in_image and not source.supplies
        if beside_3d and not _is_unexplained(track, source, reach):
            continue
        published = track.published and track.frame_group == target.frame_group
        if selected >= 0:
            published = state.source_tracks[number, selected].detected == state.sources[selected].time
        belief.fate = (
            MISSING if track.phase == LOST else CAMERA_ONLY if beside_3d else PUBLISHED if published else WITHHELD
        )
        belief.id, belief.label, belief.source, belief.in_image = track.id, track.label, track.source, track.in_image
        belief.hidden = track.hidden and not track.present
        _locate(belief, track, scene)
        _weigh(belief, track, scene.time)
        count += 1
    return beliefs[:count]


@compiled
def _reach(sources: Records, longest_stop: float) -> float:
    """How far out the 3D sources answer for what a camera sees. With no range set, as far as they are trusted."""
    reach = 0.0
    for source in sources:
        if source.supplies:
            reach = max(reach, source.range or max(longest_stop, source.kind_reach.max()))
    return reach


@compiled
def _is_unexplained(track: Record, camera: Record, reach: float) -> bool:
    """Beside 3D objects, a camera's track matters if it is surely within their reach, and none has explained it."""
    placed = camera.ground >= 0 and track.kind != OTHER and BEYOND * track.along < reach
    return bool(placed and track.phase != TENTATIVE and track.seen - track.explained > COASTING_TIME)


@compiled
def _locate(belief: Record, track: Record, scene: Record) -> None:
    vehicle = vehicle_pose(scene)
    belief.x, belief.y = into(vehicle, track.ground_x, track.ground_y)
    belief.half_length, belief.half_width = half_extents(track, vehicle[2], vehicle[3])
    belief.ahead, belief.aside = track.along - scene.bumper, abs(track.aside)
    belief.half_along, belief.half_across = half_extents(track, track.cos_path, track.sin_path)
    belief.speed_along = belief.speed_away = belief.deviation = 0.0
    if track.in_image:
        return
    belief.deviation = math.sqrt(track.stated_variance)
    if track.phase == LOST:
        moved = min(scene.time - track.time, LIFETIME if track.vx or track.vy else COASTING_TIME)
        belief.half_along += 2 * math.sqrt(variance_at(track, track.time + moved))
    # A lost object's motion is the planner's business for as long as it is published.
    if track.phase != LOST or not track.published:
        belief.speed_along = 0.0 if math.isnan(scene.speed) else path_velocity(track)[0]
        belief.speed_away = 0.0 if track.phase == LOST and track.brakes else speed_away(track)


@compiled
def _weigh(belief: Record, track: Record, time: float) -> None:
    """Stated uncertainty moves the probability of an error towards a half, and never down."""
    real = sigmoid(track.log_odds) if track.phase == TENTATIVE or belief.fate == WITHHELD else track.last_existence
    belief.existence = track.last_existence if track.phase == LOST else track.existence
    # A published object is the planner's to weigh, unless it is at about even odds and has been for a while.
    error = min(real, 1 - real, sigmoid(-abs(track.mean_log_odds))) if belief.fate == PUBLISHED else real
    error = max(error, 0.5 - (0.5 - error) * track.certainty)
    # Every new track passes through even odds while its first frames come in.
    settled = track.frames >= FEW and time - track.born >= COASTING_TIME
    belief.error_probability = error if settled or belief.fate != PUBLISHED else error / 2
