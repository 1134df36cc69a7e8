"""Each source's range, view, classes and shared sensor, as far as its tracks show them, for `init`.

A stated range or view bounds the clear distance, so one that is too small slows the vehicle for nothing. The farthest
object may be only the farthest that there was, so a figure needs an edge: many objects that come or go at it.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.detections import Label, Records
from uncertainty_monitor.offline.survey.tracks import SourceSample

#: The objects that any figure needs, and those that must come or go at the range, or at the two sides of the view.
_LEAST_OBJECTS, _LEAST_AT_EDGE = 20, 8
#: An extreme is taken without this share of the objects, and without two at least.
_OUTLIERS = 0.03
#: An object is at the range from this share of it, and at a side of the view within this many degrees.
_NEAR_RANGE, _NEAR_SIDE = 0.85, 8.0
#: In degrees: half of what counts as ahead, a sector of bearings, and the widest gap in a view that is all round.
_AHEAD, _SECTOR, _WIDEST_GAP = 30, 5, 20
#: The degrees by which the middle of a view may lie off the x axis.
_OFF_AXIS = 10.0
#: The objects that show a class to be one of a source's, and the pedestrians that show their absence to be its own.
_LEAST_OF_CLASS, _LEAST_PEDESTRIANS = 2, 10
#: The stamps that two sources of one sensor have in common: how many at least, and the share of the fewer's.
_LEAST_STAMPS, _SHARED_STAMPS = 10, 0.9
_TOO_FEW = "the bag shows too few objects"


class Unset(NamedTuple):
    """Why the bag does not show a parameter."""

    reason: str


def coverage(samples: Mapping[str, SourceSample], vehicle: Vehicle) -> tuple[dict[str, object], list[str]]:
    """The parameters that the samples show, by their full names, and notes. The samples are by source."""
    tracks = {name: sample.tracks() for name, sample in samples.items()}
    counts = {name: Counter(map(_label, tracks[name])) for name in samples}
    pedestrians = max(count[Label.PEDESTRIAN] for count in counts.values())
    parameters, notes = _shared_sensors(samples)
    for name, sample in samples.items():
        found = {} if sample.in_image else _extent(sample, tracks[name])
        found["classes"] = _classes(counts[name], pedestrians)
        unset: dict[str, list[str]] = {}
        for key, value in found.items():
            if isinstance(value, Unset):
                unset.setdefault(value.reason, []).append(key)
            else:
                parameters[f"sources.{name}.{key}"] = value
        notes += [f"Left {', '.join(keys)} of {name} unset: {reason}." for reason, keys in unset.items()]
        notes += _warnings(name, found, vehicle)
    return parameters, notes


def _warnings(name: str, found: Mapping[str, object], vehicle: Vehicle) -> list[str]:
    notes, speed = [], vehicle.max_speed
    needed = vehicle.front + speed * vehicle.reaction_time + speed**2 / (2 * vehicle.deceleration)
    if isinstance(metres := found.get("range"), float) and metres < needed:
        notes.append(
            f"{name} sees {metres:g} m, short of the {needed:.0f} m that vehicle.front and a stop from "
            f"vehicle.max_speed ({speed:g} m/s) take. Where no source sees farther, the vehicle will be slowed."
        )
    if isinstance(classes := found["classes"], list) and "pedestrian" not in classes:
        notes.append(f"{name} detected no pedestrians while another source did, so its classes leave them out.")
    return notes


def _extent(sample: SourceSample, tracks: Sequence[Records]) -> dict[str, object]:
    if sample.unplaced or len(tracks) < _LEAST_OBJECTS:
        reason = f"/tf does not place the vehicle in {sample.frame}" if sample.unplaced else _TOO_FEW
        return dict.fromkeys(("range", "field_of_view"), Unset(reason))
    view = Unset("an optical frame does not look along its x axis") if sample.optical else _view(tracks)
    return {"range": _range(tracks), "field_of_view": view}


def _range(tracks: Sequence[Records]) -> float | Unset:
    """Ahead, if enough is seen there, since many detectors cover a rectangle, whose corners are farther."""
    farthest = np.array([track["place"][np.abs(track["place"]).argmax()] for track in tracks])
    ahead = np.abs(np.angle(farthest, deg=True)) <= _AHEAD
    chosen = np.flatnonzero(ahead) if ahead.sum() >= _LEAST_OBJECTS else np.arange(len(tracks))
    edge, at_edge = _extreme(np.abs(farthest[chosen])), 0
    for number in chosen.tolist():
        distances = np.abs(tracks[number]["place"])
        ends = distances[[0, -1]][tracks[number]["inner"][[0, -1]]]
        at_edge += any((ends >= _NEAR_RANGE * edge) & (ends - distances.min() >= (1 - _NEAR_RANGE) * edge))
    if at_edge < _LEAST_AT_EDGE or edge < 1:
        return Unset(f"it detects objects out to {edge:.0f} m, but too few come or go there to show a limit")
    return math.floor(edge * 10) / 10 if edge < 10 else float(math.floor(edge))  # noqa: PLR2004


def _view(tracks: Sequence[Records]) -> float | Unset:
    gap, middle = _widest_gap(tracks)
    if gap <= _WIDEST_GAP:
        return 360.0
    # About the middle of the view, so that no bearing wraps round within it.
    bearings = [np.angle(track["place"] * np.exp(-1j * math.radians(middle)), deg=True) for track in tracks]
    far = _extreme([np.abs(track["place"]).max() for track in tracks])
    left, right = (_side(tracks, [sign * each for each in bearings], far) for sign in (1, -1))
    axis = (middle + (left - right) / 2 + 180) % 360 - 180
    if math.isnan(axis):
        return Unset("too few objects come or go at both sides of its view to show where it ends")
    if abs(axis) > _OFF_AXIS:
        return Unset(f"its view of {left + right:.0f} degrees is about a bearing of {axis:.0f}, and not the x axis")
    degrees = math.floor(left + right - 2 * abs(axis))
    return float(degrees) if degrees > 0 else Unset("its view is too narrow to be sure that it holds the x axis")


def _widest_gap(tracks: Sequence[Records]) -> tuple[float, float]:
    """In degrees, the widest arc in which no two objects were seen, and the bearing opposite its middle."""
    sectors = 360 // _SECTOR
    crossed = [np.unique(np.angle(track["place"], deg=True) // _SECTOR % sectors) for track in tracks]
    seen = np.flatnonzero(np.bincount(np.concatenate(crossed).astype(int)) > 1)
    if not len(seen):
        return 360.0, 0.0
    steps = np.diff(seen, append=seen[0] + sectors)
    widest = steps.argmax()
    return (steps[widest] - 1) * _SECTOR, (seen[widest] + (steps[widest] + 1) / 2) * _SECTOR - 180


def _side(tracks: Sequence[Records], bearings: Sequence[Records], far: float) -> float:
    """The greatest bearing, or NaN unless objects cross it. Those at the range may have left by that instead."""
    edge, at_edge = _extreme([each.max() for each in bearings]), 0
    for track, each in zip(tracks, bearings, strict=True):
        ends, at = track[[0, -1]], each[[0, -1]]
        crossing = (at >= edge - _NEAR_SIDE) & (at - each.min() >= _NEAR_SIDE)
        at_edge += any(crossing & ends["inner"] & (np.abs(ends["place"]) < _NEAR_RANGE * far))
    return edge if 2 * at_edge >= _LEAST_AT_EDGE else math.nan


def _extreme(values: ArrayLike) -> float:
    ordered = np.sort(values)
    return float(ordered[-1 - max(2, int(_OUTLIERS * len(ordered)))])


def _label(track: Records) -> Label:
    return Label(int(np.bincount(track["label"]).argmax()))


def _classes(counts: Counter[Label], pedestrians: int) -> list[str] | Unset:
    """`pedestrians` is the most that any source detected."""
    labels = sorted(label for label, count in counts.items() if count >= _LEAST_OF_CLASS)
    if counts.total() < _LEAST_OBJECTS:
        return Unset(_TOO_FEW)
    if Label.PEDESTRIAN not in labels:
        if Label.UNKNOWN in labels:
            return Unset("its objects of unknown class may be pedestrians. If it has class numbers, set its class_map")
        if counts[Label.PEDESTRIAN] or pedestrians < _LEAST_PEDESTRIANS:
            return Unset("the bag holds too few pedestrians to show whether it detects them")
    return [label.name.lower() for label in labels]


def _shared_sensors(samples: Mapping[str, SourceSample]) -> tuple[dict[str, object], list[str]]:
    """A detector passes on the stamp of the scan or image that it read. A sensor is named after its first source."""
    groups: dict[str, list[str]] = {}
    for name, sample in samples.items():
        first = next((other for other in groups if _share_a_sensor(sample, samples[other])), name)
        groups.setdefault(first, []).append(name)
    shared = [names for names in groups.values() if len(names) > 1]
    notes = [
        f"{' and '.join(names)} have the same frame and stamps, so they are taken to share a sensor. "
        "Unset their sensor if they are only triggered together."
        for names in shared
    ]
    return {f"sources.{name}.sensor": names[0] for names in shared for name in names}, notes


def _share_a_sensor(one: SourceSample, other: SourceSample) -> bool:
    least = max(_LEAST_STAMPS, _SHARED_STAMPS * min(len(one.stamps), len(other.stamps)))
    return (one.in_image, one.frame) == (other.in_image, other.frame) and len(one.stamps & other.stamps) >= least
