"""What a source should have seen: the right class, in range, in view and not hidden."""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.belief.geometry import bearing, half_extents, into, overlap, position_at, viewpoint, wrapped
from uncertainty_monitor.belief.records import CONFIRMED, HIDDEN, IN_VIEW, OUT_OF_VIEW, SECTORS, State, record
from uncertainty_monitor.belief.visibility.projection import match_camera
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import BEYOND, FEW, LEAST_SIZE, LEAVING_TIME, STANDING, WIDEST_GAP
from uncertainty_monitor.detections import Record, Records

_PER_RADIAN = SECTORS / math.tau
#: Where a track is from a source.
_POLAR = record("range bearing", "sector")


@compiled
def update_visibility(state: State, index: int) -> None:
    """Set the view that source `index` had of each track in its latest frame, and learn from what it detected."""
    source, scene = state.sources[index], state.scene[0]
    tracks, source_tracks = state.tracks[: scene.tracks], state.source_tracks[: scene.tracks, index]
    for own in source_tracks:
        own.visibility = OUT_OF_VIEW
    if source.in_image:
        _update_image_view(source, tracks, source_tracks)
    if source.ground >= 0:
        if source.in_image:
            match_camera(state, index)
        _update_ground_view(source, tracks, source_tracks, scene.direction)


@compiled
def sector_of(direction: float) -> int:
    """The sector of a bearing from -π to π."""
    sector = int((direction + math.pi) * _PER_RADIAN + 0.5)
    return sector if 0 <= sector < SECTORS else 0


@compiled
def shown_range(source: Record, direction: float) -> float:
    """How far a source is known to see at a bearing: as configured, and for the rest, as far as it has detected."""
    if source.half_view:
        farthest = _farthest(source) if abs(direction) <= source.half_view else -1.0
    else:
        farthest = source.coverage[sector_of(direction)] or -1.0
    return 0.0 if farthest < 0 else float(source.range or farthest)


@compiled
def looks_for(source: Record, track: Record, distance: float) -> bool:
    """Whether the source seeks the track's class: as configured, or else as far out as it has detected that kind."""
    if source.labels:
        return bool(source.labels >> track.label & 1)
    if track.frame_group == source.frame_group and track.in_image:
        return bool(source.kinds_seen >> track.kind & 1)
    reach = source.kind_reach[track.kind]
    return bool(reach > 0 and (source.range > 0 or distance <= reach + LEAST_SIZE))


@compiled
def _farthest(source: Record) -> float:
    reach = source.kind_reach
    return float(max(reach[0], reach[1], reach[2], reach[3]))


@compiled
def _update_ground_view(source: Record, tracks: Records, source_tracks: Records, direction: float) -> None:
    eye = viewpoint(source)
    places, depth = np.empty(len(tracks), _POLAR), np.full(SECTORS, np.inf)
    for number, track in enumerate(tracks):
        if track.frame_group != source.ground:
            continue
        place = places[number]
        x, y = position_at(track, source.time)
        ahead, left = into(eye, x, y)
        place.range, place.bearing = max(math.sqrt(ahead**2 + left**2), LEAST_SIZE), bearing(ahead, left)
        place.sector = sector_of(place.bearing)
        if source.voting and source_tracks[number].detected == source.time and source_tracks[number].detections >= FEW:
            _learn_coverage(source, place, track.kind)
        if track.published and track.phase == CONFIRMED:
            deep, wide = half_extents(track, (x - eye[0]) / place.range, (y - eye[1]) / place.range)
            span = int(min(wide / place.range, 1) * _PER_RADIAN)
            for sector in range(place.sector - span, place.sector + span + 1):
                depth[sector % SECTORS] = min(depth[sector % SECTORS], place.range + deep + LEAST_SIZE)
    for number, track in enumerate(tracks):
        place, own = places[number], source_tracks[number]
        if track.frame_group != source.ground:
            continue
        missed = own.range > 0 and own.detected < source.time and own.steadiness > 0 and not source.in_image
        gone = own.leaving and not _covers(source, own)
        own.leaving = missed and (gone or _is_leaving(source, own, place, direction, track.near))
        own.range, own.bearing = place.range, place.bearing
        # A source sees where it has itself detected the object, whatever else it has shown.
        expected = own.steadiness > 0 and not source.in_image
        if not own.leaving and (expected or (_covers(source, own) and looks_for(source, track, place.range))):
            own.visibility = HIDDEN if depth[place.sector] < place.range else IN_VIEW


@compiled
def _covers(source: Record, own: Record) -> bool:
    if source.in_image:
        return bool(own.in_picture and own.range <= (source.range or _farthest(source) + LEAST_SIZE))
    return bool(own.range <= shown_range(source, own.bearing) + LEAST_SIZE)


@compiled
def _is_leaving(source: Record, own: Record, place: Record, direction: float, near: bool) -> bool:
    """Whether a missed object is past the view's edge, or soon will be. `own` still has its last place."""
    receding = (place.range - own.range) / source.period
    reach = place.range + (receding * LEAVING_TIME if receding > 2 * STANDING else 0.0)
    # A range that is not configured is trusted to reach past all that is near the path.
    at_its_farthest = not (source.range or near) and receding > 2 * STANDING and BEYOND * reach > _farthest(source)
    if reach > source.range > 0 or at_its_farthest:
        return True
    soon = wrapped(place.bearing + wrapped(place.bearing - own.bearing) / source.period * LEAVING_TIME)
    if source.half_view:
        return bool(max(abs(soon), abs(place.bearing)) > source.half_view)
    # A view that is not configured is trusted about the direction of travel, so it has an edge only away from that.
    travel = source.heading + (math.pi if direction < 0 else 0.0)
    now, then = abs(wrapped(place.bearing + travel)), abs(wrapped(soon + travel))
    outward = (then - now) * _PER_RADIAN > 1 and then * _PER_RADIAN > WIDEST_GAP / 4
    return outward and not source.coverage[sector_of(soon)]


@compiled
def _learn_coverage(source: Record, place: Record, kind: int) -> None:
    source.kind_reach[kind] = max(source.kind_reach[kind], place.range)
    if place.range <= source.reach[place.sector]:
        return
    source.reach[place.sector] = place.range
    for side in (-1, 1):
        beyond = 0.0
        for step in range(WIDEST_GAP, -1, -1):
            sector = (place.sector + side * step) % SECTORS
            beyond = max(beyond, min(source.reach[sector], place.range))
            source.coverage[sector] = max(source.coverage[sector], beyond)


@compiled
def _update_image_view(source: Record, tracks: Records, source_tracks: Records) -> None:
    for number, track in enumerate(tracks):
        if track.frame_group == source.frame_group and source.voting and source_tracks[number].detected == source.time:
            source.kinds_seen |= 1 << track.kind
            source.seen_width = max(source.seen_width, track.x + track.length / 2)
            source.seen_height = max(source.seen_height, track.y + track.width / 2)
            source.least_height = min(source.least_height, track.width)
    for number, track in enumerate(tracks):
        own = source_tracks[number]
        if track.frame_group != source.frame_group or not looks_for(source, track, 0.0):
            continue
        missed = own.detected != source.time
        moving = missed and abs(track.vx) * LEAVING_TIME > track.length / 2
        x, y = position_at(track, source.time + LEAVING_TIME if moving else track.time)
        own.leaving = not _within_image(source, x, y, track.length, track.width)
        if not own.leaving:
            own.visibility = HIDDEN if missed and track.published and _behind_another(track, tracks) else IN_VIEW


@compiled
def _within_image(source: Record, x: float, y: float, length: float, height: float) -> bool:
    """Whether a box is clear of the image's sides, and no smaller than the source has been seen to detect."""
    # Without a known size, the outermost box so far marks the edge, and must not be taken to touch it.
    right = source.image_width - 1 if source.image_width else source.seen_width + 1
    bottom = source.image_height or source.seen_height
    return bool(x - length / 2 > 1 and x + length / 2 < right and 0 < y < bottom and height >= source.least_height)


@compiled
def _behind_another(track: Record, tracks: Records) -> bool:
    for other in tracks:
        alike = other.frame_group == track.frame_group
        nearer = alike and other.present and other.y + other.width / 2 > track.y + track.width / 2
        if nearer and overlap(track, other) > track.length * track.width / 2:
            return True
    return False
