"""A source's health from its detections, compared with the objects that the other sensors agree on.

One other sensor is enough to blame a source only for what that source had been seeing itself. Otherwise nothing tells
the two apart, and they are `disputed`.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.belief.existence.evidence import detection_rate
from uncertainty_monitor.belief.geometry import bearing, into, viewpoint
from uncertainty_monitor.belief.health.cusum import accumulate, frame_weight, holds
from uncertainty_monitor.belief.records import (
    CONFIRMED,
    CONTENT_FAULTS,
    IN_VIEW,
    OUT_OF_VIEW,
    ContentFault,
    State,
    record,
)
from uncertainty_monitor.belief.visibility.view import looks_for, shown_range
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import (
    ASTRAY,
    BEYOND,
    CUSUM_LEAK,
    CUSUM_THRESHOLD,
    FAILED_RATE,
    FEW,
    ONE_ODD_OBJECT,
    PLAIN_EVIDENCE,
    RATE_MEMORY,
    SAG,
    SURE,
    USUAL,
    WIDEST_GATE,
)
from uncertainty_monitor.detections import Record, Records

#: What one frame of the tested source showed.
_FINDINGS = record(
    # Log-likelihood ratios for its missing objects, being short-sighted, flickering, and being offset.
    "missing beyond toggles offset "
    # The expected objects that it detected, those that it missed, and the range of its farthest detection.
    "hits misses sight "
    # Its confident detections that no one else has: beside a missed object, and where two other sensors see nothing.
    "unmatched ghosts "
    # Its confident detections that the only other sensor misses, less those that it confirms: all, and near the path.
    "disputes near_disputes",
    # The most sensors that confirm one object.
    "confirming",
)


@compiled
def cross_check(state: State, index: int, elapsed: float) -> None:
    """Compare the latest frame of source `index` with the others, and set its `fault` and its `reliability`."""
    source, findings = state.sources[index], np.zeros(1, _FINDINGS)
    found = findings[0]
    _compare(state, index, findings)
    if found.beyond > ONE_ODD_OBJECT and not source.fault:
        source.failed_sight = BEYOND * found.sight
    # It may be off by so much that it misses what the others see, and is sure of as much elsewhere.
    # If it is turned, that affects only the far objects, so those that it still detects say little for it.
    # One such object is plain evidence only if two other sensors agree on it.
    alone = min(found.missing, 2 * found.unmatched) * (2 if found.confirming > 1 else 1)
    displaced = max(alone, 2 * min(found.misses, found.unmatched) - found.hits / 2)
    # An empty frame clears a source only while another could have shown it to be wrong.
    leaks = source.detections > 0 or _has_a_peer(state.sources, index)
    for fault, ratio in (
        (ContentFault.OFFSET.value, max(found.offset, displaced) or min(found.offset, displaced)),
        (ContentFault.SHORT_SIGHTED.value, found.beyond),
        (ContentFault.MISSING.value, found.missing),
        (ContentFault.FLICKERING.value, found.toggles),
        (ContentFault.GHOSTING.value, _excess(found.ghosts, source.usual_ghosts)),
    ):
        source.cusum[fault] = accumulate(source.cusum[fault], elapsed, frame_weight(ratio, leaks))
    drifting = ContentFault.DRIFTING.value
    source.cusum[drifting] = accumulate(source.cusum[drifting], elapsed, _drift(state.sources, index))
    disputes = frame_weight(ONE_ODD_OBJECT * max(found.disputes - 1, found.near_disputes), leaks)
    source.dispute_cusum = accumulate(source.dispute_cusum, elapsed, disputes)
    source.disputed = holds(source.dispute_cusum, source.disputed)
    _diagnose(source)
    if source.reliability == 1:
        source.usual_ghosts += elapsed / max(source.score_seconds, USUAL / FEW) * (found.ghosts - source.usual_ghosts)


@compiled
def _excess(count: float, usual: float) -> float:
    """The evidence from a count of odd objects, beyond twice what is usual."""
    return ONE_ODD_OBJECT * (count - 2 * usual)


@compiled
def _compare(state: State, index: int, findings: Records) -> None:
    source, count, found = state.sources[index], state.scene[0].tracks, findings[0]
    found.sight = _farthest_detection(state, index)
    # A sample of the missed objects is enough to tell whether the source has them elsewhere.
    missed, unmatched, count_missed, count_unmatched = np.empty(64, np.complex128), np.empty(count, np.complex128), 0, 0
    for number in range(count):
        track, source_tracks = state.tracks[number], state.source_tracks[number]
        own, detected = source_tracks[index], source_tracks[index].detected == source.time
        if source.fault and track.in_image and not source.in_image:
            _expect_camera_object(found, source, track, state.sources[track.source])
        # A camera always sees more than can be placed in 3D, so its own tracks are no evidence of a fault.
        if (own.visibility == OUT_OF_VIEW and not detected) or (track.in_image and source.ground >= 0):
            continue
        confident = own.log_odds > 0 and own.score >= SURE * source.usual_score
        sure = detected and confident and track.frame_group == source.frame_group
        confirming, dissenting = _others(track, source_tracks, state.sources, index)
        had_seen = own.detections >= FEW and own.best > PLAIN_EVIDENCE
        if confirming > 1 or (confirming and (had_seen or source.fault)):
            found.confirming = max(found.confirming, confirming)
            _expect(found, source, track, own, detected)
            if not detected and count_missed < len(missed):
                missed[count_missed], count_missed = complex(track.ground_x, track.ground_y), count_missed + 1
            if detected and not source.in_image:
                found.offset += _offset_evidence(track, source_tracks, state.sources, index)
        elif sure and not confirming:
            unmatched[count_unmatched], count_unmatched = complex(track.ground_x, track.ground_y), count_unmatched + 1
            found.ghosts += dissenting > 1 and _only_detector(source_tracks, index)
        if sure:
            balance = (dissenting == 1 and not confirming and _only_detector(source_tracks, index)) - (confirming > 0)
            found.disputes, found.near_disputes = found.disputes + balance, found.near_disputes + balance * track.near
        own.was_detected = detected
    for place in unmatched[:count_unmatched]:
        found.unmatched += _is_beside(place, missed[:count_missed])


@compiled
def _farthest_detection(state: State, index: int) -> float:
    source, farthest = state.sources[index], 0.0
    for number in range(state.scene[0].tracks):
        own = state.source_tracks[number, index]
        if own.detected == source.time and state.tracks[number].frame_group == source.ground:
            farthest = max(farthest, own.range)
    return farthest


@compiled
def _is_beside(place: complex, others: NDArray[np.complex128]) -> bool:
    for other in others:  # noqa: SIM110 (numba has no generator expressions)
        if abs(place - other) < WIDEST_GATE:
            return True
    return False


@compiled
def _expect(found: Record, source: Record, track: Record, own: Record, detected: bool) -> None:
    """Count the source's detection or miss of an object that other sensors confirm."""
    rate = detection_rate(source, track.kind, own.visibility)
    if rate:
        _weigh_detection(found, source, rate, own.range, detected)
        if own.detections > 1:  # A flickering source toggles every other object, and a sound one as its rate implies.
            usual = max(2 * rate * (1 - rate), FAILED_RATE)
            found.toggles -= rate * math.log(2 * (usual if detected != own.was_detected else 1 - usual))
    if source.reliability == 1 and own.visibility != OUT_OF_VIEW:
        keep, cell = 1 - 1 / RATE_MEMORY, (track.kind, own.visibility)
        source.chances[cell] = keep * source.chances[cell] + 1
        source.hits[cell] = keep * source.hits[cell] + detected
        if detected and not source.in_image:
            source.scatter += (own.dx**2 + own.dy**2 - source.scatter) / RATE_MEMORY


@compiled
def _weigh_detection(found: Record, source: Record, rate: float, distance: float, detected: bool) -> None:
    found.missing += math.log(FAILED_RATE if detected else (1 - FAILED_RATE * rate) / (1 - rate))
    found.hits, found.misses = found.hits + rate * detected, found.misses + rate * (not detected)
    if distance > BEYOND * found.sight and not detected:
        found.beyond -= math.log(1 - rate) * (BEYOND if distance > 2 * found.sight else 1.0)
    elif detected and distance > source.failed_sight:
        found.beyond -= 1


@compiled
def _expect_camera_object(found: Record, source: Record, track: Record, camera: Record) -> None:
    """A failed 3D source has no tracks left for a camera to confirm, so the camera's own show if it still fails."""
    if not (camera.voting and camera.ground == source.frame_group and track.phase == CONFIRMED):
        return
    ahead, left = into(viewpoint(source), track.ground_x, track.ground_y)
    distance = math.hypot(ahead, left)
    if distance < shown_range(source, bearing(ahead, left)) and looks_for(source, track, distance):
        rate = detection_rate(source, track.kind, IN_VIEW)
        _weigh_detection(found, source, rate, distance, track.explained == camera.time)


@compiled
def _others(track: Record, source_tracks: Records, sources: Records, tested: int) -> tuple[int, int]:
    """How many sensors, by their other sources, detect the track, and how many should have and did not."""
    seen_by = missed_by = confirming = dissenting = 0
    for index, source in enumerate(sources):
        other, bit = source_tracks[index], 1 << source.sensor
        if index == tested or not source.voting:
            continue
        if other.detected == source.time:
            if other.evidence > PLAIN_EVIDENCE and source.reliability == 1 and not seen_by & bit:
                seen_by, confirming = seen_by | bit, confirming + 1
        elif 2 * detection_rate(source, track.kind, other.visibility) > 1 and source.detections and not missed_by & bit:
            missed_by, dissenting = missed_by | bit, dissenting + 1
    return confirming, dissenting


@compiled
def _only_detector(source_tracks: Records, tested: int) -> bool:
    for index, other in enumerate(source_tracks):
        if index != tested and other.steadiness > FAILED_RATE * FEW:
            return False
    return True


@compiled
def _offset_evidence(track: Record, source_tracks: Records, sources: Records, tested: int) -> float:
    """The evidence that the source puts the object far from where two other sensors agree that it is.

    Against only one other, the history decides: the source whose detections jumped is the one that moved.
    """
    own, source, first = source_tracks[tested], sources[tested], -1
    for index, peer in enumerate(sources):
        other = source_tracks[index]
        if index == tested or not peer.voting or peer.in_image or other.detected != peer.time:
            continue
        if first < 0 or peer.sensor == sources[first].sensor:
            first = index
            continue
        one, two = _way_to(source_tracks[first], own, track), _way_to(other, own, track)
        return PLAIN_EVIDENCE if abs(one + two) / 2 > _tolerance(own, other, source) + 2 * abs(one - two) else -1.0
    if first < 0:
        return 0.0
    other = source_tracks[first]
    if abs(_way_to(other, own, track)) <= _tolerance(own, other, source):
        return -1.0
    return PLAIN_EVIDENCE * bool(own.jump > 2 * other.jump or source.fault == ContentFault.OFFSET.value)


@compiled
def _way_to(other: Record, own: Record, track: Record) -> complex:
    """From one detection to another, at the moment of the first."""
    elapsed = own.detected - other.detected
    return complex(other.x + track.vx * elapsed - own.x, other.y + track.vy * elapsed - own.y)


@compiled
def _tolerance(own: Record, other: Record, source: Record) -> float:
    """How far a sound source may be from another. A small box, such as a radar's, may lie anywhere in a large one."""
    stated = (own.variance if own.variance > 0 else 0.0) + (other.variance if other.variance > 0 else 0.0)
    return float(ASTRAY + 2 * math.sqrt(source.scatter + stated) + abs(own.length - other.length) / 2)


@compiled
def _drift(sources: Records, tested: int) -> float:
    """A frame's weight. Scores that drift with every other source's are fog, so drift cannot fail the last source."""
    own, has_stand_in = sources[tested], False
    for index, source in enumerate(sources):
        if index != tested and source.voting and source.in_image == own.in_image:
            has_stand_in = True
            if (
                own.drift > SAG / 2
                and own.uncertainty >= 0
                and source.uncertainty >= 0
                and source.drift < own.drift / 2
            ):
                return CUSUM_LEAK / 2
    return -1.0 if has_stand_in else -np.inf


@compiled
def _has_a_peer(sources: Records, tested: int) -> bool:
    for index, source in enumerate(sources):
        if index != tested and source.watching and source.ground == sources[tested].ground:
            return True
    return False


@compiled
def _diagnose(source: Record) -> None:
    worst = 0
    for fault in range(1, CONTENT_FAULTS):
        if source.cusum[fault] > source.cusum[worst]:
            worst = fault
    # Its evidence has full weight up to half the threshold, and half at least for as long as it has a vote.
    source.reliability = 1 - min(max(source.cusum[worst] / CUSUM_THRESHOLD - 0.5, 0.0), 0.5)
    if not holds(source.cusum[worst], source.fault != 0):
        source.fault = ContentFault.NONE.value
    elif not source.fault:
        if worst in (ContentFault.MISSING.value, ContentFault.SHORT_SIGHTED.value) and source.detections == 0:
            worst = ContentFault.BLIND.value
        elif holds(source.cusum[ContentFault.OFFSET.value], True):  # noqa: FBT003
            worst = ContentFault.OFFSET.value  # It looks like the others too, and explains them.
        source.fault = worst
