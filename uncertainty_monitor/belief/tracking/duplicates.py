"""One object goes out once: though its box is repeated, its track has split, or a rider is also called a person."""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.belief.records import COASTING, CONFIRMED, OTHER, VEHICLE, State
from uncertainty_monitor.belief.tracking.association import TARGET, bucket_count, bucket_near, bucket_of, grid
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import COASTING_TIME, LEAST_GATE, LEAST_SIZE
from uncertainty_monitor.detections import Record, Records

#: Two tracks are in one place within the narrower one's width, kept between these bounds in metres.
_LEAST, _MOST = LEAST_GATE / 2, 2 * LEAST_GATE


@compiled
def drop_repeats(rows: Records) -> int:
    """Move the first of each set of equal boxes to the front, with the set's best score, and count them."""
    first, following, kept = np.full(bucket_count(len(rows)), -1), np.empty(len(rows), np.int64), 0
    for row in rows:
        bucket = bucket_of(math.floor(row.x / LEAST_SIZE), math.floor(row.y / LEAST_SIZE), len(first))
        equal = first[bucket]
        while equal >= 0 and not _same_box(row, rows[equal]):
            equal = following[equal]
        if equal < 0:
            rows[kept], following[kept], first[bucket] = row, first[bucket], kept
            kept += 1
        elif row.score > rows[equal].score:
            rows[equal] = row
    return kept


@compiled
def _same_box(one: Record, other: Record) -> bool:
    place = one.x == other.x and one.y == other.y and one.z == other.z and one.yaw == other.yaw
    return bool(place and one.length == other.length and one.width == other.width and one.label == other.label)


@compiled
def mark_duplicates(state: State) -> None:
    """Withdraw each 3D track that coincides with a likelier one that is published."""
    tracks = state.tracks[: state.scene[0].tracks]
    places, count = np.empty(len(tracks), TARGET), 0
    for number, track in enumerate(tracks):
        track.duplicate = False
        if not track.in_image and (track.present or track.published):
            places[count].x, places[count].y, places[count].track = track.ground_x, track.ground_y, number
            count += 1
    first, following = grid(places[:count], 2 * _MOST)
    for place in places[:count]:
        track = tracks[place.track]
        for corner in range(4):
            index = first[bucket_near(place, corner, 2 * _MOST, len(first))]
            while index >= 0:
                near, other = places[index], tracks[places[index].track]
                radius = min(max(min(track.width, other.width), _LEAST), _MOST)
                # A missed track gives way to one that took over its detections, but not to its old neighbour.
                radius /= 1 if track.present or other.born > track.seen - COASTING_TIME else 2
                likelier = other.log_odds > track.log_odds
                if track.phase >= COASTING:
                    likelier = other.phase == CONFIRMED
                if likelier and (near.x - place.x) ** 2 + (near.y - place.y) ** 2 < radius**2:
                    track.duplicate |= _stands_for(state, near.track, place.track)
                index = following[index]
    for track in tracks:
        track.published &= not track.duplicate


@compiled
def _stands_for(state: State, likelier: int, number: int) -> bool:
    track, other = state.tracks[number], state.tracks[likelier]
    if (
        not (other.published and other.present)
        or other.frame_group != track.frame_group
        or (track.alone and other.alone and track.present)
    ):
        return False
    if track.kind == other.kind:
        return not _seen_apart(state.source_tracks[number], state.source_tracks[likelier], state.sources)
    return bool(VEHICLE not in (track.kind, other.kind) and OTHER not in (track.kind, other.kind))


@compiled
def _seen_apart(one: Records, other: Records, sources: Records) -> bool:
    """Whether a source reports both, as it does two people side by side."""
    for index, source in enumerate(sources):
        if source.voting and not source.in_image and one[index].detected == source.time == other[index].detected:
            return True
    return False
