"""Where the objects end the clear distance, and the risk that they add.

An object's weight is the probability that what the planner has of it is wrong, times how far it will be in the way.
The clear distance ends at the first object whose weight reaches `object_threshold`, or where the weights of the
doubtful ones together reach `defensive_threshold`.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from uncertainty_monitor.belief.existence.life_cycle import lookahead
from uncertainty_monitor.belief.records import BELIEF, CAMERA_ONLY, KIND_OF, MISSING, PUBLISHED, VEHICLE, WITHHELD
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import LOOKAHEAD, POSITION_NOISE, REST
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.detections import Label, Record, Records
from uncertainty_monitor.policy.causes import NOUNS, Cause, Finding, with_article

_CAUSES = {
    PUBLISHED: Cause.DOUBTFUL_OBJECT,
    WITHHELD: Cause.WITHHELD_OBJECT,
    MISSING: Cause.LOST_OBJECT,
    CAMERA_ONLY: Cause.CAMERA_ONLY_OBJECT,
}


class Corridor(NamedTuple):
    """The part of the path that must be clear, in metres, and the speed that it is for."""

    length: float
    half_width: float
    margin: float
    fringe: float
    speed: float


class Hazards(NamedTuple):
    """What the objects mean for the path. Distances are metres from the bumper, or infinity."""

    #: The probability that the planner is wrong about an object in the corridor.
    risk: float
    #: The index of the object that ends the clear distance, or -1, and the distance to it.
    nearest: int
    gap: float
    #: The distance to the nearest published object on the path, which is the planner's business while it has it.
    obstacle: float


@compiled
def find_hazards(
    beliefs: Records, sides: tuple[float, float, float, float, float], one: float, together: float
) -> tuple[float, int, float, float]:
    """The fields of Hazards, for BELIEF records and the fields of a Corridor. `one` and `together` are thresholds."""
    corridor, safe, obstacle, count = Corridor(*sides), 1.0, math.inf, 0
    gaps, weights, indices = np.empty(len(beliefs)), np.empty(len(beliefs)), np.empty(len(beliefs), np.int64)
    for index, belief in enumerate(beliefs):
        # Braking does nothing about what is already being passed, or can be driven over or under.
        if belief.ahead < 0 or belief.label in (Label.OVER_DRIVABLE.value, Label.UNDER_DRIVABLE.value):
            continue
        gap, clearance = approach(belief, corridor)
        if belief.fate == PUBLISHED and clearance <= 0 and not belief.in_image:
            obstacle = min(obstacle, gap)
        weight = max(belief.error_probability * _nearness(belief, clearance, corridor), misplaced(belief, corridor))
        safe *= 1 - weight * (gap < corridor.length)
        if weight >= min(one, together) / 2:  # A sound object ends nothing, however many there are.
            gaps[count], weights[count], indices[count] = gap, weight, index
            count += 1
    clear = 1.0
    while count:
        first = np.argmin(gaps[:count])
        # What a published object on the path hides is the planner's business, since it stops for that first.
        if not (beliefs[indices[first]].hidden and gaps[first] > obstacle):
            clear *= 1 - weights[first]
            if weights[first] >= one or 1 - clear >= together:
                return 1 - safe, indices[first], gaps[first], obstacle
        count -= 1
        gaps[first], weights[first], indices[first] = gaps[count], weights[count], indices[count]
    return 1 - safe, -1, math.inf, obstacle


@compiled
def approach(belief: Record, corridor: Corridor) -> tuple[float, float]:
    """The metres to the object along the path, and from the path's edge to it, with its motion until we get there."""
    gap = max(belief.ahead - belief.half_along, 0.0)
    seconds = gap / max(corridor.speed - min(belief.speed_along, 0.0), REST)
    seconds = min(seconds, lookahead(KIND_OF[belief.label]))
    # One that is going away may slow down.
    moved = belief.speed_away * (seconds if belief.speed_away < 0 else seconds / 2)
    clearance = belief.aside + moved - belief.half_across - corridor.half_width
    return max(gap + min(belief.speed_along, 0.0) * min(seconds, LOOKAHEAD), 0.0), clearance


@compiled
def misplaced(belief: Record, corridor: Corridor) -> float:
    """The probability that the object is real and nearer than stated, by enough to touch the vehicle."""
    if not belief.deviation:
        return 0.0
    room = belief.aside - belief.half_across - corridor.half_width + corridor.margin
    return float(belief.existence * math.erfc(max(room, 2 * POSITION_NOISE) / belief.deviation / math.sqrt(2)) / 2)


@compiled
def _nearness(belief: Record, clearance: float, corridor: Corridor) -> float:
    """1 where the vehicle would touch it, and less and less across the margin. All but vehicles have the fringe too."""
    if clearance <= -corridor.margin:
        return 1.0
    fringe = 0.0 if KIND_OF[belief.label] == VEHICLE else min(corridor.fringe, 2 * corridor.half_width)
    return (fringe - clearance) / (fringe + corridor.margin) if clearance < fringe else 0.0


class Objects:
    """Finds the nearest hazard in each frame, and keeps those that the vehicle may creep past. Times are in ns."""

    def __init__(self, config: Config) -> None:
        self.settings, self._sources = config.policy, sorted(config.sources)
        self._half_width, self._margin = config.vehicle.width / 2 + config.vehicle.margin, config.vehicle.margin
        #: The latest BELIEF records, and what they gave.
        self.beliefs: Records = np.empty(0, BELIEF)
        #: The metres of path that must be clear, and the fields of that Corridor.
        self.length, self._sides = 0.0, (0.0, self._half_width, self._margin, config.policy.fringe, 0.0)
        self.risk, self._nearest = 0.0, -1
        #: Metres from the bumper: to the nearest hazard, to the nearest that may not be passed, and to the nearest
        #: published object on the path.
        self.gap = self.binding_gap = self.obstacle = math.inf
        self._time = 0
        self._passable: list[int] = []

    @property
    def corridor(self) -> Corridor:
        """The one that the latest objects were checked against."""
        return Corridor(*self._sides)

    def take(self, beliefs: Records, length: float, speed: float, time: int) -> None:
        """Take a frame's objects, with the length of path that `speed` needs."""
        settings = self.settings
        # Recovery needs less than escalation did, by the same share for one object as for all together.
        eased = settings.nominal_threshold / settings.defensive_threshold if self.gap < length else 1.0
        eased = eased if settings.object_hazards else math.inf
        thresholds = eased * settings.object_threshold, eased * settings.defensive_threshold
        sides = length, self._half_width, self._margin, settings.fringe, speed
        self.risk, self._nearest, self.gap, self.obstacle = find_hazards(beliefs, sides, *thresholds)
        self.beliefs, self.length, self._sides, self._time, self.binding_gap = beliefs, length, sides, time, self.gap
        if self._passable and self.gap < length:
            others = beliefs[~np.isin(beliefs["id"], self._passable)]
            self.binding_gap = Hazards._make(find_hazards(others, sides, *thresholds)).gap
        else:
            self._passable.clear()

    def advance(self, speed: float, now: int) -> None:
        """Take off what the vehicle has covered since."""
        driven, self._time = speed * (now - self._time) / SECOND, now
        if driven > 0:
            self.gap, self.binding_gap = self.gap - driven, self.binding_gap - driven
            self.obstacle -= driven

    def allow_passing(self, *, confirmed: bool) -> None:
        """Let the vehicle creep past those that are close. One in sight that the planner lacks must be `confirmed`."""
        beliefs = self.beliefs
        close = beliefs[beliefs["ahead"] - beliefs["half_along"] < self.length]
        planned_for_or_lost = np.isin(close["fate"], (PUBLISHED, MISSING))
        uncertain = close["error_probability"] + close["deviation"] >= self.settings.object_threshold / 2
        self._passable = sorted({*self._passable, *close["id"][uncertain & (planned_for_or_lost | confirmed)].tolist()})

    def finding(self, *, held: bool = False) -> Finding:
        """The cause that the nearest hazard is."""
        belief = self.beliefs[self._nearest]
        x, y, error, deviation = belief[["x", "y", "error_probability", "deviation"]].item()
        cause = _CAUSES[belief["fate"]]
        if cause is Cause.DOUBTFUL_OBJECT and deviation and misplaced(belief, self.corridor) > error:
            cause = Cause.UNCERTAIN_PLACE
        place = f"{'about ' * bool(belief['in_image'])}{math.hypot(x, y):.0f} m {'ahead' if x >= 0 else 'behind'}"
        return (Cause.HELD_AT_REST if held else cause).found(
            self._sources[belief["source"]],
            int(belief["id"]),
            object=with_article(f"{NOUNS[belief['label']]} {place}"),
            existence=float(belief["existence"]),
            deviation=deviation,
        )
