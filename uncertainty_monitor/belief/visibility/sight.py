"""How far along the path the sources see."""

from __future__ import annotations

import math
from typing import NamedTuple

from uncertainty_monitor.belief.ego.path import point_at
from uncertainty_monitor.belief.geometry import bearing, into, vehicle_pose, wrapped
from uncertainty_monitor.belief.records import PATH_POINTS, PERSON, VEHICLE, State
from uncertainty_monitor.belief.visibility.view import shown_range
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import BEYOND, LEAST_SIZE
from uncertainty_monitor.detections import Record, Records

#: The path is in sight only as far as both of these would be seen, if any source looks for them.
_NEEDED = 1 << VEHICLE | 1 << PERSON


class Sight(NamedTuple):
    """What the sources that are healthy, fresh and placed cover."""

    #: Metres from the bumper, or infinity, and the age in seconds that the data at that edge reaches.
    distance: float
    age: float
    #: The source at that edge, or -1, and that age over its `max_lag`.
    source: int
    staleness: float
    #: A bit for each source, healthy or not, whose view holds the path's first stretch.
    covering: int


@compiled
def sight_along(state: State) -> tuple[float, float, int, float, int]:
    """The fields of Sight."""
    scene, sources = state.scene[0], state.sources
    needed = 0
    for source in sources:
        needed |= source.kinds * source.supplies & _NEEDED
    covering = _covering(state, scene.bumper + LEAST_SIZE) | _covering(state, scene.bumper + scene.min_path)
    freshest, distance = _unbounded(sources, needed), math.inf
    if freshest < 0:
        freshest, distance = _edge(state, needed)
    if freshest < 0:
        return 0.0, 0.0, -1, 0.0, covering
    source = sources[freshest]
    return distance, source.age, freshest, source.age / source.max_lag, covering


@compiled
def _edge(state: State, needed: int) -> tuple[int, float]:
    """The source whose view ends the sight, or -1, and the metres to it.

    The path's first `min_path` may lie outside every view, since it was in view before.
    """
    scene = state.scene[0]
    end = state.path[scene.points - 1].along - scene.bumper
    seen, unseen, freshest = -1.0, math.inf, -1
    for step in range(PATH_POINTS):
        metres = LEAST_SIZE + end * (step / (PATH_POINTS - 1)) ** 2
        index = _freshest(state, scene.bumper + metres, needed)
        if index >= 0:
            seen, freshest = metres, index
        elif seen >= 0 or metres > scene.min_path:
            unseen = metres
            break
    while freshest >= 0 and LEAST_SIZE < unseen - seen < math.inf:
        middle = (seen + unseen) / 2
        seen, unseen = (middle, unseen) if _freshest(state, scene.bumper + middle, needed) >= 0 else (seen, middle)
    if freshest < 0:
        return freshest, 0.0
    source, (x, y) = state.sources[freshest], _in_vehicle_frame(state, scene.bumper + min(unseen, seen + LEAST_SIZE))
    if unseen == math.inf:  # It sees past the path's end.
        return freshest, seen + max((source.range or math.inf) - _polar(source, x, y)[0] + LEAST_SIZE, 0.0)
    last_x, last_y = _in_vehicle_frame(state, scene.bumper + seen)
    for index, other in enumerate(state.sources):
        ends = _sees(state.sources, other, last_x, last_y) and not _sees(state.sources, other, x, y)
        if other.watching and other.supplies and ends and _sees(state.sources, source, x, y):
            return index, seen
    return freshest, seen


@compiled
def _unbounded(sources: Records, needed: int) -> int:
    """The freshest supplier that is trusted to see everything everywhere, so that no point need be tried, or -1."""
    freshest = -1
    for index, source in enumerate(sources):
        if source.supplies and not source.watching:
            return -1
        if source.supplies and not (source.range or source.half_view) and source.kinds & needed == needed:
            freshest = index if freshest < 0 or source.age < sources[freshest].age else freshest
    return freshest


@compiled
def _freshest(state: State, along: float, needed: int) -> int:
    """The freshest of the suppliers that watch that point of the path, or -1 if they do not see what is needed."""
    x, y = _in_vehicle_frame(state, along)
    kinds, freshest = 0, -1
    for index, source in enumerate(state.sources):
        if source.watching and source.supplies and _sees(state.sources, source, x, y):
            kinds |= source.kinds
            freshest = index if freshest < 0 or source.age < state.sources[freshest].age else freshest
    return freshest if kinds & needed == needed else -1


@compiled
def _covering(state: State, along: float) -> int:
    x, y = _in_vehicle_frame(state, along)
    covering = 0
    for index, source in enumerate(state.sources):
        covering |= _sees(state.sources, source, x, y) << index
    return covering


@compiled
def _in_vehicle_frame(state: State, along: float) -> tuple[float, float]:
    x, y = point_at(state.path[: state.scene[0].points], along)
    return into(vehicle_pose(state.scene[0]), x, y)


@compiled
def _sees(sources: Records, source: Record, x: float, y: float) -> bool:
    """What is not configured is taken on trust, until a supplier that had shown more there is lost."""
    distance, direction = _polar(source, x, y)
    if distance > source.range > 0 or abs(direction) > source.half_view > 0:
        return False
    for lost in sources:
        if lost.supplies and not lost.watching and source.watching and not source.in_image:
            shown, shown_by_lost = shown_range(source, direction), _detected_to(lost, x, y)
            if distance > shown and shown_by_lost > BEYOND * min(shown, _detected_to(source, x, y)):
                return False
    return True


@compiled
def _detected_to(source: Record, x: float, y: float) -> float:
    """How far the source has detected objects in the direction of a point."""
    return float(min(shown_range(source, _polar(source, x, y)[1]), source.kind_reach.max()))


@compiled
def _polar(source: Record, x: float, y: float) -> tuple[float, float]:
    x, y = x - source.origin_x, y - source.origin_y
    return math.sqrt(x**2 + y**2), wrapped(bearing(x, y) - source.heading)
