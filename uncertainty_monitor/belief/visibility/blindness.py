"""Whether the sources have gone blind together, which no comparison between them can show.

Each confirmed object ahead that vanished just now, beyond all that is still seen, adds the log-likelihood ratio
-log(1 - r × (1 - p)), where r was its existence and p is the probability that such an object vanishes by itself.
"""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.belief.existence.life_cycle import is_missed_twice
from uncertainty_monitor.belief.geometry import into, vehicle_pose
from uncertainty_monitor.belief.records import CONFIRMED, TENTATIVE, VEHICLE, State
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import (
    BEYOND,
    BLINDNESS,
    COASTING_TIME,
    GROUP,
    PERSON_VANISHES,
    VEHICLE_VANISHES,
)
from uncertainty_monitor.detections import Record


@compiled
def blind_beyond(state: State, far_enough: float) -> float:
    """The metres from the bumper beyond which the sources are taken to be blind, or infinity.

    That ends once they confirm an object half as far off as the farthest that vanished, or `far_enough` metres off.
    """
    scene, seen, confirmed = state.scene[0], 0.0, 0.0
    frame_group = state.sources[scene.target].frame_group
    empty = True
    for track in state.tracks[: scene.tracks]:
        empty &= not track.present
        if track.frame_group == frame_group and track.present and (track.phase == CONFIRMED or track.log_odds > 0):
            ahead = math.inf if track.in_image else _ahead(track, scene)
            seen, confirmed = max(seen, ahead), max(confirmed, ahead * (track.phase == CONFIRMED))
    if confirmed >= scene.wanted_sight:
        scene.wanted_sight = 0.0
    evidence, farthest = _vanished(state, frame_group, BEYOND * seen, empty)
    # What is still seen may hide the rest, or the rest may have been beyond the sources' best, so that takes more.
    if evidence >= (2 * BLINDNESS if seen else BLINDNESS) and seen < min(farthest / 2, far_enough):
        scene.wanted_sight = max(scene.wanted_sight, min(farthest / 2, far_enough))
    return confirmed if scene.wanted_sight else math.inf


@compiled
def vanishing_evidence(track: Record, existence: float) -> float:
    """The log-likelihood ratio for a failure of the sources, should this object go."""
    by_itself = VEHICLE_VANISHES if track.kind == VEHICLE else PERSON_VANISHES
    return -math.log(1 - existence * (1 - by_itself))


@compiled
def _ahead(track: Record, scene: Record) -> float:
    return float(into(vehicle_pose(scene), track.ground_x, track.ground_y)[0] * scene.direction - scene.bumper)


@compiled
def _vanished(state: State, frame_group: int, beyond: float, empty: bool) -> tuple[float, float]:
    """The evidence from the objects that went just now, and the metres to the farthest of them.

    Those behind the vehicle or out of plain view add as one group, and only if the frames are `empty`.
    """
    scene, evidence, others, farthest, count = state.scene[0], 0.0, 0.0, 0.0, 0
    people = np.empty(scene.tracks, np.complex128)
    for track in state.tracks[: scene.tracks]:
        source = state.sources[track.source]
        just_now = is_missed_twice(track, source) and track.unseen <= COASTING_TIME + 2 * source.period
        if track.frame_group != frame_group or track.phase == TENTATIVE or not just_now:
            continue
        ahead, place = _ahead(track, scene), complex(track.ground_x, track.ground_y)
        if not track.in_view or ahead <= beyond:
            others = -math.log(PERSON_VANISHES) * empty
            continue
        farthest = max(farthest, ahead)
        if evidence > 2 * BLINDNESS:
            continue
        if track.kind != VEHICLE:
            people[count], count = place, count + 1
            if (np.abs(people[: count - 1] - place) < GROUP).any():
                continue
        evidence += vanishing_evidence(track, track.last_existence)
    return evidence + others, farthest
