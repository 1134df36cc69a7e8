"""What is really there: a street, its road users, and the vehicle. It knows nothing of sensors.

Places and velocities are in road coordinates: x along the road, and y to its left.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.detections import DETECTION, Label, Record, Records
from uncertainty_monitor.offline.simulate.world.road import to_vehicle

#: A road user. It stands at `x` and `y` until the time `start`, and then takes `ramp` seconds to gain its velocity.
ACTOR = np.dtype(
    [(name, "f8") for name in ("x", "y", "vx", "vy", "start", "ramp", "length", "width", "height")] + [("label", "i4")]
)
SIZES = {Label.CAR: (4.4, 1.8, 1.5), Label.PEDESTRIAN: (0.6, 0.6, 1.75)}


class _Row(NamedTuple):
    """Road users of one class, `y` metres to the left of the vehicle's lane, about `spacing` metres apart."""

    label: Label
    y: float
    spacing: float
    speed: float


_STREET = (
    _Row(Label.CAR, y=-4.0, spacing=16.0, speed=0.0),
    _Row(Label.CAR, y=3.6, spacing=60.0, speed=-9.0),
    _Row(Label.CAR, y=7.0, spacing=24.0, speed=0.0),
    _Row(Label.PEDESTRIAN, y=-7.0, spacing=30.0, speed=1.3),
    _Row(Label.PEDESTRIAN, y=10.0, spacing=40.0, speed=-1.2),
)
_SURROUNDINGS = 120.0
#: The lead's place among the actors, if there is one.
LEAD = 0
#: Nothing in reach is farther along the road than this many times the reach, while headings span a right angle at most.
_DETOUR = 2.0


class Lead(NamedTuple):
    """The road user that the vehicle must avoid. It sets off `wait` seconds after the vehicle has passed `cue`."""

    label: Label
    x: float
    y: float
    vx: float
    vy: float = 0.0
    cue: float = 0.0
    wait: float = 0.0
    ramp: float = 0.0


@dataclass
class World:
    """The street at `time` seconds. The vehicle is `position` metres along it, at `speed` m/s."""

    #: Its SEGMENT rows.
    road: Records
    actors: Records
    speed: float
    #: The first of the actors, until it has had its cue.
    waiting: Lead | None = None
    time: float = 0.0
    position: float = 0.0

    @classmethod
    def street(
        cls, random: np.random.Generator, road: Records, speed: float, seconds: float, lead: Lead | None
    ) -> World:
        """Parked cars, oncoming ones and pedestrians, enough for a drive this long at up to this speed.

        No car is parked where the lead crosses.
        """
        actors: list[tuple[float, ...]] = []
        if lead:
            actors.append((lead.x, lead.y, lead.vx, lead.vy, math.inf, lead.ramp, *SIZES[lead.label], lead.label))
        for row in _STREET:
            passed = (speed - row.speed) * seconds
            for place in np.arange(min(passed, 0) - _SURROUNDINGS, max(passed, 0) + _SURROUNDINGS, row.spacing):
                x, y = place + random.uniform(-0.3, 0.3) * row.spacing, row.y + random.normal(0, 0.12)
                scale = random.uniform(0.9, 1.1)
                length, width, height = (scale * size for size in SIZES[row.label])
                if not (lead and lead.vy and not row.speed and abs(x - lead.x) < (length + SIZES[lead.label][0]) / 2):
                    actors.append((x, y, row.speed, 0, 0, 0, length, width, height, row.label))
        return cls(road, np.array(actors, ACTOR), speed, lead)

    def advance(self, time: float) -> None:
        """Move on to `time`, with the vehicle at its present speed."""
        self.position += self.speed * (time - self.time)
        self.time = time
        if self.waiting and self.position >= self.waiting.cue:
            self.actors["start"][LEAD], self.waiting = time + self.waiting.wait, None

    def around(self, reach: float) -> Records:
        """The true boxes within `reach` metres, as DETECTION rows in the vehicle's frame. `index` tells them apart."""
        return _around(self.road, self.actors, self.time, self.position, float(reach))

    def touches(self, front: float, width: float) -> bool:
        """Whether a road user overlaps the vehicle, between its origin and its front bumper, along the road."""
        return _touches(self.actors, self.time, self.position, front, width)


@compiled
def _place(actor: Record, time: float, position: float) -> tuple[float, float]:
    moving = max(time - actor.start, 0.0)
    at_full_speed = moving**2 / (2 * actor.ramp) if moving < actor.ramp else moving - actor.ramp / 2
    return actor.x + actor.vx * at_full_speed - position, actor.y + actor.vy * at_full_speed


@compiled
def _around(road: Records, actors: Records, time: float, position: float, reach: float) -> Records:
    near = []
    for index in range(len(actors)):
        ahead, left = _place(actors[index], time, position)
        if abs(ahead) <= _DETOUR * reach:
            x, y, yaw = to_vehicle(road, position, ahead, left)
            if math.hypot(x, y) <= reach:
                near.append((index, x, y, yaw))
    boxes = np.zeros(len(near), DETECTION)
    for number, (index, x, y, yaw) in enumerate(near):
        box, actor = boxes[number], actors[index]
        box.x, box.y = x, y
        box.length, box.width, box.height, box.label = actor.length, actor.width, actor.height, actor.label
        box.z, box.yaw = actor.height / 2, yaw + math.atan2(actor.vy, actor.vx)
        box.score, box.source, box["index"] = 1.0, -1, index
        box.aleatoric = box.epistemic = box.variance = np.nan
    return boxes


@compiled
def _touches(actors: Records, time: float, position: float, front: float, width: float) -> bool:
    for actor in actors:
        x, y = _place(actor, time, position)
        if abs(x - front / 2) < (actor.length + front) / 2 and abs(y) < (actor.width + width) / 2:
            return True
    return False
