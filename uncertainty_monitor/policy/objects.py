"""The objects that end the clear distance, from one frame to the next. Times are in nanoseconds."""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.belief.records import BELIEF, CAMERA_ONLY, MISSING, PUBLISHED, WITHHELD
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.detections import Records
from uncertainty_monitor.policy.causes import NOUNS, Cause, Finding, with_article
from uncertainty_monitor.policy.clear_distance import Corridor, Hazards, find_hazards, misplaced

_CAUSES = {
    PUBLISHED: Cause.DOUBTFUL_OBJECT,
    WITHHELD: Cause.WITHHELD_OBJECT,
    MISSING: Cause.LOST_OBJECT,
    CAMERA_ONLY: Cause.CAMERA_ONLY_OBJECT,
}


class Objects:
    """Finds the nearest hazard in each frame, and keeps those that the vehicle may creep past."""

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
        """The one that the latest objects were held against."""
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
        doubtful = close["error_probability"] + close["deviation"] >= self.settings.object_threshold / 2
        self._passable = sorted({*self._passable, *close["id"][doubtful & (planned_for_or_lost | confirmed)].tolist()})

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
