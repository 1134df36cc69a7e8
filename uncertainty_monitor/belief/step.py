"""One frame's work on the tracks, in two parts: what the objects wait for, and what can wait until they are out."""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.belief.description import describe_objects
from uncertainty_monitor.belief.ego.path import locate, trace
from uncertainty_monitor.belief.ego.standing_objects import check_ego, stand_still
from uncertainty_monitor.belief.existence.bernoulli import update_existence
from uncertainty_monitor.belief.existence.evidence import uncounted_time, update_evidence
from uncertainty_monitor.belief.existence.life_cycle import demote, lookahead, place_at, prune, speed_away, stays
from uncertainty_monitor.belief.geometry import basis, half_extents, in_region, into, out_of, vehicle_pose
from uncertainty_monitor.belief.health.cross_check import cross_check
from uncertainty_monitor.belief.health.scores import update_scores
from uncertainty_monitor.belief.records import COASTING, CONFIRMED, LOST, NEVER, VEHICLE, State
from uncertainty_monitor.belief.tracking.duplicates import mark_duplicates
from uncertainty_monitor.belief.tracking.fusion import published_objects
from uncertainty_monitor.belief.tracking.tracker import is_standing, reshape
from uncertainty_monitor.belief.visibility.blindness import blind_beyond
from uncertainty_monitor.belief.visibility.projection import ground_place
from uncertainty_monitor.belief.visibility.sight import sight_along
from uncertainty_monitor.belief.visibility.view import update_visibility
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import NEAR
from uncertainty_monitor.detections import Record, Records
from uncertainty_monitor.motion import Pose
from uncertainty_monitor.stopping import stopping_distance

#: The speed, or NaN if it is unknown, the yaw rate, and whether the plan is fresh.
Course = tuple[float, float, bool]


@compiled
def fuse(state: State, time: float, period: float, ego: Pose, course: Course, target: int, trusted: int) -> Records:
    """The objects to publish at `time`, in the frame of source `target`.

    `period` is that of the source whose frame this is.
    """
    scene = state.scene[0]
    # Time in which no one looked does not age a track, or a source could come back blind and find nothing lost.
    scene.elapsed, scene.time = min(time - scene.time, 2 * period), time
    driven = math.hypot(ego[0] - scene.ego_x, ego[1] - scene.ego_y)
    scene.ego_x, scene.ego_y, scene.ego_yaw = ego
    scene.speed, scene.yaw_rate, planned = course
    scene.target, scene.has_motion = target, scene.has_motion or not math.isnan(scene.speed)
    speed = scene.max_speed if math.isnan(scene.speed) else abs(scene.speed)
    scene.near_length = stopping_distance(speed, scene.reaction_time, scene.deceleration) + 2 * scene.min_path
    fastest = max(speed, scene.max_speed)
    trace(state, stopping_distance(fastest, scene.reaction_time, scene.deceleration / 2) + scene.min_path, planned)
    for index, source in enumerate(state.sources):
        if source.time > source.counted:
            update_visibility(state, index)
            update_evidence(state, index)
    path = state.path[: scene.points]
    for track in state.tracks[: scene.tracks]:
        _put_on_ground(track, state.sources[track.source], scene)
        _keep_ahead(track, scene, driven)
        locate(track, path)
        _note_nearness(track, scene)
    update_existence(state)
    mark_duplicates(state)
    return published_objects(state, trusted)


@compiled
def review(
    state: State, selected: int, pose_confirms: bool
) -> tuple[Records, tuple[float, float, int, float, int], float, bool]:
    """After `fuse`: test the sources, and tell the policy what it needs to know.

    That is the BELIEF records, the fields of Sight, the metres beyond which the sources are blind, and whether the
    objects contradict the vehicle's motion. `selected` is the source whose message went out unchanged, or -1.
    """
    scene = state.scene[0]
    for index, source in enumerate(state.sources):
        if source.time > source.counted:
            update_scores(state, index, uncounted_time(source))
            cross_check(state, index, uncounted_time(source))
            source.counted = source.time
    for number, track in enumerate(state.tracks[: scene.tracks]):
        if track.duplicate:
            demote(track)
        if track.present and not track.in_image:
            _follow_shape(track, state.source_tracks[number], state.sources)
    if not math.isnan(scene.speed):
        check_ego(state, pose_confirms)
    longest_stop = stopping_distance(scene.max_speed, scene.reaction_time, scene.deceleration)
    blind = blind_beyond(state, longest_stop)
    prune(state)
    return describe_objects(state, selected, longest_stop), sight_along(state), blind, scene.ego_contradicted


@compiled
def _put_on_ground(track: Record, source: Record, scene: Record) -> None:
    """Put the track on the ground. One in an image stays where it was last seen."""
    if not track.in_image:
        if track.phase == LOST and scene.ego_contradicted:
            stand_still(track, scene)
        track.ground_x, track.ground_y = place_at(track, scene.time)
    elif track.detected == source.time:
        _place_image_box(track, source, scene)


@compiled
def _keep_ahead(track: Record, scene: Record, driven: float) -> None:
    """Only measured motion passes a missing object. Metres that were guessed bring it to the bumper at most."""
    if track.present or track.near_at == NEVER:
        track.guessed = 0.0
    elif scene.has_motion and math.isnan(scene.speed):  # Its own motion may be the vehicle's too.
        track.guessed += driven + (0.0 if track.in_image else math.hypot(track.vx, track.vy) * scene.elapsed)
    if track.guessed:
        vehicle = vehicle_pose(scene)
        ahead = scene.direction * into(vehicle, track.ground_x, track.ground_y)[0]
        back = min(max(scene.bumper + scene.margin - ahead, 0.0), track.guessed) if track.phase == LOST else 0.0
        x, y = scene.direction * back * vehicle[2], scene.direction * back * vehicle[3]
        track.guessed, track.ground_x, track.ground_y = track.guessed - back, track.ground_x + x, track.ground_y + y
        if back and not track.in_image:
            track.x, track.y, track.time = track.ground_x, track.ground_y, scene.time
            track.vx, track.vy, track.brakes = 0.0, 0.0, False


@compiled
def _note_nearness(track: Record, scene: Record) -> None:
    """Whether it is near the path or heading there, and whether it would be a hazard if it were lost."""
    deep, wide = half_extents(track, track.cos_path, track.sin_path)
    fringe, clearance = min(NEAR, 2 * scene.half_width), abs(track.aside) - wide - scene.half_width
    if track.along >= 0:
        clearance += min(speed_away(track), 0.0) * max(lookahead(track.kind) - (scene.time - track.seen), 0.0)
    track.near = clearance < fringe and 0 <= track.along < scene.bumper + scene.near_length + deep
    in_the_way = track.along >= 0 and clearance < (0.0 if track.kind == VEHICLE else fringe)
    # Without the vehicle's motion nothing shows that a lost object has been passed, so it is forgotten in time.
    remembered = track.phase == LOST and track.near_at > NEVER and scene.has_motion
    # A missed vehicle's prediction leaves its lane in a bend, so it counts by where it was last seen.
    known = track.phase == CONFIRMED or (track.phase == COASTING and (track.kind != VEHICLE or is_standing(track)))
    # The path may turn onto a person who was lost beside it.
    known |= stays(track, scene) and clearance < -scene.margin
    if (in_the_way and known) or (remembered and track.along >= 0 and clearance < fringe):
        track.near_at = scene.time


@compiled
def _place_image_box(track: Record, camera: Record, scene: Record) -> None:
    """For a camera alone, `path_region` says what is on the path if it is set or there is no geometry to go by."""
    x, y, track.ground_radius = scene.front + scene.min_path / 2, 0.0, 0.0
    if camera.ground >= 0:
        x, y, track.ground_radius = ground_place(track, camera)
    if camera.supplies and (camera.ground < 0 or camera.has_region):
        clear_of_path = math.copysign(max(abs(y), track.ground_radius + scene.half_width + 2 * NEAR), y)
        y = 0.0 if in_region(camera, track.x, track.y, track.length, track.width) else clear_of_path
    track.ground_x, track.ground_y = out_of(basis(camera.ego_x, camera.ego_y, camera.ego_yaw), x, y)


@compiled
def _follow_shape(track: Record, source_tracks: Records, sources: Records) -> None:
    """From the surest source, and only now, so that a frame's score cannot change how that frame is checked."""
    surest, most = 0, -np.inf
    for index in range(len(sources)):
        own, source = source_tracks[index], sources[index]
        alike = source.frame_group == track.frame_group
        if source.voting and alike and own.detected == source.time and own.evidence > most:
            surest, most = index, own.evidence
    reshape(track, source_tracks[surest], 0.5)
