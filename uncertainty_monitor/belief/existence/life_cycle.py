"""A track's life cycle.

    TENTATIVE ──evidence over time──> CONFIRMED <──detected── COASTING ──COASTING_TIME──> LOST
                                          └───────missed────────┘

A track that leaves the view is TENTATIVE again, and expires. A lost one near the path is kept until it is found, its
place is seen to be free, its motion has taken it away, or the vehicle has passed it.
"""

from __future__ import annotations

import math

from uncertainty_monitor.belief.geometry import half_extents, into, out_of, position_at
from uncertainty_monitor.belief.records import COASTING, CONFIRMED, LOST, NEVER, PERSON, TENTATIVE, VEHICLE, State
from uncertainty_monitor.belief.tracking.association import CONFUSION
from uncertainty_monitor.belief.tracking.tracker import remove
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import (
    COASTING_TIME,
    CONFIRMATION,
    FEW,
    GROUP,
    HARD_BRAKING,
    LEAST_GATE,
    LIFETIME,
    LOOKAHEAD,
    LOST_MEMORY,
    MISS_COST,
    STANDING,
    SUREST,
)
from uncertainty_monitor.detections import Record


@compiled
def advance(track: Record, scene: Record, source: Record) -> None:
    """Move the track on by the scene's latest frame. `source` is the one that detected it last."""
    if track.present:
        _detected(track, scene)
        return
    track.unseen += scene.elapsed / 2 if track.hidden else scene.elapsed
    if track.phase in (CONFIRMED, COASTING):
        _missed(track, scene, source)


@compiled
def demote(track: Record) -> None:
    """Make the track TENTATIVE and unpublished again."""
    track.phase, track.support, track.near_at, track.published = TENTATIVE, 0.0, NEVER, False


@compiled
def is_missed_twice(track: Record, source: Record) -> bool:
    """One missed frame is ordinary, however slow the source."""
    return bool(track.unseen > source.period + source.period / 2)


@compiled
def stays(track: Record, scene: Record) -> bool:
    """Whether it is a person who was lost while standing. Their place is kept, should the path turn that way."""
    standing = not track.in_image and track.vx == track.vy == 0 and scene.time - track.seen < LOST_MEMORY
    return bool(track.phase == LOST and track.kind == PERSON and standing and scene.has_motion)


@compiled
def lookahead(kind: int) -> float:
    """The seconds for which an object's motion is followed. A vehicle keeps to its own lane, which may bend."""
    return LOOKAHEAD if kind == VEHICLE else 2 * LOOKAHEAD


@compiled
def path_velocity(track: Record) -> tuple[float, float]:
    """A 3D track's speed along the path and to its left, as far as it is beyond noise and has lasted."""
    if track.in_image or track.frames < (2 * FEW if track.phase == TENTATIVE else FEW):
        return 0.0, 0.0
    direction = 0.0, 0.0, track.cos_path, track.sin_path
    along, left = into(direction, track.vx, track.vy)
    if track.phase == LOST:
        return along, left
    steady_along, steady_left = into(direction, track.steady_vx, track.steady_vy)
    return along * _is_motion(along, steady_along), left * _is_motion(left, steady_left)


@compiled
def speed_away(track: Record) -> float:
    """The speed at which a track is expected to leave the path's middle. It is negative towards it."""
    along, left = path_velocity(track)
    # A vehicle that is not crossing the path follows its own lane, whatever a bend makes of its heading.
    in_lane = track.kind == VEHICLE and (abs(along) > abs(left) or track.phase == TENTATIVE)
    return 0.0 if in_lane else left * math.copysign(1.0, track.aside)


@compiled
def _is_motion(speed: float, steady: float) -> bool:
    return abs(speed) > STANDING and steady * math.copysign(1.0, speed) > max(STANDING, abs(speed) / 2)


@compiled
def place_at(track: Record, time: float) -> tuple[float, float]:
    """Where a 3D track is taken to be. A lost one that may have stopped is braked."""
    if track.phase != LOST or not track.brakes:
        return position_at(track, time)
    speed = math.hypot(track.vx, track.vy)
    elapsed = min(time - track.time, speed / HARD_BRAKING)
    return position_at(track, track.time + elapsed * (1 - HARD_BRAKING * elapsed / (2 * speed)))


@compiled
def prune(state: State) -> None:
    """Drop the tracks that have expired, and the lost ones that are accounted for."""
    scene = state.scene[0]
    for number in range(scene.tracks - 1, -1, -1):
        track = state.tracks[number]
        if track.phase == TENTATIVE:
            over = not track.present and scene.time - track.detected > max(LIFETIME / FEW, 2 * scene.elapsed)
        elif track.phase == LOST:
            remembered = scene.time - track.near_at < LOST_MEMORY or stays(track, scene)
            over = _is_accounted_for(state, track) if remembered else track.unseen > LIFETIME
        else:
            over = False
        if over:
            remove(state, number)


@compiled
def expire(state: State, index: int, time: float) -> None:
    """While no frames go out, drop the old tracks in the frame group of source `index`, unless near the path."""
    for number in range(state.scene[0].tracks - 1, -1, -1):
        track = state.tracks[number]
        kept = state.scene[0].time - track.near_at < LOST_MEMORY and track.phase != TENTATIVE
        if track.frame_group == state.sources[index].frame_group and time - track.detected > LIFETIME and not kept:
            remove(state, number)


@compiled
def _detected(track: Record, scene: Record) -> None:
    track.unseen, track.frames = 0.0, track.frames + 1
    share = 1 - math.exp(-scene.elapsed / COASTING_TIME)
    track.steady_vx += share * (track.vx - track.steady_vx)
    track.steady_vy += share * (track.vy - track.steady_vy)
    likely, slow = 1 / (1 + math.exp(-track.log_odds)), 1 - math.exp(-scene.elapsed / LIFETIME)
    track.last_existence = max(likely, track.last_existence + slow * (likely - track.last_existence))
    track.mean_log_odds += max(slow, 1 / track.frames) * (track.log_odds - track.mean_log_odds)
    if track.phase == TENTATIVE:
        lived = max(min(scene.elapsed, scene.time - track.born), 0.0)
        # What the planner has had on the path is missed there, even if it was never more than plausible.
        relied_on = track.published and track.along > 0 and abs(track.aside) < scene.half_width
        gain = min(track.log_odds + math.log(MISS_COST) * relied_on, SUREST)
        track.support = max(track.support + gain * lived, 0.0)
    track.phase = CONFIRMED if track.support >= CONFIRMATION and track.frames >= FEW else TENTATIVE


@compiled
def _missed(track: Record, scene: Record, source: Record) -> None:
    track.phase = COASTING
    if track.unseen < _coasting_time(track, scene) or not is_missed_twice(track, source):
        return
    along, left = path_velocity(track)
    # What was going our way may have stopped, and so may a person who was walking where the vehicle will be.
    in_line = track.kind == PERSON and abs(track.aside) < scene.half_width - scene.margin
    walking = (along != 0 or left != 0) and not math.isnan(scene.speed)
    track.phase, track.brakes = LOST, along > abs(left) or (in_line and walking)
    track.near_at = scene.time if track.near_at >= track.seen - scene.elapsed else NEVER
    if _has_left(track, scene, source):
        demote(track)
    elif not track.in_image:
        track.vx, track.vy = out_of((0.0, 0.0, track.cos_path, track.sin_path), along, left)


@compiled
def _coasting_time(track: Record, scene: Record) -> float:
    """The planner has its predicted place meanwhile. That will not do for long if it is close, or a person ahead."""
    close = track.along - half_extents(track, track.cos_path, track.sin_path)[0] < scene.bumper + scene.min_path
    urgent = abs(track.aside) < scene.half_width and (close or track.kind != VEHICLE)
    return LIFETIME if track.hidden or (track.published and not urgent) else COASTING_TIME


@compiled
def _has_left(track: Record, scene: Record, source: Record) -> bool:
    """Whether it went out of view. What slips under the sensors just before the bumper is still in the way."""
    if track.in_image and not source.supplies and not (track.near and abs(track.aside) < scene.half_width):
        return True  # Its place is too rough to say that it was beside the path.
    if not (track.near or track.in_image) and path_velocity(track)[0] > abs(scene.speed) + STANDING:
        return True  # It was far ahead, and pulling away.
    if not track.leaving:
        return bool(track.hidden and track.brakes and track.kind != PERSON)  # It follows what hides it.
    deep, wide = half_extents(track, track.cos_path, track.sin_path)
    in_line = abs(track.aside) - wide < scene.half_width - scene.margin
    trusted = track.near and not source.half_view  # As sight is, along the path.
    return not (in_line and (trusted or track.along - deep - scene.bumper < scene.min_path))


@compiled
def _is_accounted_for(state: State, lost: Record) -> bool:
    """Whether the vehicle has passed it, it has moved on, a new track is its return, or another is in its place."""
    scene = state.scene[0]
    if 0 <= lost.along < scene.bumper and lost.near:
        return bool(lost.unseen > LIFETIME)
    moving = not (lost.brakes or lost.in_image) and (lost.vx != 0 or lost.vy != 0)
    if moving and scene.time - lost.seen > lookahead(lost.kind) and abs(lost.aside) > scene.half_width:
        return True
    reach = half_extents(lost, lost.cos_yaw, lost.sin_yaw)[1] + LEAST_GATE
    reach += min(STANDING * lost.unseen, GROUP / 2) * (lost.kind != VEHICLE) + GROUP * lost.in_image
    for track in state.tracks[: scene.tracks]:
        if track.phase != CONFIRMED or (track.in_image and track.frame_group != lost.frame_group):
            continue
        new = lost.seen - COASTING_TIME < track.born and scene.time - track.born < 2 * LIFETIME
        if new and CONFUSION[lost.kind, track.kind] < 1 and _distance_to_course(track, lost, scene.time) < reach:
            return True
        # Where a moving object has got to is a guess, so only one of its kind can be in its place.
        if not track.in_image and (track.kind == lost.kind or not moving) and _occupies(track, lost):
            return True
    return False


@compiled
def _occupies(track: Record, lost: Record) -> bool:
    ahead, left = into((track.ground_x, track.ground_y, track.cos_yaw, track.sin_yaw), lost.ground_x, lost.ground_y)
    # In a crowd two tracks take turns with one person's detections, and one of them is left over.
    body = min(lost.length, lost.width) * (track.kind == lost.kind == PERSON)
    return bool(abs(ahead) < (track.length + body) / 2 and abs(left) < (track.width + body) / 2)


@compiled
def _distance_to_course(track: Record, lost: Record, time: float) -> float:
    """From a track to the stretch between where a lost one is taken to be and where it would be had it carried on."""
    start = complex(lost.ground_x, lost.ground_y)
    course = 0j if lost.in_image else complex(*position_at(lost, time)) - start
    offset = complex(track.ground_x, track.ground_y) - start
    share = min(max((offset / course).real, 0.0), 1.0) if course else 0.0
    return abs(offset - share * course)
